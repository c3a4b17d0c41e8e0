package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A Job is one rank's hold on the parallel job that it belongs to.
type Job core.Job

func (j *Job) core() *core.Job { return (*core.Job)(j) }

// Init joins the job that this process was launched in. With no launcher it
// makes a job of one. Under a launcher that it cannot speak to, it fails and
// says what to use. The context bounds the call alone. A program that also
// uses an MPI library needs [WithAllgather].
//
// The default fabric is the first of ugni, ofi, ucx, mxm and fallback that is
// built in. A rank that exits without [Job.Close] has failed. Until Close, SIGQUIT
// prints what every rank of the job is doing, and does not end the process.
//
// If Go has one processor, as on a rank with one core, Init raises GOMAXPROCS to 2
// until Close, so that the rank can serve its peers while it computes. It does not
// if the user has set that in the environment, or has lowered it to 1. To size a
// pool of workers, read [runtime.GOMAXPROCS] before Init or [Main].
func Init(ctx context.Context, opts ...Option) (*Job, error) {
	j, err := initJob(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("init: %w", err)
	}
	return (*Job)(j), nil
}

// World returns the team of all ranks.
func (j *Job) World() *Team { return (*Team)(j.core().World()) }

// FabricName returns the name of the fabric in use: see [WithFabric].
func (j *Job) FabricName() string { return j.core().FabricName() }

// Close leaves the job. It is collective, and may be repeated. It runs posted
// handlers, flushes windows and finishes matched transfers. It discards
// unmatched messages, other requests give [ErrClosed], and it warns of both.
//
// After a peer's failure, or when the context ends, it waits for nobody: it
// frees the rank's resources and returns that error, and to any rank that still
// needs this one, it has failed. But it is orderly among the ranks that a
// [Team.Shrink] of the world has kept, and until the context ends it first
// passes on any revocation, or result of [Team.Agree] or Shrink, that it has had.
//
// In a deferred call that a panic runs, even one that has recovered, it returns
// an error and does nothing, so that the panic ends the job with its trace.
func (j *Job) Close(ctx context.Context) error { return j.core().Close(ctx) }

// Abort ends every rank of the job with an exit status, or with 1 where that
// would be 0. It does not return. Under [Local] it ends the calling goroutine
// and makes Local fail.
func (j *Job) Abort(code int) { j.core().Abort(code) }

// Stats holds one rank's counters since the job began.
type Stats struct {
	// Messages and Bytes count what the rank has sent in point-to-point
	// calls and in collectives, on any fabric. Bytes includes what its
	// collectives have written to shared memory, which takes no message.
	Messages, Bytes int64

	// Teams that the rank has joined, by the call that made them, and teams
	// that it has destroyed or released.
	Splits, Creates, Dups, Destroys int64

	// The fabric's own counters, which include Weft's other traffic.
	fabric.Stats
}

// Stats returns the rank's counters. It may be called after Close.
func (j *Job) Stats() Stats { return j.core().Stats() }

package core

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
)

// LocalGrace is how long a rank that has failed stays in the job, so that the others see
// their context end and not a peer vanish. Bodies that wait with some other context are
// freed when it is over.
const LocalGrace = time.Second

// A LocalRun is what the ranks of a job share when they are goroutines of one process.
type LocalRun struct {
	cancelBodies context.CancelFunc
	failed       context.Context // ends at the first failure, which is its cause
	markFailed   context.CancelCauseFunc
	over         atomic.Bool // every body has ended after a failure
}

// RunLocal runs a job of n ranks as goroutines, as comm.Local describes.
func RunLocal(ctx context.Context, cfg *Config, n int, body func(context.Context, *Team) error) error {
	run := new(LocalRun)
	ctx, run.cancelBodies = context.WithCancel(ctx)
	defer run.cancelBodies()
	closeCtx, interruptClose := context.WithCancel(context.Background())
	defer interruptClose()
	run.failed, run.markFailed = context.WithCancelCause(context.Background())
	defer run.markFailed(nil)

	var bodies, ranks sync.WaitGroup
	bodies.Add(n)
	for rank, session := range bootstrap.Local(n) {
		ranks.Go(func() {
			var job *Job
			defer func() { // also after Goexit
				bodies.Done()
				if job != nil {
					run.close(closeCtx, job)
				}
			}()
			run.guard(rank, func() (err error) {
				job, err = Open(ctx, cfg, session, run)
				if err != nil {
					return fmt.Errorf("init: %w", err)
				}
				return body(ctx, job.world)
			})
		})
	}

	stopWatching := context.AfterFunc(run.failed, func() {
		grace := time.AfterFunc(LocalGrace, interruptClose)
		bodies.Wait()
		grace.Stop()
		run.over.Store(true)
		interruptClose()
	})
	defer stopWatching()
	ranks.Wait()
	return context.Cause(run.failed)
}

// isOver reports whether no rank of the run needs news of the others. A rank that is a
// process has a nil run, which is never over.
func (run *LocalRun) isOver() bool { return run != nil && run.over.Load() }

// IsLocal reports whether the rank is a goroutine of a LocalRun.
func (j *Job) IsLocal() bool { return j.local != nil }

// FailLocal fails the rank's LocalRun, for a reason that is no rank's fault.
func (j *Job) FailLocal(err error) {
	j.local.markFailed(err)
	j.local.cancelBodies()
}

func (run *LocalRun) fail(rank int, err error) {
	run.markFailed(fmt.Errorf("rank %d: %w", rank, err))
	run.cancelBodies()
}

// guard calls a rank's own code. An error, a panic or Goexit there fails the run.
func (run *LocalRun) guard(rank int, f func() error) {
	err := errGoexit
	defer func() {
		switch p := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w\n\n%s", p, debug.Stack())
		default:
			err = fmt.Errorf("panic: %v\n\n%s", p, debug.Stack())
		}
		if err != nil {
			run.fail(rank, err)
		}
	}()
	err = f()
}

// close closes a rank's job once its body has ended.
func (run *LocalRun) close(ctx context.Context, job *Job) {
	if run.failed.Err() != nil {
		<-ctx.Done()
	}
	// As in RunAndExit, a body that succeeds has dealt with any peer's failure.
	if err := job.Close(ctx); err != nil && !errors.Is(err, fabric.ErrPeerFailed) {
		run.fail(job.rank, err)
	}
}

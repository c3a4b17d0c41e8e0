package comm

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

const (
	maxLocalRanks = 1 << 20

	// localGrace is how long a failed rank stays in the job, so that the
	// others see their context end rather than a peer vanish. Bodies that wait
	// with some other context are freed when it is over.
	localGrace = time.Second
)

// Local runs a job of n ranks as goroutines of this process, and returns when
// all have ended. It is the way to test a parallel program with go test. It
// takes any fabric, and by default loopback, on which the race detector sees
// each send happen before its receive. Collectives are always checked.
//
// A body's error, panic, [runtime.Goexit] or [Job.Abort] cancels the context of
// the others, and the first of them is Local's error, which names the rank.
// The process lives on. The most ranks that it takes is 1,048,576.
//
// The ranks share the process's global variables. To make one die as far as the
// others can tell, have it call [Job.Close] with a context that has ended, and
// return nil.
func Local(ctx context.Context, n int, body Body, opts ...Option) error {
	cfg, err := configure(opts, "loopback")
	switch {
	case err != nil:
	case n < 1 || n > maxLocalRanks:
		err = invalidf("%d ranks; there must be 1 to %d", n, maxLocalRanks)
	case body == nil:
		err = errNilBody
	default:
		err = usable(ctx)
	}
	if err != nil {
		return fmt.Errorf("local: %w", err)
	}
	cfg.settings.Check = true
	cfg.warnOfUnknownSettings()
	pace := goroutinePace(cfg.settings, n)

	run := new(localRun)
	ctx, run.cancelBodies = context.WithCancel(ctx)
	defer run.cancelBodies()
	closeCtx, stopClosing := context.WithCancel(context.Background())
	defer stopClosing()
	run.failed, run.markFailed = context.WithCancel(context.Background())
	defer run.markFailed()

	var bodies, ranks sync.WaitGroup
	bodies.Add(n)
	for rank, session := range bootstrap.Local(n) {
		ranks.Go(func() {
			var job *Job
			defer func() { // also after Goexit
				bodies.Done()
				if job != nil {
					run.leave(closeCtx, job)
				}
			}()
			run.guard(rank, func() (err error) {
				if job, err = openJob(ctx, cfg, session, pace, run); err != nil {
					return fmt.Errorf("init: %w", err)
				}
				return body(ctx, job.world)
			})
		})
	}

	defer context.AfterFunc(run.failed, func() {
		grace := time.AfterFunc(localGrace, stopClosing)
		bodies.Wait()
		grace.Stop()
		run.over.Store(true)
		stopClosing()
	})()
	ranks.Wait()
	if first := run.first.Load(); first != nil {
		return *first
	}
	return nil
}

// A localRun is what the ranks of one call of Local share.
type localRun struct {
	cancelBodies context.CancelFunc
	first        atomic.Pointer[error]
	failed       context.Context // ends once first is set
	markFailed   context.CancelFunc
	over         atomic.Bool // every body has ended, and nobody needs news of deaths
}

func (run *localRun) fail(rank int, err error) {
	err = fmt.Errorf("rank %d: %w", rank, err)
	run.first.CompareAndSwap(nil, &err)
	run.cancelBodies()
	run.markFailed()
}

// guard calls a rank's own code, and makes any way of failing the run's.
func (run *localRun) guard(rank int, f func() error) {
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

// leave closes a rank's job once its body has ended.
func (run *localRun) leave(ctx context.Context, job *Job) {
	if run.failed.Err() != nil {
		<-ctx.Done()
	}
	// As in Main, a body that succeeds has dealt with any peer's death.
	if err := job.Close(ctx); err != nil && !errors.Is(err, ErrPeerFailed) {
		run.fail(job.rank, err)
	}
}

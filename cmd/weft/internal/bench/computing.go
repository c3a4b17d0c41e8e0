package bench

// These benchmarks measure asynchronous progress: how soon a rank that computes serves its
// peers, and what that costs it. Each trial begins just after the rank's last call of
// Weft, which is when the next poll is furthest away.

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

const (
	// halo is how many neighbours a block has in three dimensions.
	halo = 26

	handlerDone, handlerEcho = 0, 1
)

// computeUntil makes no call to Weft, and none that yields.
func computeUntil(over func() bool) {
	for x := 0.0; !over(); {
		compute(&x, 100)
	}
}

// median runs trials on the first two ranks until the budget is spent, and returns on
// rank 0 the median of their times in microseconds. Those of the first fifth are a warm-up.
func (r *rank) median(trial func() (time.Duration, error)) (float64, error) {
	var times []time.Duration
	_, err := r.measure(2, repeated(func() error {
		took, err := trial()
		times = append(times, took)
		return err
	}))
	if err != nil || r.id != 0 {
		return 0, err
	}
	times = times[len(times)/5:]
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1e6, nil
}

// whileComputing times ask on rank 0. Rank 1 calls begin, and computes until it is told
// that ask has returned.
func (r *rank) whileComputing(begin func() []*comm.Request, ask func() error) (float64, error) {
	var over atomic.Bool
	err := r.world.Handle(handlerDone, func(context.Context, int, []byte) error {
		over.Store(true)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return r.median(func() (time.Duration, error) {
		if r.id == 1 {
			if err := errors.Join(r.signal(0), r.await(0)); err != nil {
				return 0, err
			}
			requests := begin()
			computeUntil(func() bool { return over.Load() || r.ctx.Err() != nil })
			over.Store(false)
			return 0, comm.WaitAll(r.ctx, requests...)
		}
		if err := r.await(1); err != nil {
			return 0, err
		}
		start := fineTime()
		if err := r.signal(1); err != nil {
			return 0, err
		}
		// Rank 1 must have returned from its call of Weft, or that call would serve the request.
		computeUntil(func() bool { return fineTime()-start > headStart })
		start = fineTime()
		if err := ask(); err != nil {
			return 0, err
		}
		took := fineTime() - start
		return took, r.world.Post(r.ctx, 1, handlerDone, nil)
	})
}

// headStart is how long rank 1 computes before rank 0 asks. It is longer than a message
// takes on any fabric.
const headStart = 50 * time.Microsecond

func noRequests() []*comm.Request { return nil }

func busyGet(r *rank, f Figure) (float64, error) {
	return withWindow(r, f.Bytes, func(w *comm.Window[byte]) (float64, error) {
		copy(w.Local(), message(r.id, f.Bytes))
		if err := w.Fence(r.ctx); err != nil {
			return 0, err
		}
		got := aligned[byte](f.Bytes)
		return r.whileComputing(noRequests, func() error {
			clear(got)
			return errors.Join(w.Get(r.ctx, got, 1, 0), verify(1, got))
		})
	})
}

func busyPost(r *rank, f Figure) (float64, error) {
	err := r.world.Handle(handlerEcho, func(ctx context.Context, src int, payload []byte) error {
		return comm.Send(ctx, r.world, payload, src, 0)
	})
	if err != nil {
		return 0, err
	}
	out, in := message(0, f.Bytes), aligned[byte](f.Bytes)
	return r.whileComputing(noRequests, func() error {
		if err := r.world.Post(r.ctx, 1, handlerEcho, out); err != nil {
			return err
		}
		_, err := comm.Recv(r.ctx, r.world, in, 1, 0)
		return errors.Join(err, verify(0, in))
	})
}

func busySync(r *rank, f Figure) (float64, error) {
	buf := message(r.id, f.Bytes)
	median, err := r.whileComputing(
		func() []*comm.Request { return []*comm.Request{comm.Irecv(r.world, buf, 0, 0)} },
		func() error { return comm.Send(r.ctx, r.world, buf, 1, 0, comm.Sync) })
	if err != nil {
		return 0, err
	}
	return median, verify(0, buf)
}

// busyHalo times the arrival of a burst of Isends. They start before headStart does, so
// that is added to the figure.
func busyHalo(r *rank, f Figure) (float64, error) {
	buf := message(r.id, f.Bytes)
	median, err := r.whileComputing(func() (sends []*comm.Request) {
		for range halo {
			sends = append(sends, comm.Isend(r.world, buf, 0, 0))
		}
		return sends
	}, func() error {
		for range halo {
			if _, err := comm.Recv(r.ctx, r.world, buf, 1, 0); err != nil {
				return err
			}
		}
		return nil
	})
	return median + headStart.Seconds()*1e6, cmp.Or(err, verify(1, buf))
}

// busyAllreduce is how many times as long an allreduce takes behind computing, on every
// rank, as when it blocks.
func busyAllreduce(r *rank, f Figure) (float64, error) {
	dst, src := vectors[float64](r, f.Bytes/word, f.Bytes/word)
	blocking, err := r.measure(r.world.Size(), repeated(func() error { return comm.Allreduce(r.ctx, r.world, dst, src, comm.Sum) }))
	if err != nil {
		return 0, err
	}
	clear(dst)
	behind, err := r.measure(r.world.Size(), repeated(func() error {
		request := comm.Iallreduce(r.world, dst, src, comm.Sum)
		done := request.Done()
		computeUntil(func() bool {
			select {
			case <-done:
				return true
			default:
				return false
			}
		})
		return comm.WaitAll(r.ctx, request)
	}))
	if err != nil {
		return 0, err
	}
	return behind / blocking, verifyVector(dst, r.sum)
}

// busyExchange times Sendrecv beside a goroutine that computes. The figure is a mean, so it
// includes the time in which that goroutine has the core.
func busyExchange(r *rank, f Figure) (float64, error) {
	var (
		over      atomic.Bool
		computing sync.WaitGroup
	)
	computing.Go(func() { computeUntil(over.Load) })
	defer computing.Wait()
	defer over.Store(true)

	out, in := message(r.id, f.Bytes), aligned[byte](f.Bytes)
	mean, err := r.measure(2, repeated(func() error {
		_, err := comm.Sendrecv(r.ctx, r.world, out, r.other(), 0, in, r.other(), 0)
		return err
	}))
	return mean, cmp.Or(err, verify(r.other(), in))
}

// busyLoss is the share of a core that rank 0's other threads use, Go's own among them,
// while it computes with nothing under way.
func busyLoss(r *rank, _ Figure) (float64, error) {
	if r.id == 1 {
		return 0, errors.Join(r.signal(0), r.await(0))
	}
	debug.FreeOSMemory() // or the runtime would return memory to the system during the measurement
	if err := r.await(1); err != nil {
		return 0, err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	others := func() (time.Duration, error) {
		own, threadErr := threadTime()
		all, err := cpuTime()
		return all - own, errors.Join(threadErr, err)
	}
	share, err := coreShare(others, func() error {
		start := time.Now()
		computeUntil(func() bool { return time.Since(start) > 5*r.budget })
		return nil
	})
	return share, errors.Join(err, r.signal(1))
}

package bench

// What a rank gets done for its peers while it computes, and what that costs it. Each
// trial begins as the computing does, when the fabric has longest to go unpolled.

import (
	"context"
	"errors"
	"fmt"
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
	_, err := r.measure(2, whole(func(n int) error {
		for range n {
			took, err := trial()
			if err != nil {
				return err
			}
			times = append(times, took)
		}
		return nil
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
		start := time.Now()
		if err := r.signal(1); err != nil {
			return 0, err
		}
		// Rank 1 must have left its call, or that would serve the request.
		computeUntil(func() bool { return time.Since(start) > headStart })
		start = time.Now()
		if err := ask(); err != nil {
			return 0, err
		}
		took := time.Since(start)
		return took, r.world.Post(r.ctx, 1, handlerDone, nil)
	})
}

// headStart is longer than a message takes on any fabric.
const headStart = 50 * time.Microsecond

func noRequests() []*comm.Request { return nil }

func busyGet(r *rank, f Figure) (float64, error) {
	w, err := comm.NewWindow[byte](r.ctx, r.world, f.Bytes)
	if err != nil {
		return 0, err
	}
	copy(w.Local(), message(r.id, f.Bytes))
	if err := w.Fence(r.ctx); err != nil {
		return 0, err
	}
	got := aligned[byte](f.Bytes)
	median, err := r.whileComputing(noRequests, func() error {
		clear(got)
		return errors.Join(w.Get(r.ctx, got, 1, 0), verify(1, got))
	})
	if err != nil {
		return 0, err
	}
	return median, w.Free(r.ctx)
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

// busyHalo adds the head start, since the sends begin with it.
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
	if err != nil {
		return 0, err
	}
	return median + headStart.Seconds()*1e6, verify(1, buf)
}

// busyAllreduce is how many times as long an allreduce takes behind computing, on every
// rank, as when it blocks.
func busyAllreduce(r *rank, f Figure) (float64, error) {
	dst, src := aligned[float64](f.Bytes/word), aligned[float64](f.Bytes/word)
	for i := range src {
		src[i] = 1
	}
	repeat := func(allreduce func() error) (float64, error) {
		return r.measure(r.world.Size(), whole(func(n int) error {
			for range n {
				if err := allreduce(); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	blocking, err := repeat(func() error { return comm.Allreduce(r.ctx, r.world, dst, src, comm.Sum) })
	if err != nil {
		return 0, err
	}
	clear(dst)
	behind, err := repeat(func() error {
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
	})
	if err != nil {
		return 0, err
	}
	if i := slices.IndexFunc(dst, func(sum float64) bool { return sum != float64(r.world.Size()) }); i >= 0 {
		return 0, fmt.Errorf("element %d of the sum is %v, not %d", i, dst[i], r.world.Size())
	}
	return behind / blocking, nil
}

// busyExchange is the mean, so it counts the time in which the other goroutine has the core.
func busyExchange(r *rank, f Figure) (float64, error) {
	var (
		over      atomic.Bool
		computing sync.WaitGroup
	)
	computing.Go(func() { computeUntil(over.Load) })
	defer computing.Wait()
	defer over.Store(true)

	out, in := message(r.id, f.Bytes), aligned[byte](f.Bytes)
	mean, err := r.measure(2, whole(func(n int) error {
		for range n {
			if _, err := comm.Sendrecv(r.ctx, r.world, out, r.other(), 0, in, r.other(), 0); err != nil {
				return err
			}
		}
		return nil
	}))
	if err != nil {
		return 0, err
	}
	return mean, verify(r.other(), in)
}

// busyLoss is the share of a core that rank 0's other threads use, Go's own among them,
// while it computes with nothing under way.
func busyLoss(r *rank, _ Figure) (float64, error) {
	if r.id == 1 {
		return 0, errors.Join(r.signal(0), r.await(0))
	}
	debug.FreeOSMemory() // or the runtime does it meanwhile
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
	start := time.Now()
	before, err := others()
	if err != nil {
		return 0, err
	}
	computeUntil(func() bool { return time.Since(start) > 5*r.budget })
	after, err := others()
	if err != nil {
		return 0, err
	}
	return 100 * float64(max(after-before, 0)) / float64(time.Since(start)), r.signal(1)
}

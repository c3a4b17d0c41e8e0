package comm_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// computeUntilDone runs work on every rank but 0, which makes no call to the
// library until they have finished. A file tells it so.
func computeUntilDone(t testing.TB, ctx context.Context, world *comm.Team, work func()) {
	workers, err := world.Split(ctx, min(world.Rank(), 1), 0)
	require.NoError(t, err)
	var done string
	if world.Rank() == 0 {
		done = filepath.Join(t.TempDir(), "done")
	}
	done, err = comm.BcastValue(ctx, world, done, 0)
	require.NoError(t, err)
	if world.Rank() == 0 {
		for spins := 0; ctx.Err() == nil; spins++ {
			if spins%(1<<12) == 0 && errorOf(os.Stat(done)) == nil {
				break
			}
		}
	} else {
		work()
		if require.NoError(t, comm.Barrier(ctx, workers)); workers.Rank() == 0 {
			require.NoError(t, os.WriteFile(done, nil, 0o600))
		}
	}
	require.NoError(t, comm.Barrier(ctx, world))
}

func TestTargetNeedsToMakeNoCall(t *testing.T) {
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		src := motifOf(1).vector(0, 1<<16)
		w := windowOf[uint64](t, ctx, world, len(src))
		computeUntilDone(t, ctx, world, func() {
			require.NoError(t, errors.Join(w.Put(ctx, src, 0, 0), w.Flush(ctx, 0)))
			old, err := comm.Swap(ctx, w, 0, 1, 7)
			require.NoError(t, err)
			require.Equal(t, src[1], old)
			require.NoError(t, errors.Join(comm.Accumulate(ctx, w, []uint64{old - 7}, 0, 1, comm.AccumSum), w.FlushAll(ctx)))
			got := make([]uint64, len(src))
			require.NoError(t, w.Get(ctx, got, 0, 0))
			require.True(t, slices.Equal(src, got))
		})
	})
}

// Replies have no identity, so this is where one could reach the wrong goroutine.
func TestGoroutinesShareAWindow(t *testing.T) {
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		lengths, peer := []int{1, 200, 300, 40_000}, 1-world.Rank()
		w, counters := windowOf[uint64](t, ctx, world, 4*40_000), windowOf[int32](t, ctx, world, 4)
		require.NoError(t, world.Handle(0, func(context.Context, int, []byte) error { return nil }))
		var all sync.WaitGroup
		for g, n := range lengths {
			all.Go(func() {
				got := make([]uint64, n)
				for round := range 10 {
					src := motifOf(g).vector(round, n)
					assert.NoError(t, errors.Join(
						world.Post(ctx, peer, 0, make([]byte, 10*n)),
						w.Put(ctx, src, peer, g*40_000), w.Flush(ctx, peer), w.Get(ctx, got, peer, g*40_000)))
					assert.True(t, slices.Equal(src, got))
					old, err := comm.FetchAdd(ctx, counters, peer, g, int32(n))
					assert.NoError(t, err)
					assert.EqualValues(t, round*n, old)
				}
			})
		}
		all.Wait()
	})
}

// A stalledFabric does nothing while it is told not to.
type stalledFabric struct {
	fabric.Fabric
	stalled *atomic.Bool
}

func (f stalledFabric) Progress() bool { return !f.stalled.Load() && f.Fabric.Progress() }

func TestInterruptedAccessesGoOn(t *testing.T) {
	var stalled atomic.Bool
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		src, got := motifOf(0).vector(0, 1<<17), make([]uint64, 1)
		w := windowOf[uint64](t, ctx, world, len(src)+2)
		if w.Local()[0] = 5; world.Rank() == 1 {
			require.NoError(t, comm.Send[byte](ctx, world, nil, 0, 0))
			require.NoError(t, w.Fence(ctx))
			require.True(t, slices.Equal(append([]uint64{5, 2}, src...), w.Local()))
			return
		}
		require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 1, 0)))
		stalled.Store(true)
		var rest []*comm.Request
		for i, call := range []func(context.Context) error{
			func(ctx context.Context) error { return w.Get(ctx, got, 1, 0) },
			func(ctx context.Context) error { return errorOf(comm.FetchAdd(ctx, w, 1, 1, 1)) },
			func(ctx context.Context) error { return w.Put(ctx, src, 1, 2) },
			func(ctx context.Context) error { return w.Flush(ctx, 1) },
		} {
			err := call(endsOnceWaitedFor(ctx))
			require.ErrorIs(t, err, context.Canceled)
			var inFlight *comm.InFlightError
			if require.Equal(t, i < 3, errors.As(err, &inFlight), err); i < 3 {
				rest = append(rest, inFlight.Request)
			}
		}
		stalled.Store(false)
		require.NoError(t, comm.WaitAll(ctx, rest...))
		old, err := comm.FetchAdd(ctx, w, 1, 1, 1)
		require.NoError(t, err)
		require.Equal(t, []uint64{5, 1}, append(got, old))
		require.NoError(t, w.Fence(ctx))
	}, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank == 0 {
			return stalledFabric{f, &stalled}
		}
		return plainFabric{f}
	}))
}

// An impatientContext ends a millisecond after a call first asks for its Done
// channel, to sleep on. Unlike a deadline, that cannot come before the call starts.
type impatientContext struct {
	context.Context
	cancel context.CancelFunc
}

func endsOnceWaitedFor(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	return impatientContext{ctx, cancel}
}

func (c impatientContext) Done() <-chan struct{} {
	time.AfterFunc(time.Millisecond, c.cancel)
	return c.Context.Done()
}

package comm_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fabric/comm/internal/permit"
)

// A spyingMapper keeps the last memory that it has shared.
type spyingMapper struct {
	fabric.Fabric
	fabric.Mapper
	last *atomic.Pointer[[]byte]
}

func (m spyingMapper) Share(n int) (fabric.Shared, error) {
	shared, err := m.Mapper.Share(n)
	if err == nil {
		memory := shared.Bytes()
		m.last.Store(&memory)
	}
	return shared, err
}

// withLocks returns an option for a job with ranks 0 and 1 on a host. Called on rank 0, newest
// returns rank 1's hold on the lock of rank 0's newest array, so that a test can keep it as a
// stopped rank would.
func withLocks() (option comm.Option, newest func() permit.Array) {
	var last atomic.Pointer[[]byte]
	option = wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank != 0 {
			return f
		}
		return spyingMapper{f, f.(fabric.Mapper), &last}
	})
	return option, func() permit.Array { return permit.New(*last.Load(), 2, 1).Array(0) }
}

// lockMidway takes an array's lock between two pieces of an accumulate that adds to all of it.
func lockMidway(lock *permit.Array, array []int64) {
	for ; ; runtime.Gosched() {
		if !lock.LockAlone() {
			continue
		}
		if array[0] != array[len(array)-1] {
			return
		}
		lock.Unlock()
	}
}

func TestAContextEndsAnAccumulateBehindAStoppedHolder(t *testing.T) {
	const length = 1 << 18
	option, newest := withLocks()
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int64](t, ctx, world, length)
		if world.Rank() != 0 {
			require.NoError(t, w.Fence(ctx))
			return
		}
		lock, ones, ended := newest(), slices.Repeat([]int64{1}, length), make(chan error)
		short, cancel := context.WithCancel(ctx)
		go func() {
			var err error
			for err == nil {
				err = comm.Accumulate(short, w, ones, 0, 0, comm.AccumSum)
			}
			ended <- err
		}()
		lockMidway(&lock, w.Local())
		cancel()
		var inFlight *comm.InFlightError
		assert.ErrorAs(t, <-ended, &inFlight)
		lock.Unlock()

		require.NoError(t, w.Fence(ctx))
		require.Equal(t, w.Local()[0], slices.Min(w.Local()), "it still takes effect")
		require.NoError(t, comm.WaitAll(ctx, inFlight.Request))
	}, option)
}

func TestAStoppedHolderDelaysNoOtherWindow(t *testing.T) {
	option, newest := withLocks()
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		other, held := windowOf[int64](t, ctx, world, 1), windowOf[int64](t, ctx, world, 1)
		var lock permit.Array
		if world.Rank() == 0 {
			lock = newest()
			require.True(t, lock.LockAlone())
		}
		require.NoError(t, comm.Barrier(ctx, world))
		if world.Rank() == 2 { // which reaches rank 0 by messages
			require.NoError(t, comm.Accumulate(ctx, held, []int64{1}, 0, 0, comm.AccumSum))
			require.NoError(t, comm.Accumulate(ctx, other, []int64{1}, 0, 0, comm.AccumSum))
			require.NoError(t, errorOf(comm.FetchAdd(ctx, other, 0, 0, 1)))
		}
		require.NoError(t, comm.Barrier(ctx, world))
		if world.Rank() == 0 {
			assert.Equal(t, []int64{0, 2}, slices.Concat(held.Local(), other.Local()))
			lock.Unlock()
		}
		require.NoError(t, held.Fence(ctx))
		if world.Rank() == 0 {
			require.EqualValues(t, 1, held.Local()[0])
		}
	}, option, comm.WithHosts([]int{0, 0, 1}))
}

// A watchedClose calls a function as its fabric is closed.
type watchedClose struct {
	fabric.Fabric
	fabric.Mapper
	closing func()
}

func (f watchedClose) Close(ctx context.Context) error {
	f.closing()
	return f.Fabric.Close(ctx)
}

// Peers take a rank's locks back when it leaves early, so by then it must have stopped using them.
func TestNoAccumulateOutlastsItsFabric(t *testing.T) {
	const length = 1 << 21
	var array []int64
	option := wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric {
		return watchedClose{f, f.(fabric.Mapper), func() { assert.Equal(t, array[0], array[length-1]) }}
	})
	err := comm.Local(t.Context(), 1, func(ctx context.Context, world *comm.Team) error {
		w, ones := windowOf[int64](t, ctx, world, length), slices.Repeat([]int64{1}, length)
		array = w.Local()
		begun, ended := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(ended)
			err := comm.Accumulate(ctx, w, ones, 0, 0, comm.AccumSum)
			close(begun)
			for err == nil {
				err = comm.Accumulate(ctx, w, ones, 0, 0, comm.AccumSum)
			}
		}()
		<-begun
		time.Sleep(time.Millisecond)
		err := world.Job().Close(spentContext(ctx))
		<-ended
		return err
	}, option, comm.WithFabric("loopback"))
	require.ErrorIs(t, err, context.Canceled)
}

// A stalledPort completes no deferred operation while it is stalled.
type stalledPort struct {
	*adapterPort
	stalled *atomic.Bool
}

func (p stalledPort) Progress() bool {
	if p.stalled.Load() {
		return p.Fabric.Progress()
	}
	return p.adapterPort.Progress()
}

func TestFenceWaitsForANativeAtomicInFlight(t *testing.T) {
	const length = 1 << 18
	ones := slices.Repeat([]int64{1}, length)
	for name, update := range map[string]func(context.Context, *comm.Window[int64]) error{
		"accumulate": func(ctx context.Context, w *comm.Window[int64]) error {
			return comm.Accumulate(ctx, w, ones, 0, 0, comm.AccumSum)
		},
		"atomic": func(ctx context.Context, w *comm.Window[int64]) error {
			w.Local()[length-1] = 3 // so that the first guess is wrong
			return errorOf(comm.FetchXor(ctx, w, 0, length-1, 2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			var stalled atomic.Bool
			a := newAdapter(t, "some")
			runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
				w := windowOf[int64](t, ctx, world, length)
				var inFlight *comm.InFlightError
				stalled.Store(true)
				for inFlight == nil { // the context may end before the call begins
					short, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
					err := update(short, w)
					cancel()
					require.ErrorIs(t, err, context.DeadlineExceeded)
					errors.As(err, &inFlight)
				}
				stalled.Store(false)
				require.NoError(t, w.Fence(ctx))
				assert.EqualValues(t, 1, w.Local()[length-1])
				require.NoError(t, comm.WaitAll(ctx, inFlight.Request))
			}, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric { return stalledPort{a.port(f, cfg), &stalled} }))
		})
	}
}

// A stuckPort never completes a get, so a long accumulate keeps its lock.
type stuckPort struct {
	*adapterPort
	stuck func()
}

func (p stuckPort) Get(*fabric.Op, fabric.Remote, int) bool {
	p.stuck()
	return false
}

func TestANativeAccumulatesLockIsTakenFromTheDead(t *testing.T) {
	const length = 100
	a, ones := newAdapter(t, "all"), slices.Repeat([]int64{1}, length)
	untilLocked, locked := context.WithCancel(t.Context())
	defer locked()
	option := wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank == 1 {
			return stuckPort{a.port(f, cfg), locked}
		}
		return a.port(f, cfg)
	})
	require.NoError(t, comm.Local(t.Context(), 2, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[int64](ctx, world, length)
		if err = errors.Join(err, comm.Barrier(ctx, world)); err != nil {
			return err
		}
		if world.Rank() == 1 {
			assert.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 0, 0)))
			assert.ErrorIs(t, comm.Accumulate(untilLocked, w, ones, 0, 0, comm.AccumSum), context.Canceled)
			assert.ErrorIs(t, world.Job().Close(untilLocked), context.Canceled)
			return nil
		}
		assert.NoError(t, comm.Send[byte](ctx, world, nil, 1, 0))
		<-untilLocked.Done()
		assert.NoError(t, comm.Accumulate(ctx, w, ones, 0, 0, comm.AccumSum))
		assert.Equal(t, ones, w.Local())
		return nil
	}, option, comm.WithFabric("loopback")))
}

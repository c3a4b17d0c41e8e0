package comm_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// plainFabric hides a fabric's optional interfaces.
type plainFabric struct{ fabric.Fabric }

// A patchyMapper maps only every other time, as with peers on several hosts.
type patchyMapper struct {
	fabric.Fabric
	fabric.Mapper
	calls atomic.Int32
}

func (m *patchyMapper) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	if m.calls.Add(1)%2 == 0 {
		return nil, errors.New("on another host")
	}
	return m.Mapper.Map(ctx, key)
}

// everyRoute runs a job in this process for each way to reach a window.
func everyRoute(t *testing.T, n int, b body) {
	t.Helper()
	inProcess(t, n, b)
	t.Run("messages", func(t *testing.T) {
		runLocal(t, "loopback", n, b, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return plainFabric{f} }))
	})
	t.Run("mixed", func(t *testing.T) {
		runLocal(t, "loopback", n, b, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric {
			return &patchyMapper{Fabric: f, Mapper: f.(fabric.Mapper)}
		}))
	})
	for _, name := range []string{"all", "some", "no"} {
		t.Run("native-"+name+"-atomics", func(t *testing.T) {
			runLocal(t, "loopback", n, b, newAdapter(t, name).option())
		})
	}
}

// everyRouteAndProcess adds jobs of real processes.
func everyRouteAndProcess(t *testing.T, n int, b body) {
	t.Helper()
	everyRoute(t, n, b)
	acrossProcesses(t, n, b)
}

func windowOf[T any](t testing.TB, ctx context.Context, team *comm.Team, n int) *comm.Window[T] {
	t.Helper()
	w, err := comm.NewWindow[T](ctx, team, n)
	require.NoError(t, err)
	return w
}

// everyWindowCall returns the result of each call that is not collective.
func everyWindowCall(ctx context.Context, w *comm.Window[int64], rank, off int) []error {
	one := []int64{1}
	return []error{
		w.Put(ctx, one, rank, off), w.Get(ctx, one, rank, off), comm.Accumulate(ctx, w, one, rank, off, comm.AccumSum),
		errorOf(comm.FetchAdd(ctx, w, rank, off, 1)), errorOf(comm.FetchAnd(ctx, w, rank, off, 1)),
		errorOf(comm.FetchOr(ctx, w, rank, off, 1)), errorOf(comm.FetchXor(ctx, w, rank, off, 1)),
		errorOf(comm.Swap(ctx, w, rank, off, 1)), errorOf(comm.CompareAndSwap(ctx, w, rank, off, 0, 1)),
		comm.WaitAll(ctx, w.Iput(one, rank, off)), comm.WaitAll(ctx, w.Iget(one, rank, off)),
	}
}

func TestWindowsStartZeroedAndMayDifferInLength(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := firstRanks(t, ctx, world, 3)
		for range 3 { // so that memory is reused
			w := windowOf[[3]byte](t, ctx, team, 1001*team.Rank())
			require.True(t, slices.Equal(make([][3]byte, 1001*team.Rank()), w.Local()))
			require.NoError(t, w.Fence(ctx))
			require.NoError(t, w.Put(ctx, [][3]byte{{1, 2, byte(team.Rank())}}, 2, 1999+team.Rank()))
			require.NoError(t, w.Put(ctx, nil, 0, 0))
			require.NoError(t, w.Fence(ctx))
			if team.Rank() == 2 {
				require.Equal(t, [][3]byte{{}, {1, 2, 0}, {1, 2, 1}, {1, 2, 2}}, w.Local()[1998:])
			}
			require.NoError(t, w.Free(ctx))
		}

		nothing := windowOf[struct{}](t, ctx, team, 5)
		require.Len(t, nothing.Local(), 5)
		require.NoError(t, nothing.Put(ctx, make([]struct{}, 2), 1, 3))
		require.ErrorIs(t, nothing.Get(ctx, make([]struct{}, 3), 1, 3), comm.ErrInvalid)
		require.NoError(t, nothing.Free(ctx))
		require.NoError(t, team.Destroy(ctx))
	})
}

func TestFreedAndNilWindows(t *testing.T) {
	everyRoute(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		freed := windowOf[int64](t, ctx, world, 1)
		require.NoError(t, freed.Free(ctx))
		for w, want := range map[*comm.Window[int64]]error{freed: comm.ErrClosed, nil: comm.ErrInvalid, {}: comm.ErrInvalid} {
			require.Nil(t, w.Local())
			for i, err := range append(everyWindowCall(ctx, w, 0, 0), w.Flush(ctx, 0), w.FlushAll(ctx), w.Fence(ctx), w.Free(ctx)) {
				require.ErrorIs(t, err, want, "call %d", i)
			}
		}
		requireWorking(t, ctx, world)
	})
}

func TestWindowOnBrokenTeam(t *testing.T) {
	everyRoute(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		windows := []*comm.Window[int64]{windowOf[int64](t, ctx, team, 1), windowOf[int64](t, ctx, team, 1)}
		err := windows[team.Rank()].Fence(ctx)
		require.ErrorIs(t, err, comm.ErrMismatch)
		require.ErrorContains(t, err, "rank 0 called fence, but rank 1 called it on another window")

		require.NoError(t, errors.Join(everyWindowCall(ctx, windows[0], 1-team.Rank(), 0)...))
		for _, w := range windows {
			require.ErrorIs(t, w.Free(ctx), comm.ErrTeamBroken)
		}
		require.NoError(t, team.Destroy(ctx))
	})
}

func TestFreeAndCloseRaceWithAccesses(t *testing.T) {
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const n, rounds = 1 << 13, 6
		for round := range rounds {
			w, peer := windowOf[int64](t, ctx, world, 2*n+1), 1-world.Rank()
			var started, all sync.WaitGroup
			in, out := make([]int64, n), make([]int64, n)
			for _, access := range []func() error{
				func() error { return errors.Join(w.Put(ctx, out, peer, 0), w.Flush(ctx, peer)) },
				func() error { return w.Get(ctx, in, peer, n) },
				func() error { return errorOf(comm.FetchXor(ctx, w, peer, 2*n, 1)) },
				func() error { return comm.Accumulate(ctx, w, out[:1], world.Rank(), 2*n, comm.AccumSum) },
			} {
				started.Add(1)
				all.Go(func() {
					err := access()
					for started.Done(); err == nil; runtime.Gosched() {
						err = access()
					}
					assert.ErrorIs(t, err, comm.ErrClosed)
				})
			}
			if started.Wait(); round < rounds-1 {
				assert.NoError(t, w.Fence(ctx))
				assert.NoError(t, w.Free(ctx))
			} else {
				assert.NoError(t, world.Job().Close(ctx))
			}
			all.Wait()
		}
	})
}

func TestAWindowPastTheLimitBreaksNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("so many windows take seconds, and one goroutine makes them all")
	}
	const limit = 32768
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		alone, err := world.Split(ctx, world.Rank(), 0)
		require.NoError(t, err)
		var last *comm.Window[byte]
		for range world.Rank() * limit {
			last = windowOf[byte](t, ctx, alone, 1)
		}
		_, err = comm.NewWindow[byte](ctx, world, 1)
		require.ErrorIs(t, err, comm.ErrExhausted)
		require.ErrorContains(t, err, []string{"rank 1 has no room", "can hold 32768 windows"}[world.Rank()])
		if last != nil {
			require.NoError(t, last.Free(ctx))
		}
		require.NoError(t, windowOf[byte](t, ctx, world, 1).Free(ctx))
	})
}

func TestAWindowTooLargeForOneMemberBreaksNothing(t *testing.T) {
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.ErrorIs(t, errorOf(comm.NewWindow[byte](ctx, world, world.Rank()*unheldSize)), comm.ErrExhausted)
		require.ErrorIs(t, errorOf(comm.NewWindow[int64](ctx, world, world.Rank()<<61)), comm.ErrExhausted, "its size wraps")
		require.NoError(t, windowOf[byte](t, ctx, world, 1).Free(ctx))
	})
}

// The time to make, use and free a window should not depend on how many others there are. With
// WEFT_SHM=0, a vendor's fabric uses its own memory.
func BenchmarkManyWindows(b *testing.B) {
	for _, name := range fabrics() {
		for _, held := range []int{200, 2000} {
			b.Run(fmt.Sprint(name, "/", held), func(b *testing.B) {
				require.NoError(b, comm.Local(b.Context(), 2, func(ctx context.Context, world *comm.Team) error {
					for range held {
						windowOf[int64](b, ctx, world, 1)
					}
					if world.Rank() == 0 {
						b.ResetTimer()
						defer b.StopTimer()
					}
					for range b.N {
						w := windowOf[int64](b, ctx, world, 1)
						if err := errors.Join(errorOf(comm.FetchAdd(ctx, w, 1-world.Rank(), 0, 1)), w.Free(ctx)); err != nil {
							return err
						}
					}
					return nil
				}, comm.WithFabric(name)))
			})
		}
	}
}

func TestShared(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := firstRanks(t, ctx, world, 3)
		w, nothings := windowOf[int](t, ctx, team, 3*team.Rank()), windowOf[struct{}](t, ctx, team, 2)
		fabric := world.Job().FabricName()
		for rank := range 3 {
			array, ok := w.Shared(rank)
			if builtIn(fabric) {
				require.Equal(t, fabric != "tcp" || rank == team.Rank(), ok)
			}
			if !ok {
				require.Nil(t, array)
				require.NoError(t, w.Put(ctx, []int{10 + team.Rank()}[:min(rank, 1)], rank, min(rank, 1)*team.Rank()))
				continue
			}
			require.Len(t, array, 3*rank)
			if rank > 0 {
				array[team.Rank()] = 10 + team.Rank()
			}
			empties, _ := nothings.Shared(rank)
			require.Len(t, empties, 2)
		}
		require.NoError(t, w.Fence(ctx))
		if team.Rank() > 0 {
			require.Equal(t, []int{10, 11, 12}, w.Local()[:3])
		}
		isShared := func(rank int) bool { _, ok := w.Shared(rank); return ok }
		require.False(t, isShared(3) || isShared(-1) || isShared(comm.ProcNull))
		require.NoError(t, w.Free(ctx))
		require.False(t, isShared(team.Rank()))
	})
}

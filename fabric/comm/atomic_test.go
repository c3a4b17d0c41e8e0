package comm_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// tryAtomics works on an element of its own at each member, between two guards.
func tryAtomics[T comm.Word](t testing.TB, ctx context.Context, world *comm.Team) {
	w, off := windowOf[T](t, ctx, world, 2*world.Size()+1), 2*world.Rank()+1
	ones := ^T(0)
	for rank := range world.Size() {
		var want T
		then := func(next T) func(T, error) {
			return func(old T, err error) {
				t.Helper()
				require.NoError(t, err)
				require.Equal(t, want, old)
				want = next
			}
		}
		then(ones)(comm.FetchAdd(ctx, w, rank, off, ones))
		then(ones)(comm.CompareAndSwap(ctx, w, rank, off, 0, 9))
		then(ones << 4)(comm.CompareAndSwap(ctx, w, rank, off, ones, ones<<4))
		then(ones<<4 | 5)(comm.FetchOr(ctx, w, rank, off, 0x15))
		then(ones<<8 | 4)(comm.FetchAnd(ctx, w, rank, off, ones<<8|6))
		then(0xfb)(comm.FetchXor(ctx, w, rank, off, ones))
		then(ones)(comm.Swap(ctx, w, rank, off, ones))
		then(2)(comm.FetchAdd(ctx, w, rank, off, 3)) // carries into no neighbour
	}
	require.NoError(t, w.Fence(ctx))
	require.Equal(t, append(slices.Repeat([]T{0, 2}, world.Size()), 0), w.Local())
	require.NoError(t, w.Free(ctx))
}

func TestAtomics(t *testing.T) {
	type id uint32
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		tryAtomics[int32](t, ctx, world)
		tryAtomics[id](t, ctx, world)
		tryAtomics[int64](t, ctx, world)
		tryAtomics[uint64](t, ctx, world)
	})
}

// tryAccumulate has every member update one array at once, the owner included.
func tryAccumulate[T comm.Number](t testing.TB, ctx context.Context, world *comm.Team, op comm.Accum, start, want T, operands ...T) {
	for _, n := range []int{3, 2100} {
		w := windowOf[T](t, ctx, world, n+2)
		copy(w.Local(), slices.Repeat([]T{start}, n+2))
		require.NoError(t, w.Fence(ctx))
		src := slices.Repeat([]T{operands[world.Rank()]}, n)
		require.NoError(t, comm.Accumulate(ctx, w, src, 1, 1, op))
		clear(src)
		if require.NoError(t, w.Fence(ctx)); world.Rank() == 1 {
			require.Equal(t, slices.Concat([]T{start}, slices.Repeat([]T{want}, n), []T{start}), w.Local(), op)
		}
		require.NoError(t, w.Free(ctx))
	}
}

func TestAccumulate(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		tryAccumulate[int8](t, ctx, world, comm.AccumSum, 100, -100, 50, -1, 7)
		tryAccumulate[uint16](t, ctx, world, comm.AccumOr, 0x8000, 0x8107, 0x101, 3, 4)
		tryAccumulate[int32](t, ctx, world, comm.AccumAnd, -1, -8, -2, -3, -5)
		tryAccumulate[uint64](t, ctx, world, comm.AccumXor, 1<<63|1, 6, 1<<63, 3, 4)
		tryAccumulate[int](t, ctx, world, comm.AccumSum, 1, -9, -20, 4, 6)
		tryAccumulate[float32](t, ctx, world, comm.AccumSum, 0.5, 2.25, 1, 0.25, 0.5)
		tryAccumulate[float64](t, ctx, world, comm.AccumSum, 0.5, -0.75, -2, 0.25, 0.5)

		floats := windowOf[float64](t, ctx, world, 1)
		require.ErrorIs(t, comm.Accumulate(ctx, floats, []float64{1}, 0, 0, comm.AccumXor), comm.ErrInvalid)
	})
}

func TestAtomicsAreAtomicAgainstEachOther(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const rounds, counter, lock, guarded = 60, 0, 1, 2
		w := windowOf[int32](t, ctx, world, 3)
		for range rounds {
			require.NoError(t, errorOf(comm.FetchAdd(ctx, w, 0, counter, 1)))
			require.NoError(t, comm.Accumulate(ctx, w, []int32{2}, 0, counter, comm.AccumSum))
			require.NoError(t, errorOf(comm.FetchXor(ctx, w, 0, counter, 1<<30)))

			for holder := int32(1); holder != 0; {
				var err error
				holder, err = comm.CompareAndSwap(ctx, w, 0, lock, 0, int32(world.Rank()+1))
				require.NoError(t, err)
			}
			v := []int32{0}
			require.NoError(t, w.Get(ctx, v, 0, guarded))
			v[0]++
			require.NoError(t, errors.Join(w.Put(ctx, v, 0, guarded), w.Flush(ctx, 0), errorOf(comm.Swap(ctx, w, 0, lock, 0))))
		}
		if require.NoError(t, w.Fence(ctx)); world.Rank() == 0 {
			require.Equal(t, []int32{3 * 3 * rounds, 0, 3 * rounds}, w.Local())
		}
	})
}

func TestEightRanksLoseNoFetchAdd(t *testing.T) {
	each := fullOr(100_000, 100)
	add := func(t testing.TB, ctx context.Context, world *comm.Team) {
		w, seen := windowOf[int](t, ctx, world, 1), 0
		computeUntilDone(t, ctx, world, func() {
			for range each {
				old, err := comm.FetchAdd(ctx, w, 0, 0, 1)
				if err != nil {
					t.Fatal(err)
				}
				seen += old
			}
		})
		sum, err := sumOverTeam(ctx, world, seen)
		require.NoError(t, err)
		require.Equal(t, 8*each*(8*each-1)/2, sum) // of every old value, once
		if world.Rank() == 0 {
			require.Equal(t, 8*each, w.Local()[0])
		}
	}
	t.Run("loopback", func(t *testing.T) { runLocal(t, "loopback", 9, add) })
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if proctest.IsRank() || !fullSize {
			runProcesses(t, fabric, 9, add)
			return
		}
		// So many round trips to a rank that computes can take minutes on a busy machine.
		r := proctest.Try(t, 9, proctest.Options{Timeout: 8 * time.Minute})
		require.Zero(t, r.Status, r)
	})
}

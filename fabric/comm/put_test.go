package comm_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestPutAndGet(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const slot = 1<<17 + 3
		rank := world.Rank()
		w := windowOf[uint64](t, ctx, world, 3*slot)
		for round, n := range []int{0, 1, 251, 252, 253, 8193, slot - 1} {
			for to := range 3 {
				src := motifOf(rank+round).vector(to, n)
				if round%2 == 0 {
					require.NoError(t, w.Put(ctx, src, to, rank*slot))
				} else {
					status, err := w.Iput(src, to, rank*slot).Wait(ctx)
					require.NoError(t, err)
					require.Equal(t, 8*n, status.Bytes)
				}
				clear(src) // it is ours again
			}
			require.NoError(t, w.Fence(ctx))

			got := make([][]uint64, 3)
			for peer := range 3 {
				want := append(motifOf(peer+round).vector(rank, n), 0)
				require.True(t, slices.Equal(want, w.Local()[peer*slot:][:n+1]), "%d elements from rank %d", n, peer)
				if got[peer] = make([]uint64, n); round%2 == 0 {
					w.Iget(got[peer], peer, rank*slot) // the fence completes it
				} else {
					require.NoError(t, w.Get(ctx, got[peer], peer, rank*slot))
				}
			}
			require.NoError(t, w.Fence(ctx))
			for peer := range 3 {
				require.True(t, slices.Equal(motifOf(rank+round).vector(peer, n), got[peer]), "%d elements of rank %d", n, peer)
			}
		}
	})
}

func TestRefusedAccessTouchesNothing(t *testing.T) {
	everyRoute(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int64](t, ctx, world, 4-2*world.Rank())
		for _, at := range [][2]int{{0, 4}, {1, 2}, {1, -1}, {0, math.MaxInt}, {0, 1 << 61}, {0, math.MinInt}, {2, 0}, {comm.AnySource, 0}} {
			for i, err := range everyWindowCall(ctx, w, at[0], at[1]) {
				require.ErrorIs(t, err, comm.ErrInvalid, "call %d", i)
				require.ErrorContains(t, err, fmt.Sprintf("rank %d, offset %d", at[0], at[1]))
			}
		}
		ones := []int64{1, 1}
		require.ErrorIs(t, w.Put(ctx, ones, 1, 1), comm.ErrInvalid)
		require.ErrorIs(t, w.Get(ctx, ones, 1, 1), comm.ErrInvalid)
		require.ErrorIs(t, w.Put(ctx, nil, 1, 3), comm.ErrInvalid)
		require.NoError(t, w.Put(ctx, nil, 1, 2))
		require.ErrorIs(t, comm.Accumulate(ctx, w, ones, 1, 0, comm.Accum(4)), comm.ErrInvalid)
		require.ErrorIs(t, w.Flush(ctx, 2), comm.ErrInvalid)

		for i, err := range append(everyWindowCall(ctx, w, comm.ProcNull, 99), w.Flush(ctx, comm.ProcNull)) {
			require.NoError(t, err, "call %d", i)
		}
		for other, want := range map[context.Context]error{spentContext(ctx): context.Canceled, nil: comm.ErrInvalid} {
			for _, err := range []error{
				w.Put(other, ones, 1, 0), w.Get(other, ones, 1, 0), w.Flush(other, 1), w.FlushAll(other),
				errorOf(comm.FetchAdd(other, w, 1, 0, 1)), comm.Accumulate(other, w, ones, 1, 0, comm.AccumOr),
			} {
				require.ErrorIs(t, err, want)
			}
		}
		require.NoError(t, w.Fence(ctx))
		require.Equal(t, []int64{1, 1}, ones)
		require.Equal(t, make([]int64, len(w.Local())), w.Local())
	})
}

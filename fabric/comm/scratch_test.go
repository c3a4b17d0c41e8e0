package comm_test

import (
	"context"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestRecommendedScratch(t *testing.T) {
	for size, want := range map[int]int{-1: 0, 0: 0, 1: 16 << 10, 2: 1 << 20, 3: 2 << 20, 1024: 10 << 20, math.MaxInt: 63 << 20} {
		require.Equal(t, want, comm.RecommendedScratch(size), size)
	}
}

func TestScratchCapNeverFailsACollective(t *testing.T) {
	inProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// Members may differ.
		for _, scratch := range []int{0, 1, []int{math.MaxInt, 20_001, 1 << 20}[world.Rank()]} {
			team := dupOf(t, ctx, world, comm.WithScratch(scratch))
			for i, n := range []int{2500, 14_000} {
				newTrial(t, ctx, team, n, i == 1).everyCollective(func(root int) bool { return root == 1 })
			}
		}
	})
}

func TestTeamKeepsNoMoreThanItsScratch(t *testing.T) {
	t.Setenv("WEFT_SCRATCH_SIZE", "128K")
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const count, overhead = 8, 32 << 10
		v := make([]int64, 1<<17)
		for _, c := range []struct {
			opts []comm.TeamOption
			kept int
		}{{nil, 128 << 10}, {[]comm.TeamOption{comm.WithScratch(0)}, 0}, {[]comm.TeamOption{comm.WithScratch(256 << 10)}, 256 << 10}} {
			before := heapInUse(t, ctx, world)
			for range count {
				require.NoError(t, comm.Allreduce(ctx, dupOf(t, ctx, world, c.opts...), v, v, comm.Or))
			}
			require.InDelta(t, c.kept, (heapInUse(t, ctx, world)-before)/count/world.Size(), overhead)
		}
		runtime.KeepAlive(v)
	})
}

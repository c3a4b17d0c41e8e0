package comm_test

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func (x *trial) reduce(root int) {
	dst, src := x.operands(x.n)
	if x.rank == root {
		x.expect("reduce", comm.Reduce(x.ctx, x.team, dst, src, composeMaps, root), serialReduction(x.size).vector(0, x.n), dst)
		return
	}
	// Elsewhere dst is ignored, even one that would be refused.
	x.expect("reduce", comm.Reduce(x.ctx, x.team, dst[x.n/2:], src, composeMaps, root), motifOf(x.rank).vector(0, x.n), src)
}

func (x *trial) allreduce() {
	total := serialReduction(x.size)
	dst, src := x.operands(x.n)
	x.expect("allreduce", comm.Allreduce(x.ctx, x.team, dst, src, composeMaps), total.vector(0, x.n), dst)
	if !x.inPlace {
		x.expect("allreduce's src", nil, motifOf(x.rank).vector(0, x.n), src)
	}
	dst, src = x.operands(x.size * x.block)
	dst = dst[x.rank%2*x.rank*x.block:][:x.block] // the first block, or its own
	x.expect("reduce-scatter", comm.ReduceScatter(x.ctx, x.team, dst, src, composeMaps), total.vector(x.rank*x.block, x.block), dst)
}

func (x *trial) scans() {
	dst, src := x.operands(x.n)
	x.expect("scan", comm.Scan(x.ctx, x.team, dst, src, composeMaps), serialReduction(x.rank+1).vector(0, x.n), dst)
	dst, src = x.operands(x.n)
	want := slices.Clone(dst)
	if x.rank > 0 {
		want = serialReduction(x.rank).vector(0, x.n)
	}
	x.expect("exscan", comm.Exscan(x.ctx, x.team, dst, src, composeMaps), want, dst)
}

// illConditioned is element i of a rank's vector. Nearly every grouping of these
// has a different sum.
func illConditioned(rank, i int) float64 {
	if i == 0 {
		return [...]float64{1e16, 1, -1e16, 1}[rank%4]
	}
	h := uint64(i%97*64+rank+1) * 0x9e3779b97f4a7c15
	return math.Ldexp(float64(int64(h)), int(h>>20%12))
}

// sumOnTree adds in the order that docs/collectives.md gives.
func sumOnTree(values []float64) float64 {
	for len(values) > 1 {
		pairs := len(values) - 1<<(bits.Len(uint(len(values)-1))-1)
		for i := range pairs {
			values[i] = values[2*i] + values[2*i+1]
		}
		values = slices.Delete(values, pairs, 2*pairs)
	}
	return values[0]
}

func TestFloatReductionsGiveTheSameBits(t *testing.T) {
	everywhere(t, 6, func(t testing.TB, ctx context.Context, world *comm.Team) {
		long := fullOr(1_000_000, 30_000)
		for _, size := range []int{4, 6} {
			var sums [98]float64 // the elements repeat after the first
			for i := range sums {
				var values []float64
				for rank := range size {
					values = append(values, illConditioned(rank, i))
				}
				sums[i] = sumOnTree(values)
			}
			var firstScan []float64
			for _, scratch := range []int{comm.RecommendedScratch(size), 0, 1, 100_001} {
				team := firstRanks(t, ctx, world, size, comm.WithScratch(scratch))
				if team == nil {
					continue
				}
				check := func(what string, err error, got []float64, from int) {
					require.NoError(t, err)
					for i, v := range got {
						if want := sums[min(from+i, (from+i+96)%97+1)]; math.Float64bits(v) != math.Float64bits(want) {
							t.Fatalf("%s among %d with scratch %d: element %d of %d is %v, not %v", what, size, scratch, i, len(got), v, want)
						}
					}
				}
				for _, n := range []int{1, long} {
					block := (n + size - 1) / size
					dst, src := make([]float64, n), make([]float64, block*size)
					for i := range src {
						src[i] = illConditioned(team.Rank(), i)
					}
					check("allreduce", comm.Allreduce(ctx, team, dst, src[:n], comm.Sum), dst, 0)
					check("reduce-scatter", comm.ReduceScatter(ctx, team, dst[:block], src, comm.Sum), dst[:block], team.Rank()*block)
					err := comm.Reduce(ctx, team, dst, src[:n], comm.Sum, size-1)
					if require.NoError(t, err); team.Rank() == size-1 {
						check("reduce", nil, dst, 0)
					}
					if n == long {
						require.NoError(t, comm.Scan(ctx, team, dst, src[:n], comm.Sum))
						if firstScan == nil {
							firstScan = dst
						}
						require.True(t, slices.Equal(firstScan, dst), "scan with scratch %d", scratch)
					}
				}
			}
		}
	})
}

func TestReductionsOfUnusualElements(t *testing.T) {
	type huge [5000]int64 // larger than the scratch
	inProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, rank := dupOf(t, ctx, world, comm.WithScratch(1)), world.Rank()

		nothing := make([]struct{}, 6)
		require.NoError(t, comm.Allreduce(ctx, team, nothing, nothing, func(_, _ []struct{}) {}))
		require.NoError(t, comm.ReduceScatter(ctx, team, nothing[:2], nothing, func(_, _ []struct{}) {}))

		best := []comm.Located[float32]{{Value: float32(min(rank, 1)), Index: 10 - rank}}
		require.NoError(t, comm.Allreduce(ctx, team, best, best, comm.MaxLoc))
		require.Equal(t, comm.Located[float32]{Value: 1, Index: 8}, best[0])

		for _, n := range []int{1, 4} {
			v := make([]huge, n)
			v[n-1][4999] = int64(rank + 1)
			require.NoError(t, comm.Allreduce(ctx, team, v, v, func(acc, in []huge) {
				for i := range acc {
					comm.Sum(acc[i][:], in[i][:])
				}
			}))
			require.EqualValues(t, 6, v[n-1][4999])
		}
	})
}

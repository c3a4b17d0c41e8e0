package comm_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// tryAlltoallw sends selections that every member draws alike. Each is received into a column of
// a matrix that has one for every member.
func tryAlltoallw(t testing.TB, ctx context.Context, team *comm.Team, seed uint64) {
	const length = 1 << 10 // past any selection
	random, rank, size := rand.New(rand.NewPCG(seed, 0)), team.Rank(), team.Size()
	src := counting(rank*size*length, size*length)
	dst := make([]int, len(src))
	if seed%2 == 0 {
		dst = src
	}
	want := slices.Clone(dst)
	recv, send := make([]*comm.Layout, size), make([]*comm.Layout, size)
	for from := range size {
		for to := range size {
			if random.IntN(4) == 0 {
				continue
			}
			s := drawSelection(random)
			if from == rank {
				send[to] = s.layout
			}
			if to == rank {
				recv[from] = comm.Subarray([]int{length, size}, []int{len(s.indexes), 1}, []int{0, from})
				for row, i := range s.indexes {
					want[row*size+from] = from*size*length + i
				}
			}
		}
	}
	require.NoError(t, comm.Alltoallw(ctx, team, dst, src, recv, send))
	require.True(t, slices.Equal(want, dst), "seed %d", seed)
}

// transposeBlocks turns each rank's rows of a square matrix into its columns.
func transposeBlocks(t testing.TB, ctx context.Context, team *comm.Team, n int) {
	first, own := comm.Partition(n, team.Size(), team.Rank())
	var recv, send []*comm.Layout
	for peer := range team.Size() {
		start, length := comm.Partition(n, team.Size(), peer)
		send = append(send, comm.Subarray([]int{own, n}, []int{own, length}, []int{0, start}))
		recv = append(recv, comm.Subarray([]int{n, own + 1}, []int{length, own}, []int{start, 0}))
	}
	var want []int
	for row := range n {
		want = append(append(want, counting(row*n+first, own)...), 0)
	}
	columns := make([]int, len(want))
	require.NoError(t, comm.Alltoallw(ctx, team, columns, counting(first*n, own*n), recv, send))
	require.True(t, slices.Equal(want, columns))
}

func TestAlltoallwAgainstAModel(t *testing.T) {
	check := func(t testing.TB, ctx context.Context, world *comm.Team) {
		for seed := range uint64(scaled(60)) {
			tryAlltoallw(t, ctx, world, seed)
		}
		transposeBlocks(t, ctx, world, 2)
		transposeBlocks(t, ctx, world, 301)
	}
	everywhere(t, 4, check)
	t.Run("one rank", func(t *testing.T) { runLocal(t, "loopback", 1, check) })
	t.Run("staged", func(t *testing.T) {
		runLocal(t, "loopback", 3, check, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return plainFabric{f} }))
	})
	t.Run("more peers than are in flight", func(t *testing.T) {
		runLocal(t, "loopback", 35, func(t testing.TB, ctx context.Context, world *comm.Team) { transposeBlocks(t, ctx, world, 40) })
	})
}

func TestAlltoallwSendsNothingForANilLayout(t *testing.T) {
	t.Setenv("WEFT_CHECK", "0")
	acrossProcesses(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		recv, send := make([]*comm.Layout, 4), make([]*comm.Layout, 4)
		previous := (world.Rank() + 3) % 4
		send[(world.Rank()+1)%4], recv[previous] = comm.Indexed([]int{1}, []int{1}), comm.Indexed([]int{0}, []int{1})
		requireWorking(t, ctx, world)
		halo, before := []int{-1, world.Rank()}, world.Job().Stats().Messages
		require.NoError(t, comm.Alltoallw(ctx, world, halo, halo, recv, send))
		require.Equal(t, []int{previous, world.Rank()}, halo)
		require.Equal(t, before+1, world.Job().Stats().Messages)
	})
}

package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// bucket is what one rank has for another. A third of them are nil.
func (x *trial) bucket(from, to int) []uint64 {
	if n := (from + to + 1) % 3 * x.block; n > 0 {
		return motifOf(from).vector(to, n)
	}
	return nil
}

func (x *trial) bucketsFrom(from int) (all [][]uint64) {
	for to := range x.size {
		all = append(all, x.bucket(from, to))
	}
	return all
}

func (x *trial) roomForBucketsTo(to int) (all [][]uint64) {
	for from := range x.size {
		all = append(all, make([]uint64, len(x.bucket(from, to))))
	}
	return all
}

func (x *trial) expectBucketsTo(to int, what string, err error, got [][]uint64) {
	x.Helper()
	require.NoError(x, err)
	require.Len(x, got, x.size, what)
	for from := range got {
		x.expect(what, nil, x.bucket(from, to), got[from])
	}
}

func (x *trial) gathervAndScatterv(root int) {
	got, err := comm.Gatherv(x.ctx, x.team, x.bucket(x.rank, root), root)
	var src [][]uint64
	if x.rank == root {
		x.expectBucketsTo(root, "gatherv", err, got)
		src = x.bucketsFrom(root)
	} else {
		require.NoError(x, err)
		require.Nil(x, got)
	}
	mine, err := comm.Scatterv(x.ctx, x.team, src, root)
	x.expect("scatterv", err, x.bucket(root, x.rank), mine)
}

func (x *trial) allgatherv() {
	src := x.bucket(x.rank, 0)
	got, err := comm.Allgatherv(x.ctx, x.team, src)
	x.expectBucketsTo(0, "allgatherv", err, got)
	if got = x.roomForBucketsTo(0); x.inPlace {
		got[x.rank] = src
	}
	x.expectBucketsTo(0, "allgatherv into", comm.AllgathervInto(x.ctx, x.team, got, src), got)
}

func (x *trial) alltoallv() {
	src := x.bucketsFrom(x.rank)
	got, err := comm.Alltoallv(x.ctx, x.team, src)
	x.expectBucketsTo(x.rank, "alltoallv", err, got)
	if got = x.roomForBucketsTo(x.rank); x.inPlace {
		got = src
	}
	x.expectBucketsTo(x.rank, "alltoallv into", comm.AlltoallvInto(x.ctx, x.team, got, src), got)
}

func TestVFormsReturnTheCallersOwnSlices(t *testing.T) {
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		src := []int{world.Rank()}
		all, err := comm.Allgatherv(ctx, world, src)
		require.NoError(t, err)
		mine, err := comm.Scatterv(ctx, world, [][]int{src, src, src}, 0)
		require.NoError(t, err)
		src[0], all[0] = -1, append(all[0], 9)
		require.Equal(t, [][]int{{0, 9}, {1}, {2}}, all)
		require.Equal(t, []int{0}, mine)

		nothings, err := comm.Allgatherv(ctx, world, make([]struct{}, world.Rank()))
		require.NoError(t, err)
		require.Equal(t, [][]struct{}{{}, {{}}, {{}, {}}}, nothings)
	})
}

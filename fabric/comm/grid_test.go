package comm_test

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestGridDimensions(t *testing.T) {
	runLocal(t, "loopback", 72, func(t testing.TB, _ context.Context, world *comm.Team) {
		if world.Rank() != 0 { // it is not collective
			return
		}
		for _, c := range [][2][]int{
			{{0}, {72}}, {{0, 0}, {9, 8}}, {{0, 0, 0}, {6, 4, 3}}, {{0, 2, 0}, {6, 2, 6}}, {{72, 0}, {72, 1}},
			{{0, 0, 0, 0, 0, 0}, {3, 3, 2, 2, 2, 1}}, {{8, 9}, {8, 9}},
		} {
			grid, err := comm.NewGrid(world, c[0], nil)
			require.NoError(t, err)
			clear(grid.Dims())
			require.Equal(t, c[1], grid.Dims())
		}
		for _, dims := range [][]int{nil, {5, 0}, {8, 8}, {36}, {-8, -9}, {math.MaxInt, math.MaxInt, 72}} {
			require.ErrorIs(t, errorOf(comm.NewGrid(world, dims, nil)), comm.ErrInvalid, dims)
		}
		require.ErrorIs(t, errorOf(comm.NewGrid(world, []int{0, 0}, []bool{true})), comm.ErrInvalid)
	})
}

func TestGridNeighbours(t *testing.T) {
	runLocal(t, "loopback", 6, func(t testing.TB, _ context.Context, world *comm.Team) {
		const none = comm.ProcNull
		dims := []int{2, 0}
		grid, err := comm.NewGrid(world, dims, []bool{false, true})
		require.NoError(t, err)
		require.Equal(t, []int{2, 0}, dims)
		row, column := world.Rank()/3, world.Rank()%3
		require.Equal(t, []int{row, column}, grid.Coords())
		for rank := range 6 {
			require.Equal(t, []int{rank / 3, rank % 3}, grid.CoordsOf(rank))
		}
		for _, rank := range []int{6, -1, none, math.MaxInt} {
			require.Nil(t, grid.CoordsOf(rank))
		}
		require.Equal(t, []int{world.Rank(), 5, none, none, none},
			[]int{grid.RankAt(row, column), grid.RankAt(1, -4), grid.RankAt(2, 0), grid.RankAt(-1, 0), grid.RankAt(0)})

		left, right := 3*row+(column+2)%3, 3*row+(column+1)%3
		up, down := []int{none, column}[row], []int{3 + column, none}[row]
		for _, c := range [][4]int{
			{1, 1, left, right}, {1, -4, right, left}, {1, math.MaxInt, left, right}, {1, 0, world.Rank(), world.Rank()},
			{0, 1, up, down}, {0, -1, down, up}, {0, math.MinInt, none, none}, {2, 1, none, none}, {-1, 1, none, none},
		} {
			src, dst := grid.Shift(c[0], c[1])
			require.Equal(t, c, [4]int{c[0], c[1], src, dst})
		}
	}, withoutWarnings)
}

func TestANilGridHasNoRanks(t *testing.T) {
	g, err := comm.NewGrid(nil, []int{1}, nil)
	require.ErrorIs(t, err, comm.ErrInvalid)
	src, dst := g.Shift(0, 1)
	require.Equal(t, [3]int{comm.ProcNull, comm.ProcNull, comm.ProcNull}, [3]int{src, dst, g.RankAt()})
	require.Empty(t, append(g.Dims(), g.Coords()...))
	require.Nil(t, g.CoordsOf(0))
}

func TestAGridWarnsOnceOfABadArgument(t *testing.T) {
	for warning, call := range map[string]func(*comm.Grid){
		`RankAt has the wrong number of coordinates.* coordinates=1 dimensions=2 team=world`: func(g *comm.Grid) { g.RankAt(0) },
		`Shift names no dimension.* dim=2 dimensions=2 team=world`:                           func(g *comm.Grid) { g.Shift(2, 1) },
	} {
		var log logbook
		runLocal(t, "loopback", 1, func(t testing.TB, _ context.Context, world *comm.Team) {
			grid, err := comm.NewGrid(world, []int{1, 1}, nil)
			require.NoError(t, err)
			grid.RankAt(5, -1)
			grid.Shift(1, 1)
			require.Empty(t, log.String(), "an edge is no mistake")
			call(grid)
			call(grid)
		}, log.option())
		require.Regexp(t, warning, log.String())
		require.Equal(t, 1, strings.Count(log.String(), "level=WARN"))
	}
}

func TestPartition(t *testing.T) {
	for _, n := range append(counting(0, 30), math.MaxInt) {
		for parts := 1; parts < 12; parts++ {
			end, previous := 0, math.MaxInt
			for i := range parts {
				start, length := comm.Partition(n, parts, i)
				require.Equal(t, end, start)
				require.Contains(t, []int{0, 1}, length-n/parts)
				require.LessOrEqual(t, length, previous)
				end, previous = start+length, length
			}
			require.Equal(t, n, end)
		}
	}
	for _, bad := range [][3]int{{-1, 2, 0}, {5, 0, 0}, {5, -2, -3}, {5, 2, 2}, {5, 2, -1}} {
		start, length := comm.Partition(bad[0], bad[1], bad[2])
		require.Zero(t, [2]int{start, length}, bad)
	}
}

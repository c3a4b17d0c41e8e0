package comm_test

import (
	"context"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// tryExchange has each pair send with some probability. Every member draws the whole pattern.
func tryExchange(t testing.TB, ctx context.Context, team *comm.Team, round int, probability float64) {
	random, rank, size := rand.New(rand.NewPCG(uint64(round), 0)), team.Rank(), team.Size()
	send, want := map[int][]int{comm.ProcNull: {1}}, map[int][]int{}
	for from := range size {
		for to := range size {
			if random.Float64() >= probability {
				continue
			}
			first, n := (round*size+from)*size+to, random.IntN(4)
			if random.IntN(20*size) == 0 {
				n = 20_000 // which no fabric sends eagerly
			}
			if from == rank {
				send[to] = counting(first, n)
			}
			if to == rank && n > 0 {
				want[from] = counting(first, n)
			}
		}
	}
	got, err := comm.Exchange(ctx, team, send)
	require.NoError(t, err)
	for _, sent := range send {
		clear(sent)
	}
	require.Equal(t, want, got, "round %d", round)
}

func TestExchangesBackToBackNeverMix(t *testing.T) {
	t.Setenv("WEFT_CHECK", "0") // whose comparison would keep the members in step
	everywhere(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for round := range scaled(1000) {
			tryExchange(t, ctx, world, round, float64(round%5)/4)
		}
	})
}

func TestExchangeAtManySizes(t *testing.T) {
	runLocal(t, "loopback", 13, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{1, 2, 3, 7, 8, 12} {
			if team := firstRanks(t, ctx, world, size); team != nil {
				tryExchange(t, ctx, team, 0, 1)
				tryExchange(t, ctx, team, 1, 0.3)
			}
		}
		nothings, err := comm.Exchange(ctx, world, map[int][]struct{}{12 - world.Rank(): {{}, {}}})
		require.NoError(t, err)
		require.Equal(t, map[int][]struct{}{12 - world.Rank(): {{}, {}}}, nothings)
	})
}

// The announcements for rank 0 gather on their way, until they do not fit one message.
func TestExchangeFromAllToOne(t *testing.T) {
	const size = 70
	runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
		got, err := comm.Exchange(ctx, world, map[int][]int{0: {world.Rank()}})
		require.NoError(t, err)
		want := map[int][]int{}
		for rank := 0; rank < size && world.Rank() == 0; rank++ {
			want[rank] = []int{rank}
		}
		require.Equal(t, want, got)
	})
}

func TestExchangeSendsALogarithmicNumberOfMessages(t *testing.T) {
	for _, size := range []int{64, 1024} {
		if size > 64 && scaled(size) < size {
			continue
		}
		runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
			grid, err := comm.NewGrid(world, []int{0, 0, 0}, []bool{true, true, true})
			require.NoError(t, err)
			send, want := map[int][]int{}, map[int][]int{}
			for dim := range 3 {
				behind, ahead := grid.Shift(dim, 1)
				send[behind], send[ahead] = []int{world.Rank()}, []int{world.Rank()}
				want[behind], want[ahead] = []int{behind}, []int{ahead}
			}
			before := world.Job().Stats().Messages
			got, err := comm.Exchange(ctx, world, send)
			require.NoError(t, err)
			require.Equal(t, want, got)

			// Under Local, the check of the members' arguments takes as many as the announcements do.
			steps := bits.Len(uint(size - 1))
			require.EqualValues(t, 6+2*steps, world.Job().Stats().Messages-before)
		})
	}
}

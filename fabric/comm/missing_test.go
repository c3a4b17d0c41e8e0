package comm_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestMemberThatClosesEarlyLeavesNobodyWaiting(t *testing.T) {
	desert := func(closes func(rank int) bool, handlers bool) body {
		return func(t testing.TB, ctx context.Context, world *comm.Team) {
			reversed, doomed := firstRanks(t, ctx, world, world.Size()), dupOf(t, ctx, world)
			if handlers {
				require.NoError(t, world.Handle(0, func(context.Context, int, []byte) error { return nil }))
			}
			earlier := []int{world.Rank()}
			require.NoError(t, comm.Bcast(ctx, world, earlier, 1))
			require.Equal(t, 1, earlier[0])
			if closes(world.Rank()) {
				return
			}
			for _, err := range []error{comm.Bcast(ctx, world, earlier, 1), comm.Barrier(ctx, reversed), doomed.Destroy(ctx)} {
				require.ErrorIs(t, err, comm.ErrTeamBroken)
				require.ErrorContains(t, err, "has called Close")
			}
		}
	}
	for _, handlers := range []bool{false, true} {
		t.Run(fmt.Sprint("handlers=", handlers), func(t *testing.T) {
			everywhere(t, 4, desert(func(rank int) bool { return rank == 1 }, handlers))
			t.Run("most ranks", func(t *testing.T) {
				runLocal(t, "loopback", 23, desert(func(rank int) bool { return rank%11 != 7 }, handlers))
			})
		})
	}
}

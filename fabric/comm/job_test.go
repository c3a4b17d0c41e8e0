package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestRanksFormARing(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.Equal(t, 3, world.Size())
		require.Same(t, world, world.Job().World())
		next, previous := (world.Rank()+1)%3, (world.Rank()+2)%3
		got := []int{-1}
		_, err := comm.Sendrecv(ctx, world, []int{world.Rank()}, next, 0, got, previous, 0)
		require.NoError(t, err)
		require.Equal(t, previous, got[0])
	})
}

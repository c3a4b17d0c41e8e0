package collective_test

// What the public API cannot bring about. The rest is tested in package comm.

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	_ "github.com/weft-hpc/weft/internal/proctest" // for its checks of the calling rules
)

// Rank 1's Dup fails when rank 0 already has the team.
func TestTeamThatAMemberLacksIsBroken(t *testing.T) {
	require.NoError(t, comm.Local(t.Context(), 2, func(ctx context.Context, world *comm.Team) error {
		child, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		if world.Rank() == 1 {
			_, err := comm.Recv[byte](ctx, world, nil, 0, 0)
			collective.UndoDup((*core.Team)(world), (*core.Team)(child))
			return err
		}
		if err := comm.Send[byte](ctx, world, nil, 1, 0); err != nil {
			return err
		}
		assert.ErrorIs(t, comm.Barrier(ctx, child), comm.ErrTeamBroken)
		assert.ErrorIs(t, child.Destroy(ctx), comm.ErrTeamBroken)
		return nil
	}))
}

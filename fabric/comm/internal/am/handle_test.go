package am_test

// What the public API cannot bring about. The rest is tested in package comm.

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fabric/comm/internal/am"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	_ "github.com/weft-hpc/weft/internal/proctest" // for its checks of the calling rules
)

func mustNotRun(context.Context, int, []byte) error { return errors.New("the handler ran") }

func TestPostLargerThanTheHostIsRefused(t *testing.T) {
	err := comm.Local(t.Context(), 2, func(ctx context.Context, world *comm.Team) error {
		team := (*core.Team)(world)
		if err := errors.Join(world.Handle(0, mustNotRun), comm.Barrier(ctx, world)); err != nil {
			return err
		}
		if world.Rank() == 1 {
			return am.AwaitHandled(ctx, team, 1)
		}
		am.ForgePost(team, 1, 1<<60)
		team.Worker().Lock()
		defer team.Worker().Unlock()
		team.Worker().SendAndFree(core.ControlEnvelope(1, core.ChannelPayload), nil, 0)
		return nil
	})
	require.ErrorIs(t, err, comm.ErrExhausted)
}

// A rank leaves between a post's control message and its payload, with a later post sent.
func TestNoPostRunsAfterALostOne(t *testing.T) {
	require.NoError(t, comm.Local(t.Context(), 2, func(ctx context.Context, world *comm.Team) error {
		if err := errors.Join(world.Handle(0, mustNotRun), comm.Barrier(ctx, world)); err != nil {
			return err
		}
		if world.Rank() == 1 {
			if _, err := comm.Recv[byte](ctx, world, nil, 0, 0); err != nil {
				return err
			}
			return am.AwaitHandled(ctx, (*core.Team)(world), 2)
		}
		am.ForgePost((*core.Team)(world), 1, core.MaxInline+1)
		err := errors.Join(world.Post(ctx, 1, 0, nil), comm.Send[byte](ctx, world, nil, 1, 0, comm.Sync))
		ended, end := context.WithCancel(ctx)
		end()
		_ = world.Job().Close(ended) // to rank 1, it has died
		return err
	}))
}

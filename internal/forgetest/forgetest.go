// Package forgetest tests what a back end does with a message whose sender is false,
// where its library carries the sender's rank as data. It is for tests alone.
package forgetest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// SendAs is a Fabric's Send, with another source in the message.
type SendAs func(f fabric.Fabric, op *fabric.Op, source int) (done bool)

// Messages with forgedTag state noRank as their source.
const (
	forgedTag = 7
	noRank    = 1000
)

type forger struct {
	fabric.Fabric
	sendAs SendAs
}

func (f forger) Send(op *fabric.Op) bool {
	if op.Context != 0 && op.Tag == forgedTag {
		return f.sendAs(f.Fabric, op, noRank)
	}
	return f.Fabric.Send(op)
}

// FalseSource has rank 0 of two processes send messages that name no rank of the job.
// A receive must fail, a probe must drop and log them, and the job must go on.
func FalseSource(t *testing.T, open fabric.Opener, sendAs SendAs) {
	if !proctest.IsRank() {
		result := proctest.Try(t, 2, proctest.Options{})
		require.Zero(t, result.Status, "%v", result)
		require.Regexp(t, `dropped a message.*protocol error.*rank 1000`, result.Stderr)
		return
	}
	ctx := t.Context()
	job, err := comm.Init(ctx, comm.WithOpener(func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f, err := open(ctx, cfg)
		return forger{f, sendAs}, err
	}))
	require.NoError(t, err)
	world := job.World()
	for _, size := range []int{8, 1 << 20} {
		// The first of these also connects the two.
		require.NoError(t, comm.Barrier(ctx, world))
		if world.Rank() == 0 {
			forge(t, world, size)
		} else {
			refuse(t, world, size)
		}
	}
	require.NoError(t, job.Close(ctx))
}

// forge sends three false messages, the last two each followed by a true one.
func forge(t *testing.T, world *comm.Team, size int) {
	for _, tag := range []int{forgedTag, forgedTag, 0, forgedTag, 0} {
		require.NoError(t, comm.Send(t.Context(), world, make([]byte, size), 1, tag))
	}
}

func refuse(t *testing.T, world *comm.Team, size int) {
	ctx, buf := t.Context(), make([]byte, size)
	_, err := comm.Recv(ctx, world, buf, comm.AnySource, comm.AnyTag)
	require.ErrorContains(t, err, "protocol error")

	next := comm.Status{Bytes: size}
	status, err := comm.Probe(ctx, world, comm.AnySource, comm.AnyTag)
	require.NoError(t, err)
	require.Equal(t, next, status)
	for range 2 {
		_, status, err = comm.RecvNew[byte](ctx, world, comm.AnySource, comm.AnyTag)
		require.NoError(t, err)
		require.Equal(t, next, status)
	}
}

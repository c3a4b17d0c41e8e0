//go:build ugni && linux && cgo

package ugni_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const (
	bufferSize = 1 << 20
	rounds     = 50
)

// A transfer is one round of a test, between two ranks.
type transfer func(ctx context.Context) error

// joinPair runs the test as two ranks that use the device. It returns nil except in a rank.
func joinPair(t *testing.T, env ...string) *comm.Team {
	if !proctest.IsRank() {
		proctest.Run(t, 2, append(env, "WEFT_SHM=0", "WEFTTEST_UGNI_FAULTS=0")...)
		return nil
	}
	return join(t)
}

// repeat returns what the rank's counters are after many rounds.
func repeat(t *testing.T, world *comm.Team, round transfer) fabric.Registrations {
	for range rounds {
		require.NoError(t, round(t.Context()))
	}
	return world.Job().Stats().Registrations
}

func exchange(world *comm.Team, out, in []byte) transfer {
	return func(ctx context.Context) error {
		_, err := comm.Sendrecv(ctx, world, out, 1-world.Rank(), 0, in, 1-world.Rank(), 0)
		return err
	}
}

func TestReusedBuffersAreRegisteredOnce(t *testing.T) {
	if world := joinPair(t); world != nil {
		got := repeat(t, world, exchange(world, make([]byte, bufferSize), make([]byte, bufferSize)))
		require.Equal(t, [2]int64{2, 2*rounds - 2}, [2]int64{got.Made, got.Reused})
	}
}

func TestTheCacheCanBeTurnedOff(t *testing.T) {
	if world := joinPair(t, "WEFT_REG_CACHE=0"); world != nil {
		got := repeat(t, world, exchange(world, make([]byte, bufferSize), make([]byte, bufferSize)))
		require.Equal(t, fabric.Registrations{Made: 2 * rounds}, got)
	}
}

func TestPersistentRequestsAreRegisteredOnce(t *testing.T) {
	world := joinPair(t)
	if world == nil {
		return
	}
	peer := 1 - world.Rank()
	send, recv := comm.SendInit(world, make([]byte, bufferSize), peer, 0), comm.RecvInit(world, make([]byte, bufferSize), peer, 0)
	got := repeat(t, world, func(ctx context.Context) error {
		return errors.Join(comm.StartAll(send, recv), comm.FinishAll(ctx, send, recv))
	})
	require.Equal(t, [2]int64{2, 2*rounds - 2}, [2]int64{got.Made, got.Reused})
}

func TestAWindowNeedsNoSecondRegistration(t *testing.T) {
	world := joinPair(t)
	if world == nil {
		return
	}
	w, err := comm.NewWindow[byte](t.Context(), world, 2*bufferSize)
	require.NoError(t, err)
	out, in := w.Local()[8:bufferSize], w.Local()[bufferSize:]
	out[0] = byte(1 + world.Rank())
	send := exchange(world, out, in)
	got := repeat(t, world, func(ctx context.Context) error {
		return errors.Join(send(ctx), w.Put(ctx, out[:bufferSize/2], 1-world.Rank(), bufferSize), w.Fence(ctx))
	})
	require.Equal(t, fabric.Registrations{Reused: 3 * rounds}, got)
	require.EqualValues(t, 2-world.Rank(), in[0])
	require.NoError(t, w.Free(t.Context()))
}

// An allreduce in place receives into the team's scratch.
func TestATeamsScratchIsRegisteredOnce(t *testing.T) {
	world := joinPair(t)
	if world == nil {
		return
	}
	vector := make([]int64, bufferSize/4)
	allreduce := func(ctx context.Context) error { return comm.Allreduce(ctx, world, vector, vector, comm.Sum) }
	require.NoError(t, allreduce(t.Context()))
	first := world.Job().Stats().Registrations
	got := repeat(t, world, allreduce)
	require.Equal(t, first.Made, got.Made)
	require.GreaterOrEqual(t, got.Reused, int64(rounds))
}

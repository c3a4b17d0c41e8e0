package comm_test

// A rank whose Close waits for nobody has died, as far as the others can tell. That is how a test
// under Local kills one.

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

func leaveEarly(t testing.TB, ctx context.Context, world *comm.Team) {
	t.Helper()
	require.ErrorIs(t, world.Job().Close(endedContext(ctx)), context.Canceled)
}

func TestLeavingInACollectiveIsADeath(t *testing.T) {
	inProcess(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		requireWorking(t, ctx, world)
		meet(t, ctx, world) // so that no rank is still in a collective
		if world.Rank() == 0 {
			comm.Ibcast(world, []int{0}, 1)
			leaveEarly(t, ctx, world)
			return
		}
		requireDeathOf(t, 0, errorOf(comm.Probe(ctx, world, 0, 0)))
		requireDeathOf(t, 0, comm.Barrier(ctx, world))
		shrunk(t, ctx, world)
	})
}

func TestLeavingWithALockIsADeath(t *testing.T) {
	everyRoute(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int](t, ctx, world, 1)
		if world.Rank() == 1 {
			require.NoError(t, w.Lock(ctx, 0))
			cue(t, ctx, world, 0)
			awaitCue(t, ctx, world, 0)
			leaveEarly(t, ctx, world)
			return
		}
		awaitCue(t, ctx, world, 1)
		locked := startWaiting(ctx, func(ctx context.Context) error { return w.Lock(ctx, 0) })
		cue(t, ctx, world, 1)
		requireDeathOf(t, 1, <-locked)
	})
}

// A lossyFabric drops its nth send from the time that n is set.
type lossyFabric struct {
	fabric.Fabric
	n *atomic.Int64
}

func (f lossyFabric) Send(op *fabric.Op) bool {
	return f.n.Add(-1) == 0 || f.Fabric.Send(op)
}

// Rank 1 never hears that Shrink is over, and leaves when rank 0 has begun to agree on the new team.
func TestLeavingInShrinkIsADeath(t *testing.T) {
	const lastOfShrink = 2 // it is two agreements, and of each the root sends only the decision
	var dropped atomic.Int64
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		requireAgreement(t, ctx, world, true, true)
		requireWorking(t, ctx, world)
		if world.Rank() == 1 {
			awaitCue(t, ctx, world, 0)
			shrinking := startWaiting(ctx, func(ctx context.Context) error { return errorOf(world.Shrink(ctx)) })
			awaitCue(t, ctx, world, 0)
			leaveEarly(t, ctx, world)
			require.ErrorIs(t, <-shrinking, comm.ErrClosed)
			return
		}
		cue(t, ctx, world, 1)
		dropped.Store(lastOfShrink)
		next := shrunk(t, ctx, world)
		var agreed bool
		agreeing := startWaiting(ctx, func(ctx context.Context) (err error) {
			agreed, err = next.Agree(ctx, true)
			return err
		})
		cue(t, ctx, world, 1)
		require.NoError(t, <-agreeing)
		require.False(t, agreed)
	}, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank == 0 {
			return lossyFabric{f, &dropped}
		}
		return f
	}))
}

// A hoardingFabric keeps copies of its sends, from the time that it is told to until it flushes.
type hoardingFabric struct {
	fabric.Fabric
	hoards *atomic.Bool
	kept   []*fabric.Op
}

func (f *hoardingFabric) Send(op *fabric.Op) bool {
	if !f.hoards.Load() {
		return f.Fabric.Send(op)
	}
	f.kept = append(f.kept, &fabric.Op{Envelope: op.Envelope, Buf: slices.Clone(op.Buf), Done: func(*fabric.Op) {}})
	return true
}

func (f *hoardingFabric) Flush(op *fabric.Op) bool {
	f.hoards.Store(false)
	for _, send := range f.kept {
		f.Fabric.Send(send)
	}
	f.kept = nil
	return f.Fabric.Flush(op)
}

// Rank 0 gives up its Close for rank 1's Agree, when rank 1 is already in the last step of its own.
func TestLeavingEarlyWhileAnotherRankAlmostHasClosed(t *testing.T) {
	var hoards atomic.Bool
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		meet(t, ctx, world)
		if world.Rank() == 0 {
			require.ErrorIs(t, world.Job().Close(ctx), comm.ErrTeamBroken)
			return
		}
		hoards.Store(true)
		world.Revoke()
		require.Error(t, errorOf(world.Agree(interruptible(ctx), true)))
		requireDeathOf(t, 0, world.Job().Close(ctx))
	}, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank == 0 {
			return f
		}
		return &hoardingFabric{Fabric: f, hoards: &hoards}
	}))
}

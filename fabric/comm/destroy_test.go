package comm_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

func TestDestroyedTeamIsClosed(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		destroyed, released := dupOf(t, ctx, world), dupOf(t, ctx, world)
		children := []*comm.Team{dupOf(t, ctx, destroyed), dupOf(t, ctx, released)}
		unmatched := []*comm.Request{comm.Irecv[int](destroyed, nil, 0, 0), comm.Irecv[int](released, nil, comm.AnySource, 0)}
		require.NoError(t, destroyed.Destroy(ctx))
		require.NoError(t, released.Release())
		for i, team := range []*comm.Team{destroyed, released} {
			successor := dupOf(t, ctx, children[i])
			require.ErrorIs(t, comm.WaitAll(ctx, unmatched[i]), comm.ErrClosed)
			for call, err := range everyTeamCall(ctx, team) {
				require.ErrorIs(t, err, comm.ErrClosed, "call %d", call)
			}
			require.NotEqual(t, team.String(), successor.String())
			requireWorking(t, ctx, successor)
		}
	})
}

func TestRefusedDestroyBreaksNothing(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		if world.Rank() == 0 {
			require.ErrorIs(t, team.Destroy(spentContext(ctx)), context.Canceled)
		}
		w, err := comm.NewWindow[int](ctx, team, 1)
		require.NoError(t, err)
		if world.Rank() == 0 {
			for _, err := range []error{world.Destroy(ctx), world.Release(), team.Destroy(ctx), team.Release()} {
				require.ErrorIs(t, err, comm.ErrInvalid)
			}
		}
		requireWorking(t, ctx, world)
		requireWorking(t, ctx, team)
		require.NoError(t, w.Free(ctx))
		require.NoError(t, team.Destroy(ctx))
	})
}

func TestDestroyFreesBlockedSenders(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, long := dupOf(t, ctx, world), make([]byte, 1<<20)
		if world.Rank() == 0 {
			require.NoError(t, errorOf(comm.Mprobe(ctx, team, 1, 0)))
		} else {
			require.NoError(t, comm.Send(ctx, team, long, 0, 0, comm.Sync)) // claimed and never received
			require.NoError(t, comm.Send(ctx, team, long, 0, 1))
			require.NoError(t, comm.Send[byte](ctx, team, nil, 0, 2, comm.Sync))
			for range 4 { // more than may be unhandled
				require.NoError(t, team.Post(ctx, 0, 7, long))
			}
		}
		require.NoError(t, team.Destroy(ctx))
	})
}

func TestDestroyLetsEarlierWorkFinish(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, next := dupOf(t, ctx, world), (world.Rank()+1)%3
		handled := 0
		require.NoError(t, team.Handle(0, func(ctx context.Context, _ int, hops []byte) error {
			if handled++; len(hops) == 0 {
				return nil
			}
			return team.Post(ctx, next, 0, hops[1:])
		}))
		require.NoError(t, team.Post(ctx, next, 0, make([]byte, 19)))
		sum := []int{1}
		earlier := comm.Iallreduce(team, sum, sum, comm.Sum)
		require.NoError(t, team.Destroy(ctx))
		require.Equal(t, 20, handled)
		require.NoError(t, comm.WaitAll(ctx, earlier))
		require.Equal(t, 3, sum[0])
	})
}

func TestInterruptedDestroyGoesOn(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		if world.Rank() != 0 {
			requireWorking(t, ctx, world)
			require.NoError(t, team.Destroy(ctx))
			return
		}
		err := team.Destroy(endsOnceWaitedFor(ctx))
		require.ErrorIs(t, err, context.Canceled)
		var inFlight *comm.InFlightError
		require.ErrorAs(t, err, &inFlight)
		require.ErrorIs(t, team.Destroy(ctx), comm.ErrClosed)
		requireWorking(t, ctx, world)
		require.NoError(t, comm.WaitAll(ctx, inFlight.Request))
	})
}

// An onceLiveContext ends as soon as a call has found that it has not.
type onceLiveContext struct {
	context.Context
	cancel context.CancelFunc
}

func (c onceLiveContext) Err() error {
	defer c.cancel()
	return c.Context.Err()
}

// A handler that posts to itself keeps the team from ending, although no wait of Destroy's is long.
func TestDestroyAmidEndlessPostsHeedsItsContext(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		var stop atomic.Bool
		postAgain := func(ctx context.Context, _ int, _ []byte) error {
			if stop.Load() {
				return nil
			}
			return team.Post(ctx, team.Rank(), 1, nil)
		}
		require.NoError(t, team.Handle(1, postAgain))
		require.NoError(t, postAgain(ctx, 0, nil))

		ending, cancel := context.WithCancel(ctx)
		err := team.Destroy(onceLiveContext{ending, cancel})
		stop.Store(true)
		require.ErrorIs(t, err, context.Canceled)
		var inFlight *comm.InFlightError
		require.ErrorAs(t, err, &inFlight)
		require.NoError(t, comm.WaitAll(ctx, inFlight.Request))
	})
}

func TestReleaseWaitsForNobody(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		quiet, busy := dupOf(t, ctx, world), dupOf(t, ctx, world)
		if world.Rank() == 0 {
			require.NoError(t, quiet.Release())
			pending := comm.Ibarrier(busy)
			require.NoError(t, busy.Release())
			require.ErrorIs(t, comm.WaitAll(ctx, pending), comm.ErrClosed)
		}
		requireWorking(t, ctx, world)
		if world.Rank() == 1 {
			require.NoError(t, quiet.Release())
			require.ErrorIs(t, comm.Barrier(ctx, busy), comm.ErrTeamBroken)
		}
	})
}

// A slowDiscarder completes the first receive that discards a message only once its caller
// has tried to cancel it, as UCX may when that has just matched.
type slowDiscarder struct {
	fabric.Fabric
	held, due *fabric.Op
	used      bool
}

func (f *slowDiscarder) Recv(op *fabric.Op) bool {
	done := f.Fabric.Recv(op)
	if done && !f.used && op.Buf == nil && op.Size > 0 {
		f.held, f.used = op, true
		return false
	}
	return done
}

func (f *slowDiscarder) Cancel(op *fabric.Op) bool {
	if op != f.held {
		return f.Fabric.Cancel(op)
	}
	f.held, f.due = nil, op
	return false
}

func (f *slowDiscarder) Arm() bool { return f.due == nil && f.Fabric.Arm() }

func (f *slowDiscarder) Progress() bool {
	op := f.due
	if op == nil {
		return f.Fabric.Progress()
	}
	f.due = nil
	op.Done(op)
	return true
}

func TestAMismatchedDestroyCountsWhatItWasDiscarding(t *testing.T) {
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		if team.Rank() == 0 {
			require.NoError(t, errorOf(comm.Probe(ctx, team, 1, 0)))
			require.ErrorIs(t, team.Destroy(ctx), comm.ErrMismatch)
		} else {
			require.NoError(t, comm.Send(ctx, team, []int{1}, 0, 0))
			require.ErrorIs(t, comm.Barrier(ctx, team), comm.ErrMismatch)
		}
		require.NoError(t, team.Destroy(ctx))
	}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return &slowDiscarder{Fabric: f} }))
}

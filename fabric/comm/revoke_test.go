package comm_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

func requireRevoked(t testing.TB, errs ...error) {
	t.Helper()
	for i, err := range errs {
		require.ErrorIs(t, err, comm.ErrRevoked, "call %d", i)
		require.ErrorIs(t, err, comm.ErrTeamBroken)
	}
}

// Rank 0 revokes. Ranks 3 and 4 are not its neighbours, and send to it and to each other.
func TestRevokeEndsWhatIsPending(t *testing.T) {
	everywhere(t, 7, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, other := dupOf(t, ctx, world), dupOf(t, ctx, world)
		window, rank := windowOf[int](t, ctx, team, 1), team.Rank()
		untouched := comm.Irecv(other, []int{0}, comm.AnySource, 0)
		if rank == 0 {
			require.NoError(t, window.Lock(ctx, 1))
			require.NoError(t, errorOf(comm.Mprobe(ctx, team, 3, 1)))
			cue(t, ctx, world, 2)
			require.NoError(t, comm.Barrier(ctx, world))
			team.Revoke()
		} else {
			persistent := comm.RecvInit(team, []int{0}, 0, 7)
			require.NoError(t, persistent.Start())
			pending := []*comm.Request{
				comm.Irecv(team, []int{0}, comm.AnySource, 7), comm.Irecv(team, []int{0}, 0, comm.AnyTag),
				comm.Isend(team, make([]byte, largeSize), 0, 1, comm.Sync), comm.Isend(team, []int{0}, 0, 2, comm.Sync),
				comm.Isend(team, []int{0}, rank%6+1, 3, comm.Sync), comm.Isend(team, []int{0}, rank, 3, comm.Sync),
				comm.Ibcast(team, make([]byte, 16*largeSize), 3), comm.Ibarrier(team), comm.Ibarrier(team),
			}
			if rank == 2 {
				awaitCue(t, ctx, world, 0)
				locked := startWaiting(ctx, func(ctx context.Context) error { return window.Lock(ctx, 1) })
				defer func() { requireRevoked(t, <-locked) }()
			}
			waits := waitInEveryWay(ctx, team, 0)
			require.NoError(t, comm.Barrier(ctx, world))
			requireRevoked(t, waits()...)
			requireRevoked(t, errorOf(persistent.Wait(ctx)), errorOf(pending[len(pending)-1].Wait(ctx)))
			for _, r := range pending[:6] {
				requireRevoked(t, errorOf(r.Wait(ctx)))
			}
			if err := errorOf(pending[6].Wait(ctx)); err != nil || rank == 3 { // the root's children may have finished
				requireRevoked(t, err)
			}
		}
		require.EqualError(t, comm.Barrier(ctx, team), "barrier on "+team.String()+": team revoked by rank 0")
		require.Len(t, window.Local(), 1)
		requireRevoked(t, window.Free(ctx))
		require.NoError(t, team.Destroy(ctx))

		require.NoError(t, comm.Send(ctx, other, []int{1}, (rank+1)%7, 0))
		require.NoError(t, comm.WaitAll(ctx, untouched))
		requireWorking(t, ctx, other)
	})
}

// Rank 0 revokes in place of joining the others, whose parts for it are too long to be sent eagerly.
func TestRevokeEndsPendingExchanges(t *testing.T) {
	t.Setenv("WEFT_CHECK", "0")
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		dense, sparse := dupOf(t, ctx, world), dupOf(t, ctx, world)
		if world.Rank() == 0 {
			require.NoError(t, comm.Barrier(ctx, world))
			dense.Revoke()
			sparse.Revoke()
			return
		}
		dst, src := make([]byte, 2*largeSize), make([]byte, 2*largeSize)
		parts := []*comm.Layout{comm.Strided(largeSize/64, 64, 128), nil, nil}
		recv := comm.Irecv(sparse, []int{0}, 0, 0)
		results := []<-chan error{
			startWaiting(ctx, func(ctx context.Context) error { return comm.Alltoallw(ctx, dense, dst, src, parts, parts) }),
			startWaiting(ctx, func(ctx context.Context) error { return errorOf(comm.Exchange(ctx, sparse, map[int][]byte{0: src})) }),
			startWaiting(ctx, func(ctx context.Context) error { return errorOf(comm.WaitSome(ctx, recv)) }),
		}
		require.NoError(t, comm.Barrier(ctx, world))
		for _, result := range results {
			requireRevoked(t, <-result)
		}
		clear(dst) // a race, if the library still has them
		clear(src)
	})
}

func TestRevokeEndsEveryLaterCall(t *testing.T) {
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		other := dupOf(t, ctx, world)
		all := allCalls()
		p := pair{ctx: ctx, team: world, window: windowOf[int64](t, ctx, world, 1), peer: 1 - world.Rank(), length: 1}
		require.NoError(t, comm.Barrier(ctx, other))
		if world.Rank() == 1 {
			world.Revoke()
			world.Revoke()
		}
		requireRevoked(t, errorOf(comm.Probe(ctx, world, p.peer, 0)))
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if err := all[name](p); slices.Contains([]string{"Agree", "Shrink", "questions", "Local"}, name) {
				require.NoError(t, err, name)
			} else {
				require.ErrorIs(t, err, comm.ErrRevoked, name)
			}
		}
		requireWorking(t, ctx, other)
	})
}

func TestEveryCallRacesWithRevoke(t *testing.T) {
	for seed := range fullOr(16, 4) {
		t.Run("", func(t *testing.T) {
			everyRoute(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
				c, all := newContest(t, seed), allCalls()
				delete(all, "Agree") // which the ranks might call a different number of times
				delete(all, "Shrink")
				teams := []*comm.Team{dupOf(t, ctx, world)}
				window := windowOf[int64](t, ctx, teams[0], len(all)*c.length)
				c.start(ctx, world, all, func(name string, p *pair) {
					p.team, p.window = teams[0], window
					if collectiveCalls[name] != nil {
						p.team = dupOf(t, ctx, world)
						teams = append(teams, p.team)
					}
				}, comm.ErrTeamBroken)
				require.NoError(t, comm.Barrier(ctx, world))
				c.awaitSome(len(all))
				for i, team := range teams {
					if i%2 == world.Rank() {
						team.Revoke()
					}
				}
				c.finish()
			})
		})
	}
}

// Of the revoker's neighbours only rank 1 lives, and of that one's only the revoker, which then dies.
func TestRevocationGoesRoundTheDead(t *testing.T) {
	victims := []int{0, 2, 3, 4, 5, 7, 8, 9, 10}
	withDeaths(t, 11, victims, func(t testing.TB, ctx context.Context, world *comm.Team) {
		switch rank := world.Rank(); rank {
		case 0:
			awaitCue(t, ctx, world, 1) // so that the two are connected
			for len(world.Failed()) < len(victims)-1 {
				_, _ = comm.Probe(ctx, world, comm.AnySource, 0)
				world.Acknowledge()
			}
			world.Revoke()
			_, _ = world.Agree(interruptible(ctx), true) // which gives the news a moment to leave
			killThisRank()
		case 1, 6:
			if rank == 1 {
				cue(t, ctx, world, 0)
			}
			err := errorOf(comm.Probe(ctx, world, 7-rank, 0))
			requireRevoked(t, err)
			require.ErrorIs(t, err, comm.ErrPeerFailed, "the death that the revoker knew of")
		default:
			killThisRank()
		}
	})
}

func TestRecoveryCallsOnNoTeam(t *testing.T) {
	runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		destroyed := dupOf(t, ctx, world)
		require.NoError(t, destroyed.Destroy(ctx))
		for team, want := range map[*comm.Team]error{nil: comm.ErrInvalid, {}: comm.ErrInvalid, destroyed: comm.ErrClosed} {
			team.Revoke()
			require.Empty(t, team.Failed())
			require.Empty(t, team.Acknowledge())
			require.ErrorIs(t, errorOf(team.Agree(ctx, true)), want)
			require.ErrorIs(t, errorOf(team.Shrink(ctx)), want)
		}
		require.ErrorIs(t, errorOf(world.Shrink(ctx, nil)), comm.ErrInvalid)
		require.ErrorIs(t, errorOf(world.Agree(endedContext(ctx), true)), context.Canceled)
		requireWorking(t, ctx, shrunk(t, ctx, world))
	})
}

// After a death, each rank closes as soon as it has its error. None may find another gone before it
// has heard of the revocation.
func TestCloseDoesNotOutrunARevocation(t *testing.T) {
	const size = 12
	awaitRevocation := func(t testing.TB, ctx context.Context, team *comm.Team) {
		if rank := team.Rank(); rank > 1 {
			requireRevoked(t, errorOf(comm.Recv(ctx, team, []int{0}, 2+(rank+1)%(size-2), 0)))
			return
		}
		requireDeathOf(t, 1, errorOf(comm.Probe(ctx, team, 1, 0)))
		team.Revoke()
	}
	t.Run("with few connections", func(t *testing.T) {
		inProcess(t, size, func(t testing.TB, ctx context.Context, world *comm.Team) {
			if world.Rank() == 1 {
				leaveEarly(t, ctx, world)
				return
			}
			awaitRevocation(t, ctx, world)
		})
	})
	t.Run("after Destroy", func(t *testing.T) {
		inProcess(t, size, func(t testing.TB, ctx context.Context, world *comm.Team) {
			team := dupOf(t, ctx, world)
			meet(t, ctx, world) // so that every rank has the team
			if world.Rank() == 1 {
				leaveEarly(t, ctx, world)
				return
			}
			awaitRevocation(t, ctx, team)
			require.NoError(t, team.Destroy(ctx))
		})
	})
}

// Most members hear of the death from another, on a different team, and have yet to confirm it.
func TestRevocationNamesADeathThatIsOnlyReported(t *testing.T) {
	const size, victim = 12, 5
	inProcess(t, size, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var teams []*comm.Team // each for one rank to revoke
		for range size {
			teams = append(teams, dupOf(t, ctx, world))
		}
		meet(t, ctx, world)
		if world.Rank() == victim {
			computeFor(moment)
			leaveEarly(t, ctx, world)
			return
		}
		requireDeathOf(t, victim, comm.Barrier(ctx, world))
		own := teams[world.Rank()]
		own.Revoke()
		requireDeathOf(t, victim, comm.Barrier(ctx, own))
		shrunk(t, ctx, world)
	})
}

func TestRevokeEndsADestroyThatWaits(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		if team.Rank() == 1 {
			requireRevoked(t, errorOf(comm.Recv(ctx, team, []int{0}, 0, 0)))
			require.NoError(t, team.Destroy(ctx))
			return
		}
		var inFlight *comm.InFlightError
		require.ErrorAs(t, team.Destroy(interruptible(ctx)), &inFlight)
		team.Revoke()
		require.NoError(t, comm.WaitAll(ctx, inFlight.Request))
	})
}

// A slowReporter fails a send at once, as a fabric may, and reports the failure in a later poll.
type slowReporter struct {
	fabric.Fabric
	report func(*fabric.PeerError)
	death  *fabric.PeerError
}

const fatalTag = 4321

func (f *slowReporter) Send(op *fabric.Op) bool {
	if op.Tag != fatalTag {
		return f.Fabric.Send(op)
	}
	f.death = &fabric.PeerError{Rank: op.Peer}
	op.Err = f.death
	return true
}

func (f *slowReporter) Progress() bool {
	death := f.death
	if death == nil {
		return f.Fabric.Progress()
	}
	f.death = nil
	f.report(death)
	return true
}

func TestRevocationNamesTheDeathThatHasJustFailedASend(t *testing.T) {
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 0 {
			requireDeathOf(t, 1, comm.Send(ctx, world, []int{0}, 1, fatalTag))
			world.Revoke()
			requireDeathOf(t, 1, comm.Barrier(ctx, world))
			leaveEarly(t, ctx, world)
		}
	}, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		return &slowReporter{Fabric: f, report: cfg.Failed}
	}))
}

package comm_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

func shrunk(t testing.TB, ctx context.Context, team *comm.Team, opts ...comm.TeamOption) *comm.Team {
	t.Helper()
	next, err := team.Shrink(ctx, opts...)
	require.NoError(t, err)
	return next
}

func requireAgreement(t testing.TB, ctx context.Context, team *comm.Team, vote, want bool) {
	t.Helper()
	got, err := team.Agree(ctx, vote)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// meet is a barrier that a member may die straight after. That would break a real one for a member
// that was still in it, whereas it only leaves the answer of Agree open.
func meet(t testing.TB, ctx context.Context, team *comm.Team) {
	t.Helper()
	require.NoError(t, errorOf(team.Agree(ctx, true)))
}

// recovering runs a job of processes in which the victims call killThisRank. The others must
// pass, and close the job in good order.
func recovering(t *testing.T, n int, victims []int, b body) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			r := proctest.Try(t, n, proctest.Options{KeepGoing: true})
			require.Equal(t, n-len(victims), strings.Count(r.Stdout, "] PASS\n"), r)
			require.NotContains(t, r.Stderr, "WARN")
			return
		}
		job := joinJob(t, fabric)
		b(t, t.Context(), job.World())
		require.NoError(t, job.Close(t.Context()))
	})
}

func TestAcknowledgeLetsAnySourceWaitAgain(t *testing.T) {
	recovering(t, 4, []int{1, 3}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		reversed, err := world.Split(ctx, 0, -world.Rank())
		require.NoError(t, err)
		require.Empty(t, reversed.Failed())
		require.NoError(t, comm.Barrier(ctx, world))
		if world.Rank() != 0 {
			awaitCue(t, ctx, world, 0)
			if world.Rank() != 2 {
				killThisRank()
			}
			require.NoError(t, comm.Send(ctx, reversed, []int{7}, 3, 0))
			shrunk(t, ctx, world)
			return
		}
		got := []int{0}
		for _, death := range []struct {
			rank   int
			failed []int
		}{{1, []int{2}}, {3, []int{0, 2}}} {
			r := comm.Irecv(reversed, got, comm.AnySource, 0)
			requirePending(t, r)
			cue(t, ctx, world, death.rank)
			requireDeathOf(t, death.rank, comm.WaitAll(ctx, r))
			requireDeathOf(t, death.rank, thirdResult(comm.Iprobe(reversed, comm.AnySource, 0)))
			require.Equal(t, death.failed, reversed.Failed())
			require.Equal(t, death.failed, reversed.Acknowledge())
			require.NoError(t, thirdResult(comm.Iprobe(reversed, comm.AnySource, 0)))
			requireDeathOf(t, 1, thirdResult(comm.Iprobe(world, comm.AnySource, 0)))
			requireDeathOf(t, death.rank, errorOf(comm.Recv(ctx, reversed, got, 3-death.rank, 0)))
		}
		cue(t, ctx, world, 2)
		require.NoError(t, errorOf(comm.Recv(ctx, reversed, got, comm.AnySource, 0)))
		require.Equal(t, 7, got[0])
		shrunk(t, ctx, world)
	})
}

// Most members hear of the death from another, and have yet to connect to the dead one.
func TestFailedListsTheDeathThatAnErrorNames(t *testing.T) {
	const victim = 5
	for name, wait := range map[string]func(ctx context.Context, world *comm.Team) error{
		"broken": comm.Barrier,
		"revoked": func(ctx context.Context, world *comm.Team) error {
			source := 0
			if world.Rank() == 0 {
				defer world.Revoke()
				source = victim
			}
			return errorOf(comm.Probe(ctx, world, source, 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inProcess(t, 12, func(t testing.TB, ctx context.Context, world *comm.Team) {
				meet(t, ctx, world)
				if world.Rank() == victim {
					computeFor(moment)
					leaveEarly(t, ctx, world)
					return
				}
				requireDeathOf(t, victim, wait(ctx, world))
				require.Equal(t, []int{victim}, world.Failed())
				shrunk(t, ctx, world)
			})
		})
	}
}

func TestAgreeOnSoundBrokenAndRevokedTeams(t *testing.T) {
	everywhere(t, 10, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, rank := dupOf(t, ctx, world), world.Rank()
		check := func() {
			for dissenter := -1; dissenter < team.Size(); dissenter++ {
				requireAgreement(t, ctx, team, rank != dissenter, dissenter < 0)
			}
			next := shrunk(t, ctx, team, comm.WithName("again"))
			require.Contains(t, next.String(), `"again"`)
			require.Equal(t, rank, next.Rank())
			requireWorking(t, ctx, next)
			require.NoError(t, next.Destroy(ctx))
		}
		check()
		for range rank % 3 { // so that the members have reached different collectives
			comm.Ibarrier(team)
		}
		check()
		if rank == 0 {
			require.Error(t, comm.Barrier(spentContext(ctx), team))
		}
		check()
		if rank == 9 {
			team.Revoke()
		}
		check()
		require.NoError(t, team.Destroy(ctx))
	})
}

func TestShrinkLeavesOutTheDead(t *testing.T) {
	victims := []int{0, 4, 8}
	recovering(t, 10, victims, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, window := dupOf(t, ctx, world), windowOf[int](t, ctx, world, world.Size())
		require.NoError(t, world.Handle(0, ignorePost))
		for rank := range world.Size() { // Close must count only the posts between survivors
			require.NoError(t, world.Post(ctx, rank, 0, nil))
			require.NoError(t, window.Put(ctx, []int{1}, rank, world.Rank()))
		}
		meet(t, ctx, team)
		if slices.Contains(victims, world.Rank()) {
			killThisRank()
		}
		var death *comm.PeerError
		require.ErrorAs(t, comm.Barrier(ctx, team), &death)
		require.Contains(t, victims, death.Rank)

		requireAgreement(t, ctx, team, true, false)
		next := shrunk(t, ctx, team)
		require.Equal(t, victims, team.Failed())
		require.Equal(t, victims, world.Failed())
		requireMembers(t, ctx, next, []int{1, 2, 3, 5, 6, 7, 9})
		require.Empty(t, next.Failed())
		for _, victim := range victims {
			requireDeathOf(t, victim, comm.Send(ctx, world, []int{0}, victim, 0))
			requireDeathOf(t, victim, errorOf(comm.Recv(ctx, world, []int{0}, victim, 0)))
		}
		require.NoError(t, team.Destroy(ctx))
		requireAgreement(t, ctx, next, true, true)
		require.NoError(t, windowOf[int](t, ctx, next, 1).Free(ctx))
		require.NoError(t, next.Destroy(ctx))
	})
}

// Its survivors' records and its view each take several control messages.
func TestShrinkOfALargeTeam(t *testing.T) {
	size := fullOr(2100, 120)
	runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank()%4 == 0 {
			require.Error(t, world.Job().Close(endedContext(ctx)))
			return
		}
		next := shrunk(t, ctx, world, comm.WithName(strings.Repeat("long ", 10)))
		require.Equal(t, size/4*3, next.Size())
		require.Equal(t, world.Rank()-world.Rank()/4-1, next.Rank())
		requireWorking(t, ctx, next)
		require.NoError(t, world.Job().Close(ctx))
	})
}

func TestTeamsWithADeadMemberGiveBackTheirIDs(t *testing.T) {
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		teams := []*comm.Team{dupOf(t, ctx, world), dupOf(t, ctx, world), dupOf(t, ctx, world)}
		meet(t, ctx, world)
		if world.Rank() == 1 {
			require.Error(t, world.Job().Close(endedContext(ctx)))
			return
		}
		next := shrunk(t, ctx, world)
		require.ErrorIs(t, errorOf(world.Shrink(ctx)), comm.ErrExhausted)
		for _, team := range teams {
			comm.Isend(team, []int{0}, 2-team.Rank(), 0)
			requireDeathOf(t, 1, team.Destroy(ctx))
		}
		for made := 0; made < len(teams); { // Destroy has not waited
			if team, err := next.Dup(ctx); !errors.Is(err, comm.ErrExhausted) {
				_, found, err := comm.Iprobe(team, comm.AnySource, comm.AnyTag)
				require.NoError(t, err)
				require.False(t, found)
				made++
			}
		}
	}, roomForTeams(4))
}

func TestInterruptedAgreementsGoOn(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var inFlight *comm.InFlightError
		if world.Rank() == 1 {
			err := errorOf(world.Agree(interruptible(ctx), false))
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorAs(t, err, &inFlight)
			require.ErrorAs(t, errorOf(world.Shrink(interruptible(ctx))), &inFlight)
		}
		require.NoError(t, comm.Barrier(ctx, world))
		if world.Rank() == 1 {
			require.NoError(t, comm.WaitAll(ctx, inFlight.Request))
		} else {
			requireAgreement(t, ctx, world, true, false)
			next := shrunk(t, ctx, world)
			requireRevoked(t, comm.Barrier(ctx, next))
			require.NoError(t, next.Destroy(ctx))
		}
		requireAgreement(t, ctx, world, true, true)
	})
}

func TestAgreeAgainstShrinkIsAMismatch(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 1 {
			require.ErrorIs(t, errorOf(world.Shrink(ctx)), comm.ErrMismatch)
		} else {
			require.ErrorIs(t, errorOf(world.Agree(ctx, true)), comm.ErrMismatch)
		}
		requireAgreement(t, ctx, world, true, true)
	})
}

func TestNobodyWaitsForAMemberThatLeavesInstead(t *testing.T) {
	for name, earlier := range map[string]int{"first": 0, "later": 2} {
		t.Run(name, func(t *testing.T) {
			inProcess(t, 10, func(t testing.TB, ctx context.Context, world *comm.Team) {
				team, destroyed := dupOf(t, ctx, world), dupOf(t, ctx, world)
				for range earlier {
					requireAgreement(t, ctx, team, true, true)
					requireAgreement(t, ctx, destroyed, true, true)
					requireAgreement(t, ctx, world, true, true)
				}
				if world.Rank() != 9 {
					require.ErrorIs(t, errorOf(destroyed.Shrink(ctx)), comm.ErrTeamBroken)
				}
				require.NoError(t, destroyed.Destroy(ctx))
				require.NoError(t, comm.Barrier(ctx, world))
				if world.Rank() == 9 {
					require.NoError(t, team.Release())
				} else {
					require.ErrorContains(t, errorOf(team.Agree(ctx, true)), "team broken: rank 9 of the job has destroyed it")
				}
				require.NoError(t, comm.Barrier(ctx, world))
				if world.Rank() != 9 {
					require.ErrorIs(t, errorOf(world.Shrink(ctx)), comm.ErrTeamBroken)
				}
				require.NoError(t, world.Job().Close(ctx))
			})
		})
	}
}

func TestCloseIsOrderlyAfterAnAgreementThatWasGivenUp(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		if world.Rank() == 1 {
			require.ErrorIs(t, errorOf(world.Agree(interruptible(ctx), true)), context.Canceled)
			require.ErrorIs(t, errorOf(team.Shrink(interruptible(ctx))), context.Canceled)
		}
		require.NoError(t, comm.Barrier(ctx, world))
	})
}

// Rank 3 has finished, and has called Close, by the time that the others meet with trouble.
func TestRecoveryGoesOnWithoutAMemberThatHasFinished(t *testing.T) {
	for name, survivors := range map[string]int{"revocation": 9, "death": 8} {
		t.Run(name, func(t *testing.T) {
			inProcess(t, 10, func(t testing.TB, ctx context.Context, world *comm.Team) {
				meet(t, ctx, world)
				if world.Rank() == 3 {
					require.Error(t, world.Job().Close(ctx))
					return
				}
				computeFor(moment)
				switch {
				case name == "revocation":
					world.Revoke()
				case world.Rank() == 5:
					leaveEarly(t, ctx, world)
					return
				default:
					requireDeathOf(t, 5, errorOf(comm.Probe(ctx, world, 5, 0)))
				}
				require.Equal(t, survivors, shrunk(t, ctx, world).Size())
				require.NoError(t, world.Job().Close(ctx))
			})
		})
	}
}

package comm_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// requireBroken checks what does and does not work on a broken team, and
// destroys it.
func requireBroken(t testing.TB, ctx context.Context, team *comm.Team) {
	t.Helper()
	require.ErrorIs(t, comm.Barrier(ctx, team), comm.ErrTeamBroken)
	require.ErrorIs(t, comm.WaitAll(ctx, comm.Ibarrier(team)), comm.ErrTeamBroken)
	require.ErrorIs(t, errorOf(team.Dup(ctx)), comm.ErrTeamBroken)
	rank, size, got := team.Rank(), team.Size(), []int{-1}
	_, err := comm.Sendrecv(ctx, team, []int{rank}, (rank+1)%size, 0, got, comm.AnySource, comm.AnyTag)
	require.NoError(t, err)
	require.Equal(t, (rank+size-1)%size, got[0])
	require.NoError(t, team.Destroy(ctx))
}

// outOfFlight waits until an interrupted call no longer has its buffers.
func outOfFlight(ctx context.Context, err error) {
	var inFlight *comm.InFlightError
	if errors.As(err, &inFlight) {
		_, _ = inFlight.Request.Wait(ctx)
	}
}

func TestInterruptedCollectiveBreaksTheTeam(t *testing.T) {
	everywhere(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, n := range []int{1, 1 << 17} {
			// Rank 3 gives up while rank 4 has yet to arrive.
			team, v := dupOf(t, ctx, world), make([]int, n)
			switch world.Rank() {
			case 3:
				err := comm.Allreduce(endsOnceWaitedFor(ctx), team, v, v, comm.Sum)
				require.ErrorIs(t, err, context.Canceled)
				outOfFlight(ctx, err)
				require.NoError(t, comm.Send[byte](ctx, world, nil, 4, 0))
			case 4:
				require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 3, 0)))
				require.ErrorIs(t, comm.Allreduce(ctx, team, v, v, comm.Sum), comm.ErrTeamBroken)
			default:
				pending, later := comm.Iallreduce(team, v, v, comm.Sum), comm.Ibarrier(team)
				require.ErrorIs(t, errorOf(later.Wait(ctx)), comm.ErrTeamBroken)
				require.ErrorIs(t, errorOf(pending.Wait(ctx)), comm.ErrTeamBroken)
			}
			clear(v) // a race, if the library still has it
			requireBroken(t, ctx, team)
			requireWorking(t, ctx, world)
		}
	})
}

// With no check in front, a large message is on its way when the break comes.
func TestBreakWithLargeMessagesInFlight(t *testing.T) {
	t.Setenv("WEFT_CHECK", "0")
	acrossProcesses(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := make([]byte, 4<<20)

		// The others never call, so the root's sends stay unmatched.
		team := dupOf(t, ctx, world)
		if world.Rank() == 0 {
			err := comm.Bcast(endsOnceWaitedFor(ctx), team, buf, 0)
			require.ErrorIs(t, err, context.Canceled)
			var inFlight *comm.InFlightError
			if errors.As(err, &inFlight) {
				require.ErrorIs(t, errorOf(inFlight.Request.Wait(ctx)), comm.ErrTeamBroken)
			}
		}
		requireWorking(t, ctx, world)
		requireBroken(t, ctx, team)

		// The root refuses, and so must free those who are sending to it.
		team = dupOf(t, ctx, world)
		if world.Rank() == 0 {
			time.Sleep(10 * time.Millisecond)
		}
		if err := comm.Gather(ctx, team, nil, buf, 0); err != nil || world.Rank() == 0 {
			requireRefusedOn(t, team, 0, comm.ErrInvalid, err)
		}
		requireBroken(t, ctx, team)
	})
}

func TestBreakSparesEarlierCollectives(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, v := dupOf(t, ctx, world), motifOf(world.Rank()).vector(0, 1<<16)
		if world.Rank() == 0 { // it hears of the break before it starts
			require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 1, 0)))
		}
		earlier := comm.Iallreduce(team, v, v, composeMaps)
		if world.Rank() == 1 {
			require.ErrorIs(t, comm.Barrier(endsOnceWaitedFor(ctx), team), context.Canceled)
			require.NoError(t, comm.Send[byte](ctx, world, nil, 0, 0))
		}
		require.ErrorIs(t, comm.Barrier(ctx, team), comm.ErrTeamBroken)
		require.NoError(t, comm.WaitAll(ctx, earlier))
		require.True(t, slices.Equal(serialReduction(4).vector(0, len(v)), v))
		requireBroken(t, ctx, team)
	})
}

func TestBreakReachesEveryMember(t *testing.T) {
	runLocal(t, "loopback", 45, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		child := dupOf(t, ctx, team)
		root := 0
		if team.Rank() == 20 {
			root = -1
		}
		requireRefusedOn(t, team, 20, comm.ErrInvalid, comm.Bcast(ctx, team, []int{0}, root))
		requireBroken(t, ctx, team)
		requireWorking(t, ctx, child)
	})
}

func TestInterruptionAtAnyMoment(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		v := make([]int, 3<<14)
		for round := range 24 {
			team, mine := dupOf(t, ctx, world), ctx
			if world.Rank() == round/2%3 {
				brief, cancel := context.WithTimeout(ctx, time.Duration(round)*150*time.Microsecond)
				defer cancel()
				mine = brief
			}
			var err error
			for err == nil {
				switch round % 6 {
				case 0:
					err = comm.Allreduce(mine, team, v, v, comm.Xor)
				case 1:
					err = comm.Alltoall(mine, team, v, v)
				case 2:
					err = comm.Bcast(mine, team, v, 0)
				case 3:
					var child *comm.Team
					if child, err = team.Dup(mine); err == nil {
						err = child.Release()
					}
				case 4:
					thirds := []*comm.Layout{comm.Strided(1<<13, 1, 2), comm.Strided(1<<13, 1, 3), comm.Strided(1<<13, 1, 4)}
					err = comm.Alltoallw(mine, team, v, v, thirds, thirds)
				case 5:
					_, err = comm.Exchange(mine, team, map[int][]int{0: v, 2: v})
				}
			}
			if !errors.Is(err, context.DeadlineExceeded) {
				require.ErrorIs(t, err, comm.ErrTeamBroken)
			}
			outOfFlight(ctx, err)
			clear(v)
			requireBroken(t, ctx, team)
		}
	})
}

func TestPanickingOpBreaksTheTeam(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, v := dupOf(t, ctx, world), make([]int, 1<<14)
		if world.Rank() == 2 {
			require.PanicsWithValue(t, "overflow", func() {
				_ = comm.Allreduce(ctx, team, v, v, func(_, _ []int) { panic("overflow") })
			})
		} else {
			err := comm.Allreduce(ctx, team, v, v, comm.Sum)
			require.ErrorIs(t, err, comm.ErrTeamBroken)
			require.ErrorContains(t, err, "rank 2: the Op panicked")
		}
		requireBroken(t, ctx, team)
	})
}

func TestPanickingOpInTheBackgroundFailsLocal(t *testing.T) {
	err := tryLocal(t, "loopback", 2, func(ctx context.Context, world *comm.Team) error {
		v := []int{0}
		_, _ = comm.Iallreduce(world, v, v, func(_, _ []int) { panic("overflow") }).Wait(ctx)
		return nil
	})
	require.ErrorContains(t, err, "panic: overflow")
}

// outlive runs a job of processes whose last rank exits in the course of b, by
// calling die. The others must pass.
func outlive(t *testing.T, n int, b func(t testing.TB, ctx context.Context, world *comm.Team, die func())) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if proctest.IsRank() {
			job := joinJob(t, fabric)
			b(t, t.Context(), job.World(), func() {
				// Every rank has finished setting up, and most are waiting.
				if job.World().Rank() != n-1 {
					require.NoError(t, comm.Send[byte](t.Context(), job.World(), nil, n-1, 0))
					return
				}
				for from := range n - 1 {
					require.NoError(t, errorOf(comm.Recv[byte](t.Context(), job.World(), nil, from, 0)))
				}
				time.Sleep(20 * time.Millisecond)
				os.Exit(3)
			})
			require.ErrorIs(t, job.Close(t.Context()), comm.ErrPeerFailed)
			return
		}
		r := proctest.Try(t, n, proctest.Options{KeepGoing: true})
		require.Equal(t, 3, r.Status, r)
		for rank := range n - 1 {
			require.Contains(t, r.Stdout, fmt.Sprintf("[%d] PASS", rank), r)
		}
	})
}

func TestDeathDuringCollectives(t *testing.T) {
	outlive(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team, die func()) {
		survivors, v := firstRanks(t, ctx, world, 4), make([]int, 1<<18)
		calls := []func(*comm.Team) error{
			func(team *comm.Team) error { return comm.Barrier(ctx, team) },
			func(team *comm.Team) error { return comm.WaitAll(ctx, comm.Iallreduce(team, v, v, comm.Sum)) },
			func(team *comm.Team) error { return comm.Bcast(ctx, team, []int{0}, 4) },
			func(team *comm.Team) error { return errorOf(team.Split(ctx, 0, 0)) },
			func(team *comm.Team) error { return errorOf(comm.NewWindow[int](ctx, team, 1)) },
			func(team *comm.Team) error { return errorOf(comm.Exchange[int](ctx, team, nil)) },
			func(team *comm.Team) error {
				each := slices.Repeat([]*comm.Layout{comm.Strided(2, 1, 2)}, 5)
				return comm.Alltoallw(ctx, team, make([]int, 3), make([]int, 3), each, each)
			},
			func(team *comm.Team) error { return team.Quiesce(ctx) },
			func(team *comm.Team) error { return team.Destroy(ctx) },
		}
		teams, errs := make([]*comm.Team, len(calls)), make([]error, len(calls))
		for i := range teams {
			teams[i] = dupOf(t, ctx, world)
		}
		die()
		var all sync.WaitGroup
		for i, call := range calls {
			all.Go(func() { errs[i] = call(teams[i]) })
		}
		all.Wait()
		for _, err := range errs {
			requireDeathOf(t, 4, err)
		}
		require.ErrorIs(t, teams[0].Destroy(ctx), comm.ErrPeerFailed)
		require.ErrorIs(t, comm.Barrier(ctx, teams[0]), comm.ErrClosed)
		child := dupOf(t, ctx, survivors)
		requireWorking(t, ctx, child)
		require.NoError(t, child.Destroy(ctx))
		_ = comm.Barrier(ctx, survivors) // whoever leaves it first fails, as far as the rest can tell
	})
}

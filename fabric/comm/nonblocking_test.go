package comm_test

// Non-blocking collectives that run as schedules, which takes processes, since Local checks every collective.

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// warmUp uses a team until its short sums of ints can run as schedules.
func warmUp(t testing.TB, ctx context.Context, team *comm.Team) {
	for range 9 {
		v := []int{1}
		require.NoError(t, comm.WaitAll(ctx, comm.Iallreduce(team, v, v, comm.Sum)))
	}
}

// unchecked runs a body on teams that are warm, with and without shared memory.
func unchecked(t *testing.T, n int, b body) {
	t.Setenv("WEFT_CHECK", "0")
	acrossProcesses(t, n, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, options := range [][]comm.TeamOption{nil, {comm.WithScratch(0)}} {
			team, err := world.Dup(ctx, options...)
			require.NoError(t, err)
			warmUp(t, ctx, team)
			b(t, ctx, team)
			require.NoError(t, comm.Barrier(ctx, world))
		}
	}, withoutWarnings)
}

// mixOfCollectives runs a seeded sequence of them. Each member chooses for itself whether a call
// blocks, and checks the results only at the end.
func mixOfCollectives(t testing.TB, ctx context.Context, team *comm.Team) {
	rank, size := team.Rank(), team.Size()
	shared, own := rand.New(rand.NewPCG(19, 0)), rand.New(rand.NewPCG(19, uint64(1+rank)))
	var requests []*comm.Request
	var got, want [][]int
	for round := range scaled(400) {
		block, root := []int{0, 1, 3, 20, 100, 3000, 9000}[shared.IntN(7)], shared.IntN(size)
		vector := func(n int, element func(i int) int) []int {
			v := make([]int, n)
			for i := range v {
				v[i] = element(i)
			}
			return v
		}
		of := func(rank, i int) int { return round + 1000*rank + i }
		sum := func(i int) int { return size*(round+i) + 1000*size*(size-1)/2 }
		src, dst := vector(size*block, func(i int) int { return of(rank, i) }), make([]int, size*block)
		call := func(start func() *comm.Request, run func() error, expected []int) {
			if own.IntN(4) == 0 {
				require.NoError(t, run())
			} else {
				requests = append(requests, start())
			}
			got, want = append(got, dst[:len(expected)]), append(want, expected)
		}
		switch shared.IntN(7) {
		case 0:
			call(func() *comm.Request { return comm.Ibarrier(team) }, func() error { return comm.Barrier(ctx, team) }, []int{})
		case 1:
			dst = src
			call(func() *comm.Request { return comm.Ibcast(team, dst, root) }, func() error { return comm.Bcast(ctx, team, dst, root) },
				vector(len(dst), func(i int) int { return of(root, i) }))
		case 2:
			expected := []int{}
			if rank == root {
				expected = vector(len(dst), sum)
			}
			call(func() *comm.Request { return comm.Ireduce(team, dst, src, comm.Sum, root) },
				func() error { return comm.Reduce(ctx, team, dst, src, comm.Sum, root) }, expected)
		case 3:
			dst = src
			call(func() *comm.Request { return comm.Iallreduce(team, dst, dst, comm.Sum) },
				func() error { return comm.Allreduce(ctx, team, dst, dst, comm.Sum) }, vector(len(dst), sum))
		case 4:
			call(func() *comm.Request { return comm.IreduceScatter(team, dst[:block], src, comm.Sum) },
				func() error { return comm.ReduceScatter(ctx, team, dst[:block], src, comm.Sum) },
				vector(block, func(i int) int { return sum(rank*block + i) }))
		case 5:
			call(func() *comm.Request { return comm.Iallgather(team, dst, src[:block]) },
				func() error { return comm.Allgather(ctx, team, dst, src[:block]) },
				vector(len(dst), func(i int) int { return of(i/block, i%block) }))
		case 6:
			call(func() *comm.Request { return comm.Ialltoall(team, dst, src) }, func() error { return comm.Alltoall(ctx, team, dst, src) },
				vector(len(dst), func(i int) int { return of(i/block, rank*block+i%block) }))
		}
	}
	require.NoError(t, comm.WaitAll(ctx, requests...))
	for round := range want {
		require.True(t, slices.Equal(want[round], got[round]), "collective %d", round)
	}
}

func TestSchedulesMixWithOtherCollectives(t *testing.T) {
	for name, size := range map[string]int{"two members": 2, "five members": 5} {
		t.Run(name, func(t *testing.T) { unchecked(t, size, mixOfCollectives) })
	}
}

// A schedule keeps the lock, which the program's own Op may need.
func TestAProgramsOpNeverRunsInASchedule(t *testing.T) {
	unchecked(t, 2, func(t testing.TB, ctx context.Context, team *comm.Team) {
		sum := func(acc, in []int) {
			team.Job().Stats()
			comm.Sum(acc, in)
		}
		v := []int{1}
		require.NoError(t, comm.Allreduce(ctx, team, v, v, sum))
		require.NoError(t, comm.WaitAll(ctx, comm.Iallreduce(team, v, v, sum)))
		require.Equal(t, []int{4}, v)
	})
}

func TestAScheduleAdvancesWhateverTheProgramDoes(t *testing.T) {
	t.Setenv("WEFT_SPIN", "0")
	unchecked(t, 4, func(t testing.TB, ctx context.Context, team *comm.Team) {
		for round := range 12 {
			v := []int{1}
			request := comm.Iallreduce(team, v, v, comm.Sum)
			switch team.Rank() {
			case round % 4: // it hears from the next rank only once that has the result
				_, err := comm.Recv[byte](ctx, team, nil, (round+1)%4, 0)
				require.NoError(t, err)
			case (round + 1) % 4:
				<-request.Done()
				require.NoError(t, comm.Send[byte](ctx, team, nil, round%4, 0))
			case (round + 2) % 4:
				busyUntil(func() bool { _, done, _ := request.Test(); return done })
			}
			require.NoError(t, comm.WaitAll(ctx, request))
			require.Equal(t, 4, v[0])
		}
	})
}

func TestOutstandingCollectivesAreSmallRecords(t *testing.T) {
	const outstanding = 3000
	unchecked(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, op := range []comm.Op[int]{comm.Sum[int], func(acc, in []int) { acc[0] += in[0] }} {
			if world.Rank() == 1 { // it starts none until rank 0 has started all
				_, err := comm.Recv[byte](ctx, world, nil, 0, 0)
				require.NoError(t, err)
			}
			values, requests := slices.Repeat([]int{1}, outstanding), make([]*comm.Request, outstanding)
			var before, after runtime.MemStats
			goroutines := runtime.NumGoroutine()
			runtime.ReadMemStats(&before)
			for i := range requests {
				requests[i] = comm.Iallreduce(world, values[i:i+1], values[i:i+1], op)
			}
			if world.Rank() == 0 {
				runtime.ReadMemStats(&after)
				require.Less(t, runtime.NumGoroutine(), goroutines+10)
				require.Less(t, (after.TotalAlloc-before.TotalAlloc)/outstanding, uint64(1<<10))
				require.NoError(t, comm.Send[byte](ctx, world, nil, 1, 0))
			}
			require.NoError(t, comm.WaitAll(ctx, requests...))
			require.Equal(t, slices.Repeat([]int{2}, outstanding), values)
		}
	})
}

func TestAMismatchEndsEverySchedule(t *testing.T) {
	for name, other := range map[string]func(*comm.Team) *comm.Request{
		"length": func(team *comm.Team) *comm.Request {
			return comm.Iallreduce(team, make([]int, 2), []int{1, 2}, comm.Sum)
		},
		"kind": func(team *comm.Team) *comm.Request { return comm.Ibcast(team, []int{1}, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			unchecked(t, 2, func(t testing.TB, ctx context.Context, team *comm.Team) {
				if team.Rank() == 1 {
					first := other(team)
					_, err := comm.Recv[byte](ctx, team, nil, 0, 0)
					require.NoError(t, err)
					require.Error(t, comm.WaitAll(ctx, first, comm.Ibarrier(team)))
					return
				}
				v := []int{1}
				first, queued := comm.Iallreduce(team, v, v, comm.Sum), comm.Ibarrier(team)
				require.ErrorContains(t, errorOf(first.Wait(ctx)), comm.ErrMismatch.Error())
				require.ErrorIs(t, errorOf(queued.Wait(ctx)), comm.ErrTeamBroken)
				require.NoError(t, comm.Send[byte](ctx, team, nil, 1, 0))
			})
		})
	}
}

func TestReleasingATeamEndsItsSchedules(t *testing.T) {
	unchecked(t, 2, func(t testing.TB, ctx context.Context, team *comm.Team) {
		if team.Rank() == 0 {
			running, queued := comm.Ibarrier(team), comm.Ibarrier(team)
			require.ErrorContains(t, errorOf(running.Wait(endsOnceWaitedFor(ctx))), "barrier on")
			require.NoError(t, team.Release())
			require.ErrorIs(t, errorOf(running.Wait(ctx)), comm.ErrClosed)
			require.ErrorIs(t, errorOf(queued.Wait(ctx)), comm.ErrClosed)
		}
	})
}

func TestCloseEndsASchedule(t *testing.T) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		var request *comm.Request
		runProcesses(t, fabric, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
			warmUp(t, ctx, world)
			if world.Rank() == 0 {
				request = comm.Ibarrier(world)
			}
		}, withoutWarnings)
		if request != nil {
			_, done, err := request.Test()
			require.True(t, done)
			require.Error(t, err)
		}
	})
}

func TestAStallInAScheduleIsLogged(t *testing.T) {
	t.Setenv("WEFT_STALL", "20ms")
	var log logbook
	acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		warmUp(t, ctx, world)
		if world.Rank() == 1 {
			require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 0, 0)))
			require.NoError(t, comm.Barrier(ctx, world))
			return
		}
		request := comm.Ibarrier(world)
		require.Eventually(t, func() bool { return strings.Contains(log.String(), `waits="barrier on world`) }, time.Minute, time.Millisecond)
		require.NoError(t, comm.Send[byte](ctx, world, nil, 1, 0))
		require.NoError(t, comm.WaitAll(ctx, request))
	}, log.option())
}

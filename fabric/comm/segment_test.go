//go:build linux

package comm_test

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// withSegment runs a job of processes on shm, whose world has its shared segment.
func withSegment(t *testing.T, n int, b body) {
	t.Helper()
	runProcesses(t, "shm", n, func(t testing.TB, ctx context.Context, world *comm.Team) {
		requireSegment(t, ctx, world)
		b(t, ctx, world)
	}, withoutWarnings)
}

// requireSegment uses a team until its barriers need no messages.
func requireSegment(t testing.TB, ctx context.Context, team *comm.Team) {
	for range 8 {
		require.NoError(t, comm.Barrier(ctx, team))
	}
	before := team.Job().Stats().Messages
	require.NoError(t, comm.Barrier(ctx, team))
	require.Equal(t, before, team.Job().Stats().Messages)
}

// A renamedFabric counts the memory that is shared or mapped through it.
type renamedFabric struct {
	fabric.Fabric
	fabric.Mapper
	name   string
	shares *atomic.Int32
}

func (f renamedFabric) Info() fabric.Info {
	info := f.Fabric.Info()
	info.Name = f.name
	return info
}

func (f renamedFabric) Share(n int) (fabric.Shared, error) {
	f.shares.Add(1)
	return f.Mapper.Share(n)
}

func (f renamedFabric) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	f.shares.Add(1)
	return f.Mapper.Map(ctx, key)
}

func TestSharedMemoryCanBeTurnedOffOnAVendorsFabric(t *testing.T) {
	for _, c := range []struct {
		name, setting string
		shares        bool
	}{{"vendor", "1", true}, {"vendor", "0", false}, {"shm", "0", true}, {"fallback", "0", true}} {
		t.Run(c.name+"="+c.setting, func(t *testing.T) {
			t.Setenv("WEFT_SHM", c.setting)
			var shares atomic.Int32
			runProcesses(t, "shm", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
				useWindowAndCollectives(t, ctx, world)
				require.Equal(t, c.shares, shares.Load() > 0, "whether the window is in shared memory")
				before := world.Job().Stats().Messages
				require.NoError(t, comm.Barrier(ctx, world))
				require.Equal(t, c.shares, world.Job().Stats().Messages == before, "whether a barrier needs no message")
			}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric {
				return renamedFabric{f, f.(fabric.Mapper), c.name, &shares}
			}))
		})
	}
}

func TestTwoMembersPipelineOnlyMessagesThatGoThroughSharedMemory(t *testing.T) {
	for name, messages := range map[string]int64{"shm": 2, "tcp": 1} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("WEFT_SHM", "1")
			runProcesses(t, name, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
				team, err := world.Dup(ctx, comm.WithScratch(256<<10)) // which has no room for rings
				require.NoError(t, err)
				requireSegment(t, ctx, team)
				for root := range 2 {
					v, before := slices.Repeat([]int64{3}, 1500), world.Job().Stats().Messages
					require.NoError(t, comm.Reduce(ctx, team, v, v, comm.Sum, root))
					if world.Rank() == root {
						require.Equal(t, slices.Repeat([]int64{6}, len(v)), v)
					} else {
						require.Equal(t, messages, world.Job().Stats().Messages-before)
					}
				}
				for _, n := range []int{8193, 50_001, 300_001} {
					want, got := make([]byte, n), make([]byte, n)
					_, _ = rand.NewChaCha8([32]byte{}).Read(want)
					if world.Rank() == 1 {
						copy(got, want)
					}
					require.NoError(t, comm.Bcast(ctx, team, got, 1))
					require.True(t, bytes.Equal(want, got), "%d bytes", n)
				}
			}, withoutWarnings)
		})
	}
}

// A flagRecorder keeps the flags of its last long send.
type flagRecorder struct {
	fabric.Fabric
	flags *atomic.Uint32
}

func (f flagRecorder) Send(op *fabric.Op) bool {
	if len(op.Buf) > 64<<10 {
		f.flags.Store(uint32(op.Flags))
	}
	return f.Fabric.Send(op)
}

// Without that flag shm may leave the tail of a message with its sender, which has gone on to compute.
func TestAScheduleTellsTheFabricThatNobodyWaitsForItsLongSends(t *testing.T) {
	var flags atomic.Uint32
	runProcesses(t, "shm", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for range 8 {
			require.NoError(t, comm.Barrier(ctx, world))
		}
		buf := make([]byte, 100_000)
		require.NoError(t, comm.WaitAll(ctx, comm.Ibcast(world, buf, 0)))
		require.Equal(t, world.Rank() == 0, fabric.Flags(flags.Load()) == fabric.More)
		require.NoError(t, comm.Bcast(ctx, world, buf, 0))
		require.Zero(t, flags.Load())
	}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return flagRecorder{f, &flags} }))
}

func TestASegmentGivesTheBitsThatMessagesDo(t *testing.T) {
	withSegment(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		plain, err := world.Dup(ctx, comm.WithScratch(0))
		require.NoError(t, err)
		for _, n := range []int{0, 1, 143, 144, 1000, 100_003} {
			src, got, want := make([]float64, n), make([]float64, n), make([]float64, n)
			for i := range src {
				src[i] = math.Ldexp(math.Sin(float64(i+world.Rank())), (i*7+world.Rank()*31)%60)
			}
			require.NoError(t, comm.Allreduce(ctx, plain, want, src, comm.Sum))
			before := world.Job().Stats().Messages
			require.NoError(t, comm.WaitAll(ctx, comm.Iallreduce(world, got, src, comm.Sum), comm.Ibarrier(world)))
			require.NoError(t, comm.Allreduce(ctx, world, src, src, comm.Sum))
			require.Equal(t, before, world.Job().Stats().Messages)
			require.True(t, slices.Equal(want, got) && slices.Equal(want, src), "%d elements", n)
		}
	})
}

// Results of megabytes are copied in pieces, or past the cache. None of these starts on a cache line.
func TestLongResultsInASegment(t *testing.T) {
	const members, block = 3, 3<<19 + 5
	withSegment(t, members, func(t testing.TB, ctx context.Context, world *comm.Team) {
		want := make([]byte, members*block)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want) // it cannot fail
		own := want[world.Rank()*block:][:block]
		room := make([]byte, len(want)+2)
		got := room[1:][:len(want)]
		check := func(call string, err error) {
			require.NoError(t, err, call)
			require.True(t, bytes.Equal(want, got), call)
			require.Zero(t, room[0]|room[len(room)-1], call)
			clear(room)
		}

		if world.Rank() == 1 {
			copy(got, want)
		}
		check("bcast", comm.Bcast(ctx, world, got, 1))
		check("allgather", comm.Allgather(ctx, world, got, own))
		overlapping := got[block/2:][:block]
		copy(overlapping, own)
		check("allgather from within dst", comm.Allgather(ctx, world, got, overlapping))
	})
}

func TestSleepersInASegmentAreWoken(t *testing.T) {
	t.Setenv("WEFT_SPIN", "0")
	withSegment(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for round := range scaled(3000) {
			if round%100 == world.Rank() {
				time.Sleep(2 * time.Millisecond)
			}
			sum := []int{round}
			require.NoError(t, comm.Allreduce(ctx, world, sum, sum, comm.Sum))
			require.Equal(t, 4*round, sum[0])
		}
	})
}

// A sleepCounter follows the call that it is given to. That asks for Done as it goes to sleep,
// and for Err now and then while it is awake.
type sleepCounter struct {
	context.Context
	sleeps, looks atomic.Int64
}

func (c *sleepCounter) Err() error {
	c.looks.Add(1)
	return c.Context.Err()
}

func (c *sleepCounter) Done() <-chan struct{} {
	c.sleeps.Add(1)
	return c.Context.Done()
}

func TestOtherMessagesDoNotWakeASleeperInASegment(t *testing.T) {
	const roundTrips = 2000
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		counter, barrier := &sleepCounter{Context: ctx}, make(chan error, 1)
		if world.Rank() == 0 {
			go func() { barrier <- comm.Barrier(counter, world) }()
			require.Eventually(t, func() bool { return counter.sleeps.Load() > 0 }, time.Minute, time.Millisecond)
		}
		other, before := 1-world.Rank(), counter.looks.Load()
		for range roundTrips {
			require.NoError(t, errorOf(comm.Sendrecv[byte](ctx, world, nil, other, 0, nil, other, 0)))
		}
		looks := counter.looks.Load() - before
		if world.Rank() == 1 {
			barrier <- comm.Barrier(ctx, world)
		}
		require.NoError(t, <-barrier)
		require.Zero(t, looks)
	})
}

func TestAMismatchInASegment(t *testing.T) {
	allreduce := func(n int) func(context.Context, *comm.Team) error {
		return func(ctx context.Context, team *comm.Team) error {
			return comm.Allreduce(ctx, team, make([]int, n), make([]int, n), comm.Sum)
		}
	}
	allgather := func(ctx context.Context, team *comm.Team) error {
		return comm.Allgather(ctx, team, make([]int, team.Size()), []int{1})
	}
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, other := range []func(context.Context, *comm.Team) error{comm.Barrier, allreduce(2), allreduce(1 << 16), allgather} {
			team, err := world.Dup(ctx)
			require.NoError(t, err)
			requireSegment(t, ctx, team)
			call := allreduce(1)
			if world.Rank() == 1 {
				call = other
			}
			err = call(ctx, team)
			require.ErrorContains(t, err, comm.ErrMismatch.Error()) // itself, or as the cause of the break
			require.ErrorIs(t, comm.Barrier(ctx, team), comm.ErrTeamBroken)
			require.NoError(t, team.Destroy(ctx))
		}
	})
}

// Rank 1 waits for a message, and has sent none. Rank 0 waits in a round.
func TestAMismatchBetweenARoundAndAMessage(t *testing.T) {
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, bcast := range []func(*comm.Team) error{
			func(team *comm.Team) error { return comm.Bcast(ctx, team, []int{0}, 0) },
			func(team *comm.Team) error { return comm.WaitAll(ctx, comm.Ibcast(team, []int{0}, 0)) },
			func(team *comm.Team) (err error) {
				request := comm.Ibcast(team, []int{0}, 0)
				for done := false; !done; {
					_, done, err = request.Test()
				}
				return err
			},
		} {
			team := dupOf(t, ctx, world)
			requireSegment(t, ctx, team)
			var err error
			if world.Rank() == 0 {
				err = comm.Allgather(ctx, team, make([]int, 2), []int{1})
			} else {
				err = bcast(team)
			}
			require.ErrorContains(t, err, comm.ErrMismatch.Error())
			require.NoError(t, team.Destroy(ctx))
		}
	})
}

func TestAnInterruptionInASegmentBreaksTheTeam(t *testing.T) {
	withSegment(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		switch world.Rank() {
		case 0:
			require.ErrorContains(t, comm.Barrier(&endsWhenWatched{Context: ctx}, world), "rank 2")
		case 1:
			require.ErrorIs(t, comm.Barrier(ctx, world), comm.ErrTeamBroken)
			require.NoError(t, comm.Send[byte](ctx, world, nil, 2, 0))
		default:
			_, err := comm.Recv[byte](ctx, world, nil, 1, 0)
			require.NoError(t, err)
		}
	})
}

func TestADeathInASegment(t *testing.T) {
	needFabric(t, "shm")
	if !proctest.IsRank() {
		result := proctest.Try(t, 4, proctest.Options{KeepGoing: true})
		require.Equal(t, 3, strings.Count(result.Stdout, "--- PASS"), result)
		return
	}
	job, ctx := joinJob(t, "shm"), t.Context()
	requireSegment(t, ctx, job.World())
	require.NoError(t, comm.Barrier(ctx, job.World()), "every rank comes to this one")
	if job.World().Rank() == 1 {
		os.Exit(3)
	}
	require.ErrorContains(t, comm.Barrier(ctx, job.World()), "rank 1 failed")
	require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
}

func TestADeathEndsAScheduleInASegment(t *testing.T) {
	needFabric(t, "shm")
	if !proctest.IsRank() {
		result := proctest.Try(t, 3, proctest.Options{KeepGoing: true})
		require.Equal(t, 2, strings.Count(result.Stdout, "--- PASS"), result)
		return
	}
	job, ctx := joinJob(t, "shm"), t.Context()
	world := job.World()
	requireSegment(t, ctx, world)
	if world.Rank() == 1 {
		for range 2 {
			_, _ = comm.Recv[byte](ctx, world, nil, comm.AnySource, 0)
		}
		os.Exit(3)
	}
	request := comm.Ibarrier(world)
	require.NoError(t, comm.Send[byte](ctx, world, nil, 1, 0))
	<-request.Done()
	require.ErrorContains(t, errorOf(request.Wait(ctx)), "rank 1 failed")
	require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
}

func TestSegmentsAreBoundedAndFreed(t *testing.T) {
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		before := sharedMappings(t)
		var teams []*comm.Team
		for range 70 {
			team, err := world.Dup(ctx)
			require.NoError(t, err)
			for range 10 {
				require.NoError(t, comm.Barrier(ctx, team))
			}
			teams = append(teams, team)
		}
		require.Equal(t, before+63, sharedMappings(t))
		for _, team := range teams {
			require.NoError(t, team.Destroy(ctx))
		}
		require.Equal(t, before, sharedMappings(t))
	})
}

func TestMembersThatCouldNotShareALayout(t *testing.T) {
	sum := func(t testing.TB, ctx context.Context, world *comm.Team, pairs bool) {
		reals, complexes := slices.Repeat([]float64{1}, 166), slices.Repeat([]complex128{1 + 1i}, 83)
		if pairs {
			require.NoError(t, comm.Allreduce(ctx, world, complexes, complexes, comm.Sum))
			require.Equal(t, slices.Repeat([]complex128{2 + 2i}, 83), complexes)
		} else {
			require.NoError(t, comm.Allreduce(ctx, world, reals, reals, comm.Sum))
			require.Equal(t, slices.Repeat([]float64{2}, 166), reals)
		}
	}
	t.Run("elements", func(t *testing.T) {
		withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
			sum(t, ctx, world, world.Rank() == 1)
			sum(t, ctx, world, false)
		})
	})
	for _, scratch := range []string{"0", "16K"} {
		t.Run(scratch, func(t *testing.T) {
			if os.Getenv("PMI_RANK") == "1" {
				t.Setenv("WEFT_SCRATCH_SIZE", scratch)
			}
			runProcesses(t, "shm", 2, func(t testing.TB, ctx context.Context, world *comm.Team) { sum(t, ctx, world, false) })
		})
	}
}

// Rank 0 is the only one that would wake rank 1.
func TestADeathOfAMemberThatHadCome(t *testing.T) {
	needFabric(t, "shm")
	if !proctest.IsRank() {
		result := proctest.Try(t, 3, proctest.Options{KeepGoing: true, Env: []string{"WEFT_STALL=0"}})
		require.Equal(t, 2, strings.Count(result.Stdout, "--- PASS"), result)
		return
	}
	job, ctx := joinJob(t, "shm"), t.Context()
	world := job.World()
	requireSegment(t, ctx, world)
	switch world.Rank() {
	case 0:
		time.AfterFunc(100*time.Millisecond, func() { os.Exit(3) })
		t.Fatal(comm.Barrier(ctx, world))
	case 1:
		require.ErrorContains(t, comm.Barrier(ctx, world), "rank 0 failed")
		require.NoError(t, comm.Send[byte](ctx, world, nil, 2, 0, comm.Sync))
	case 2:
		_, err := comm.Recv[byte](ctx, world, nil, 1, 0)
		require.NoError(t, err)
	}
	require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
}

func sharedMappings(t testing.TB) int {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return strings.Count(string(maps), "/memfd:")
}

func TestStatsCountAllreducesInSharedMemory(t *testing.T) {
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const rounds, size = 10, 1 << 20
		v, before := make([]byte, size), world.Job().Stats().Bytes
		for range rounds {
			require.NoError(t, comm.Allreduce(ctx, world, v, v, comm.Sum))
		}
		require.GreaterOrEqual(t, world.Job().Stats().Bytes-before, int64(rounds*size/2))
	})
}

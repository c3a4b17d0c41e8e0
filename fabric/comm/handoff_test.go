//go:build linux

package comm_test

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

func TestShortRootedCollectivesNeedNoMessages(t *testing.T) {
	withSegment(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		plain, err := world.Dup(ctx, comm.WithScratch(0))
		require.NoError(t, err)
		src := make([]float64, 500)
		for i := range src {
			src[i] = math.Ldexp(math.Sin(float64(i+world.Rank())), (i*7+world.Rank()*31)%60)
		}
		results := func(team *comm.Team, src []float64, root int) [][]float64 {
			n := len(src)
			buf, sum, isum, all, block := slices.Clone(src), make([]float64, n), make([]float64, n), make([]float64, 5*n), make([]float64, 4)
			ibuf := slices.Clone(src)
			require.NoError(t, errors.Join(
				comm.Bcast(ctx, team, buf, root), comm.Reduce(ctx, team, sum, src, comm.Sum, root),
				comm.WaitAll(ctx, comm.Ibcast(team, ibuf, root), comm.Ireduce(team, isum, src, comm.Sum, root)),
				comm.Gather(ctx, team, all, src, root), comm.Scatter(ctx, team, block, src[:5*len(block)], root), comm.Barrier(ctx, team)))
			return [][]float64{buf, sum, ibuf, isum, all, block}
		}
		for root := range 5 {
			for _, src := range [][]float64{src[:20], src} { // in a slot, and in pages
				want := results(plain, src, root)
				before := world.Job().Stats().Messages
				require.Equal(t, want, results(world, src, root))
				require.Equal(t, before, world.Job().Stats().Messages)
			}
		}
	})
}

// A producer that blocks decides for itself that it hands off, and its consumers ask the algorithm.
func TestProducersAndConsumersAgreeWhereTheRingsEnd(t *testing.T) {
	const size = 5
	withSegment(t, size, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, longest := range []int{32 << 10 / size / 8, 8 << 10 / 8, 64 << 10 / size / 8, 16 << 10 / 8} {
			for n := longest; n <= longest+1; n++ {
				own := slices.Repeat([]int64{1 << world.Rank()}, n)
				sum, all := make([]int64, n), make([]int64, size*n)
				require.NoError(t, comm.Reduce(ctx, world, sum, own, comm.Sum, 1))
				require.NoError(t, comm.Gather(ctx, world, all, own, 1))
				require.NoError(t, comm.Bcast(ctx, world, sum, 1))
				require.Equal(t, slices.Repeat([]int64{1<<size - 1}, n), sum)
				if world.Rank() == 1 {
					require.Equal(t, []int64{1, 2, 4, 8, 16}, slices.Compact(all))
				}
			}
		}
	})
}

// The late member makes its first call only when the others have made their last.
func TestProducersRunAheadOfTheirRings(t *testing.T) {
	const calls, late = 200, 1
	withSegment(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for range 2 {
			if world.Rank() == late {
				awaitCue(t, ctx, world, 0)
				awaitCue(t, ctx, world, 2)
			}
			for i := range calls {
				buf, sum := []int{i * (1 - world.Rank())}, []int{i + world.Rank()}
				require.NoError(t, comm.Bcast(ctx, world, buf, 0))
				require.Equal(t, i, buf[0])
				require.NoError(t, errorOf(comm.Ireduce(world, sum, sum, comm.Sum, late).Wait(ctx)))
				require.True(t, world.Rank() != late || sum[0] == 3*i+3, "call %d gives %d", i, sum[0])
			}
			if world.Rank() != late {
				cue(t, ctx, world, late)
			}
		}
	})
}

// The root's Op reads its operands in the rings. It pauses until the others have made all their calls.
func TestProducersLeaveAloneWhatAnOpIsReading(t *testing.T) {
	const calls, root = 20, 0
	withSegment(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, n := range []int{1, 200} { // in a slot, and in pages
			paused := false
			pausingSum := func(acc, in []int) {
				if len(acc) > 0 && !paused {
					paused = true
					for rank := 1; rank < world.Size(); rank++ {
						cue(t, ctx, world, rank)
						awaitCue(t, ctx, world, rank)
					}
				}
				comm.Sum(acc, in)
			}
			for i := range calls {
				sum := slices.Repeat([]int{i + world.Rank()}, n)
				require.NoError(t, comm.Reduce(ctx, world, sum, sum, pausingSum, root))
				if world.Rank() == root {
					require.Equal(t, slices.Repeat([]int{3*i + 3}, n), sum)
				} else if i == 0 {
					awaitCue(t, ctx, world, root)
				}
			}
			if world.Rank() != root {
				cue(t, ctx, world, root)
			}
			require.NoError(t, comm.Barrier(ctx, world))
		}
	})
}

func TestSleepingConsumersAreWoken(t *testing.T) {
	t.Setenv("WEFT_SPIN", "0")
	withSegment(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for i := range scaled(3000) {
			if i%100 == world.Rank() {
				time.Sleep(2 * time.Millisecond)
			}
			root, sum := i/50%4, []int{i}
			if i%3 == 0 {
				request := comm.Ireduce(world, sum, sum, comm.Sum, root)
				<-request.Done()
				require.NoError(t, errorOf(request.Wait(ctx)))
			} else {
				require.NoError(t, comm.Reduce(ctx, world, sum, sum, comm.Sum, root))
			}
			require.NoError(t, comm.Bcast(ctx, world, sum, root))
			require.Equal(t, 4*i, sum[0])
		}
	})
}

// Rank 0 makes one call that need not wait, before rank 1 makes its own or once that sleeps.
func TestAMismatchWithAProducerThatHasGoneOn(t *testing.T) {
	type call = func(context.Context, *comm.Team) error
	bcast := func(n int) call {
		return func(ctx context.Context, team *comm.Team) error { return comm.Bcast(ctx, team, make([]byte, n), 0) }
	}
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, c := range []struct {
			first, second call
			text          string
		}{
			{bcast(4), bcast(5), "rank 1 expected a message of 5 bytes, and rank 0 sent one of 4"},
			{bcast(4), bcast(2000), "rank 1 expected a message of 2000 bytes, and rank 0 sent one of 4"},
			{bcast(2000), bcast(4), "rank 1 expected a message of 4 bytes, and rank 0 sent one of 2000"},
			{bcast(4), bcast(20000), "disagree on the root or a length"},
			{bcast(20000), bcast(4), "disagree on the root or a length"},
			{bcast(4), comm.Barrier, "rank 1 called barrier, but rank 0 called bcast"},
		} {
			for _, sleeps := range []bool{false, true} {
				team := dupOf(t, ctx, world)
				requireSegment(t, ctx, team)
				if world.Rank() == 0 {
					if sleeps {
						awaitCue(t, ctx, world, 1)
						time.Sleep(5 * time.Millisecond)
					}
					require.NoError(t, c.first(ctx, team))
					cue(t, ctx, world, 1)
					awaitCue(t, ctx, world, 1)
				} else {
					if sleeps {
						cue(t, ctx, world, 0)
					} else {
						require.NoError(t, errorOf(comm.Probe(ctx, world, 0, cueTag)))
					}
					err := c.second(ctx, team)
					require.ErrorIs(t, err, comm.ErrMismatch)
					require.ErrorContains(t, err, c.text)
					awaitCue(t, ctx, world, 0)
					cue(t, ctx, world, 0)
				}
				require.NoError(t, team.Destroy(ctx))
			}
		}
	})
}

func TestMembersThatNameDifferentRoots(t *testing.T) {
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, root := range []int{world.Rank(), 1 - world.Rank()} {
			team := dupOf(t, ctx, world)
			requireSegment(t, ctx, team)
			err := errors.Join(comm.Bcast(ctx, team, []int{0}, root), comm.Barrier(ctx, team))
			require.ErrorContains(t, err, comm.ErrMismatch.Error())
			require.NoError(t, team.Destroy(ctx))
		}
	})
}

func TestAnInterruptedConsumerNamesWhomItAwaits(t *testing.T) {
	withSegment(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		switch world.Rank() {
		case 0:
			awaitCue(t, ctx, world, 2)
			err := comm.Gather(&endsWhenWatched{Context: ctx}, world, make([]int, 4), []int{0}, 0)
			require.ErrorContains(t, err, "waiting for rank 1 and rank 3")
			cue(t, ctx, world, 1)
			cue(t, ctx, world, 3)
		case 2:
			require.NoError(t, comm.Gather(ctx, world, nil, []int{0}, 0))
			cue(t, ctx, world, 0)
		default:
			awaitCue(t, ctx, world, 0)
		}
	})
}

// What a producer has handed off outlives it. A consumer waits for no more, and a producer sends it nothing.
func TestADeathOfAProducer(t *testing.T) {
	needFabric(t, "shm")
	if !proctest.IsRank() {
		result := proctest.Try(t, 3, proctest.Options{KeepGoing: true})
		require.Equal(t, 2, strings.Count(result.Stdout, "--- PASS"), result)
		return
	}
	job, ctx := joinJob(t, "shm"), t.Context()
	world := job.World()
	other := dupOf(t, ctx, world)
	requireSegment(t, ctx, world)
	requireSegment(t, ctx, other)
	buf := []int{world.Rank()}
	switch world.Rank() {
	case 1:
		awaitCue(t, ctx, world, 0)
		awaitCue(t, ctx, world, 2)
		require.NoError(t, comm.Bcast(ctx, world, buf, 1))
		time.Sleep(20 * time.Millisecond)
		os.Exit(3)
	case 2:
		cue(t, ctx, world, 1)
		require.ErrorIs(t, errorOf(comm.Recv[byte](ctx, world, nil, 1, 0)), comm.ErrPeerFailed)
	default:
		cue(t, ctx, world, 1)
	}
	require.NoError(t, comm.Bcast(ctx, world, buf, 1))
	require.Equal(t, 1, buf[0])
	require.ErrorContains(t, comm.Bcast(ctx, world, buf, 1), "rank 1 failed")
	// Rank 0 may have only rank 2's word for the death so far, which does not stop a producer.
	require.ErrorIs(t, errorOf(comm.Recv[byte](ctx, world, nil, 1, 0)), comm.ErrPeerFailed)
	require.ErrorContains(t, comm.Reduce(ctx, other, buf, buf, comm.Sum, 1), "rank 1 failed")
	require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
}

func TestAProducerThatDivertsAllocatesNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector allocates")
	}
	const runs = 100
	withSegment(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := []int{0}
		bcast := func() {
			if err := comm.Bcast(ctx, world, buf, 0); err != nil {
				t.Fatal(err)
			}
		}
		if world.Rank() == 0 {
			require.Zero(t, testing.AllocsPerRun(runs, bcast))
			cue(t, ctx, world, 1)
			return
		}
		awaitCue(t, ctx, world, 0)
		for range 1 + runs {
			bcast()
		}
	})
}

package comm_test

// Collectives among processes, on hosts that are network namespaces.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/hosttest"
	"github.com/weft-hpc/weft/internal/proctest"
)

// placeOn returns the setting that puts each rank on its host. In a rank it returns nothing.
func placeOn(t *testing.T, hostOf []int) []string {
	needFabric(t, "fallback")
	if proctest.IsRank() {
		return nil
	}
	networks, ofRank := hosttest.Networks(t, slices.Max(hostOf)+1), make([]int, len(hostOf))
	for rank, host := range hostOf {
		ofRank[rank] = networks[host]
	}
	return []string{hosttest.Place(ofRank...), "WEFT_CHECK=0"}
}

// onHosts runs a job of processes, which must succeed.
func onHosts(t *testing.T, hostOf []int, b body, opts ...comm.Option) {
	if env := placeOn(t, hostOf); !proctest.IsRank() {
		proctest.Run(t, len(hostOf), env...)
		return
	}
	hosttest.Enter(t)
	runProcesses(t, "fallback", len(hostOf), b, opts...)
}

// twoLevelCalls returns the collectives that know the hosts, on a whole buffer of so many blocks.
func twoLevelCalls[T comm.Number](ctx context.Context, team *comm.Team, block, root int) map[string]func() error {
	all, other, one := make([]T, block*team.Size()), make([]T, block*team.Size()), make([]T, block)
	dst, src := slices.Collect(slices.Chunk(all, block)), slices.Collect(slices.Chunk(other, block))
	sum := comm.Sum[T]
	return map[string]func() error{
		"barrier":        func() error { return comm.Barrier(ctx, team) },
		"bcast":          func() error { return comm.Bcast(ctx, team, all, root) },
		"reduce":         func() error { return comm.Reduce(ctx, team, all, other, sum, root) },
		"allreduce":      func() error { return comm.Allreduce(ctx, team, all, other, sum) },
		"reduce-scatter": func() error { return comm.ReduceScatter(ctx, team, one, all, sum) },
		"gather":         func() error { return comm.Gather(ctx, team, all, one, root) },
		"scatter":        func() error { return comm.Scatter(ctx, team, one, all, root) },
		"allgather":      func() error { return comm.Allgather(ctx, team, all, one) },
		"alltoall":       func() error { return comm.Alltoall(ctx, team, all, other) },
		"allgatherv":     func() error { return comm.AllgathervInto(ctx, team, dst, one) },
		"alltoallv":      func() error { return comm.AlltoallvInto(ctx, team, dst, src) },
	}
}

func TestCollectivesAgreeWithSerialOnHosts(t *testing.T) {
	for _, fabric := range []string{"fallback", "tcp"} {
		t.Run(fabric, func(t *testing.T) {
			hostOf := []int{0, 1, 1, 0, 2, 1, 1}
			if env := placeOn(t, hostOf); !proctest.IsRank() {
				proctest.Run(t, len(hostOf), env...)
				return
			}
			hosttest.Enter(t)
			runProcesses(t, fabric, len(hostOf), agreeWithSerial([]int{4, 7}, []int{7}))
		})
	}
}

// growth returns how much a call adds to a counter, in the sum over the ranks.
func growth(t testing.TB, ctx context.Context, world *comm.Team, counter func() int64, call func() error) float64 {
	require.NoError(t, call()) // which makes its connections
	require.NoError(t, comm.Barrier(ctx, world))
	sum := []int64{-counter()}
	require.NoError(t, comm.Barrier(ctx, world))
	require.NoError(t, call())
	require.NoError(t, comm.Barrier(ctx, world))
	sum[0] += counter()
	require.NoError(t, comm.Allreduce(ctx, world, sum, sum, comm.Sum))
	return float64(sum[0])
}

// Bytes are the kernel's count at the hosts' interfaces, with TCP's headers. The ratios are to the
// least that must cross, and docs/algorithms.md has them from a verbose run.
func TestTrafficBetweenHosts(t *testing.T) {
	if raceEnabled || testing.Short() {
		t.Skip("it takes too long")
	}
	for name, c := range map[string]struct {
		hostOf []int
		floats float64 // the bound for reductions in the fixed order
	}{
		"4x4": {dealt(16, 4, 4), 1.1}, "3x6": {dealt(18, 3, 6), 1.8}, "2x16": {dealt(32, 2, 16), 1.1}, "4x4-dealt": {dealt(16, 4, 1), 4.4},
		"uneven": {[]int{0, 0, 0, 0, 0, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 4, 4}, 2.2},
	} {
		t.Run(name, func(t *testing.T) {
			meter := &networkMeter{hostOf: c.hostOf}
			onHosts(t, c.hostOf, func(t testing.TB, ctx context.Context, world *comm.Team) {
				hosts, block := float64(slices.Max(c.hostOf)+1), 2<<20/8/world.Size()
				expect := func(what string, ratio, bound float64) {
					if world.Rank() == 0 {
						t.Logf("%-22s %.2f", what, ratio)
						assert.LessOrEqual(t, ratio, bound, what)
					}
				}
				sentByHost := func() int64 {
					if slices.Index(c.hostOf, c.hostOf[world.Rank()]) != world.Rank() {
						return 0
					}
					text, err := os.ReadFile("/sys/class/net/eth0/statistics/tx_bytes")
					require.NoError(t, err)
					n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
					require.NoError(t, err)
					return n
				}
				ints, floats := twoLevelCalls[int64](ctx, world, block, 0), twoLevelCalls[float64](ctx, world, block, 0)
				for _, name := range []string{"allreduce", "bcast", "reduce", "allgather", "reduce-scatter"} {
					least := float64(8*block*world.Size()) * (hosts - 1)
					if name == "allreduce" {
						least *= 2
					}
					expect(name, growth(t, ctx, world, sentByHost, ints[name])/least, 1.1)
					if strings.Contains(name, "reduce") {
						expect(name+" of floats", growth(t, ctx, world, sentByHost, floats[name])/least, c.floats)
					}
				}

				short := twoLevelCalls[float64](ctx, world, 1, 0)
				barriers := growth(t, ctx, world, meter.messages.Load, func() error { return nil })
				messages := func(name string) float64 { return growth(t, ctx, world, meter.messages.Load, short[name]) - barriers }
				expect("barrier", messages("barrier")/(2*(hosts-1)), math.Log2(hosts)+1)
				expect("short allreduce", messages("allreduce")/(2*(hosts-1)), math.Log2(hosts)+1)
				expect("short alltoall", messages("alltoall")/(hosts*(hosts-1)), 1.5)
			}, meter.option())
		})
	}
}

func TestCollectivesAcrossHostsAllocateNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector allocates")
	}
	onHosts(t, dealt(6, 2, 3), func(t testing.TB, ctx context.Context, world *comm.Team) {
		connectAll(t, ctx, world)
		for _, block := range []int{1, 8 << 10} {
			calls := twoLevelCalls[int64](ctx, world, block, 4)
			for _, name := range slices.Sorted(maps.Keys(calls)) {
				// The barrier keeps any rank from running ahead and filling a queue.
				require.Zero(t, testing.AllocsPerRun(50, func() {
					if err := errors.Join(calls[name](), comm.Barrier(ctx, world)); err != nil {
						t.Fatal(err)
					}
				}), "%s of %d", name, block)
			}
		}
	})
}

// Ranks 3 to 5 are the second of three hosts, and rank 0 is the root.
func TestAKillDuringEachCollectiveAcrossHosts(t *testing.T) {
	hostOf := dealt(9, 3, 3)
	env := placeOn(t, hostOf)
	names := []string{"barrier", "bcast", "reduce", "allreduce", "reduce-scatter", "gather", "scatter", "allgather", "alltoall", "allgatherv", "alltoallv"}
	for i, name := range names {
		for j, c := range []struct{ victim, block int }{{3, 1}, {5, 1}, {3, 16 << 10}, {5, 16 << 10}} {
			if (raceEnabled || testing.Short()) && j != i%4 {
				continue
			}
			t.Run(fmt.Sprint(name, "-of-", c.block, "-rank-", c.victim), func(t *testing.T) {
				if !proctest.IsRank() {
					r := proctest.Try(t, len(hostOf), proctest.Options{KeepGoing: true, Env: append(env, "WEFT_STALL=0")})
					require.Contains(t, r.Stderr, "signal 9", r)
					require.Equal(t, len(hostOf)-1, strings.Count(r.Stdout, "] PASS\n"), r)
					return
				}
				hosttest.Enter(t)
				job := joinJob(t, "fallback", withoutWarnings)
				ctx, world := t.Context(), job.World()
				survivors, err := world.Split(ctx, min(world.Rank()^c.victim, 1), 0)
				require.NoError(t, err)
				call := twoLevelCalls[float64](ctx, world, c.block, 0)[name]
				err = errors.Join(comm.Barrier(ctx, world), call())
				if world.Rank() == c.victim {
					time.AfterFunc(20*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }) // it cannot fail
				}
				for err == nil {
					err = call()
				}
				require.True(t, errors.Is(err, comm.ErrPeerFailed) || errors.Is(err, comm.ErrTeamBroken), err)
				require.ErrorContains(t, err, fmt.Sprintf("rank %d failed", c.victim))
				requireWorking(t, ctx, survivors)
				require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
			})
		}
	}
}

// The odd rank is the last of a host of two, and then alone on its host.
func TestMismatchesAcrossHosts(t *testing.T) {
	withSegments := func(call func(context.Context, *comm.Team, int) error) func(context.Context, *comm.Team, int) error {
		return func(ctx context.Context, team *comm.Team, odd int) error {
			for range 8 {
				if err := comm.Barrier(ctx, team); err != nil {
					return err
				}
			}
			return call(ctx, team, odd)
		}
	}
	for _, hostOf := range [][]int{{0, 1, 1}, {0, 0, 1}} {
		t.Run(fmt.Sprint(hostOf[1]), func(t *testing.T) {
			onHosts(t, hostOf, tryDisagreements(false, []disagreement{
				{withSegments(barrierOrAllreduce), "called (allreduce|barrier), but rank . called (allreduce|barrier)"},
				{withSegments(func(ctx context.Context, team *comm.Team, odd int) error {
					return comm.Allreduce(ctx, team, make([]int, 1+odd<<16), make([]int, 1+odd<<16), comm.Sum)
				}), "disagree on the root or a length"},
				{withSegments(func(ctx context.Context, team *comm.Team, odd int) error {
					if odd == 1 {
						return comm.Scatter(ctx, team, make([]int, 1<<16), make([]int, 3<<16), 2)
					}
					return comm.Barrier(ctx, team)
				}), "called barrier, but rank 2 called scatter|rank 2 called scatter, but rank . called barrier"},
			}))
		})
	}
}

// Rank 5, which never comes, has index 2 on the host of rank 3.
func TestAnInterruptionNamesTheMissingMemberOfAHost(t *testing.T) {
	onHosts(t, []int{0, 1, 0, 1, 0, 1}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, comm.Barrier(ctx, world))
		require.NoError(t, comm.Barrier(ctx, dupOf(t, ctx, world))) // so that all have left the world's
		switch world.Rank() {
		case 3:
			require.ErrorContains(t, comm.Barrier(&endsWhenWatched{Context: ctx}, world), "rank 5")
			cue(t, ctx, world, 5)
		case 5:
			awaitCue(t, ctx, world, 3)
		default:
			require.ErrorIs(t, comm.Barrier(ctx, world), comm.ErrTeamBroken)
		}
	})
}

func TestSchedulesAcrossHosts(t *testing.T) { onHosts(t, []int{0, 0, 0, 1, 1, 2, 1}, mixOfCollectives) }

// A short and a longer broadcast must take one tree, or the odd rank waits for a parent that is not its own.
func TestBcastsOfVeryDifferentLengthsAcrossHosts(t *testing.T) {
	onHosts(t, []int{0, 0, 1, 2, 3}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, lengths := range [][2]int{{8, 8 << 10}, {8 << 10, 8}} {
			team := dupOf(t, ctx, world)
			err := comm.Bcast(ctx, team, make([]byte, lengths[team.Rank()/4]), 0)
			if team.Rank() == 4 {
				require.ErrorIs(t, err, comm.ErrMismatch)
			}
			require.ErrorIs(t, comm.Barrier(ctx, team), comm.ErrTeamBroken)
		}
	})
}

package comm_test

// What goroutines that wait cost the others, in calls of the fabric.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/match"
)

// A probeCounter counts a fabric's probes and claims. Like a fabric from outside the module,
// it announces no arrivals.
type probeCounter struct {
	fabric.Fabric
	probes *atomic.Int64
}

func (f probeCounter) Probe(want fabric.Envelope) (fabric.Message, bool) {
	f.probes.Add(1)
	return f.Fabric.Probe(want)
}

func (f probeCounter) Claim(want fabric.Envelope) (fabric.Message, bool) {
	f.probes.Add(1)
	return f.Fabric.Claim(want)
}

// countProbes keeps the fabric's announcements, if it has any.
func countProbes(probes *atomic.Int64, watches *atomic.Bool) comm.Option {
	return wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric {
		watcher, ok := f.(match.Watcher)
		watches.Store(ok)
		if !ok {
			return probeCounter{f, probes}
		}
		return struct {
			probeCounter
			match.Watcher
		}{probeCounter{f, probes}, watcher}
	})
}

// withAndWithoutAnnouncements runs a job as it is, and on a fabric that only has probes.
func withAndWithoutAnnouncements(t *testing.T, n int, b body) {
	t.Run("announced", func(t *testing.T) { inProcess(t, n, b) })
	t.Run("probed", func(t *testing.T) {
		inProcess(t, n, b, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return probeCounter{f, new(atomic.Int64)} }))
	})
}

func TestWaitingProbesAreNotRepeated(t *testing.T) {
	const waiters = 200
	var probes atomic.Int64
	var watches atomic.Bool
	for _, name := range []string{"RecvNew", "Probe"} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
				l := load{t, ctx, world, waiters, func() {}, func() {}}
				l.send(world, waiters) // which no probe selects
				before := probes.Load()
				l.serveInTurn(waitFuncs[name], func(int) *comm.Team { return world })
				if watches.Load() {
					require.LessOrEqual(t, probes.Load()-before, int64(3*waiters))
				}
				l.recv(world, waiters)
			}, countProbes(&probes, &watches))
		})
	}
}

// Whatever their wildcards, waiters that claim get one message each, and lose none.
func TestWaitingProbesShareMessages(t *testing.T) {
	const tags, each = 20, 5
	withAndWithoutAnnouncements(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const stray = tags
		if world.Rank() == 1 {
			require.NoError(t, comm.Send[int](ctx, world, nil, 0, stray))
			awaitCue(t, ctx, world, 0)
			for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(tags * each) {
				require.NoError(t, comm.Send(ctx, world, []int{i}, 0, i%tags))
			}
			return
		}
		var times [tags * each]atomic.Int32
		done := load{n: tags * each}.goroutines(func(i int) {
			got, status, err := comm.RecvNew[int](ctx, world, []int{1, comm.AnySource}[i/tags%2], i%tags)
			if assert.NoError(t, err) && assert.Equal(t, comm.Status{Source: 1, Tag: i % tags, Bytes: len(got) * strconv.IntSize / 8}, status) {
				times[got[0]].Add(1)
			}
		})
		cue(t, ctx, world, 1)
		done()
		for i := range times {
			require.EqualValues(t, 1, times[i].Load(), "message %d", i)
		}
		_, status, err := comm.RecvNew[int](ctx, world, comm.AnySource, comm.AnyTag)
		require.NoError(t, err)
		require.Equal(t, stray, status.Tag)
	})
}

func TestOneMessageAnswersEveryProbe(t *testing.T) {
	withAndWithoutAnnouncements(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		done := load{n: 40}.goroutines(func(i int) {
			status, err := comm.Probe(ctx, world, []int{0, comm.AnySource}[i%2], []int{7, comm.AnyTag}[i/2%2])
			assert.NoError(t, err)
			assert.Equal(t, comm.Status{Tag: 7, Bytes: 8}, status)
		})
		require.NoError(t, comm.Send(ctx, world, noise(8, 0), 0, 7, comm.Buffered))
		done()
		recvNoise(t, ctx, world, 0, 7, 8, 0)
	})
}

// waitInEveryWay starts goroutines that wait for a member in each way, posts included. The
// function that it returns collects their errors.
func waitInEveryWay(ctx context.Context, team *comm.Team, member int) (results func() []error) {
	var group sync.WaitGroup
	var waits []func() error
	for _, wait := range waitFuncs {
		for _, src := range []int{member, comm.AnySource} {
			waits = append(waits, func() error { return wait(ctx, team, src, 9) })
		}
	}
	waits = append(waits, func() error {
		for payload := make([]byte, 2000); ; {
			if err := team.Post(ctx, member, 0, payload); err != nil {
				return err
			}
		}
	})
	errs := make([]error, 4*len(waits))
	for i := range errs {
		group.Go(func() { errs[i] = waits[i%len(waits)]() })
	}
	time.Sleep(20 * time.Millisecond) // for most of them to fall asleep
	return func() []error {
		group.Wait()
		return errs
	}
}

func TestReleaseWakesEveryWaiter(t *testing.T) {
	withAndWithoutAnnouncements(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, err := world.Dup(ctx)
		require.NoError(t, err)
		results := waitInEveryWay(ctx, team, 0)
		require.NoError(t, team.Release())
		for _, err := range results() {
			require.ErrorIs(t, err, comm.ErrClosed)
		}
	})
}

func TestDeathWakesEveryWaiter(t *testing.T) {
	withDeaths(t, 2, []int{1}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 1 {
			awaitCue(t, ctx, world, 0)
			killThisRank()
		}
		results := waitInEveryWay(ctx, world, 1)
		cue(t, ctx, world, 1)
		for _, err := range results() {
			requireDeathOf(t, 1, err)
		}
	})
}

func TestEveryPosterGetsCreditInTheEnd(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		loads["PostersWithoutCredit"](load{t, ctx, world, 700, func() {}, func() {}})
	})
}

// WaitAny and WaitSome remember their last slice, so the program changes that in every way between calls.
func TestWaitAnyAndWaitSomeAgreeWithAScan(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
				ended, cancel := context.WithCancel(ctx)
				cancel()
				dice := rand.New(rand.NewPCG(seed, 0))
				all, tags := make([]*comm.Request, 2+dice.IntN(300)), map[*comm.Request]int{}
				complete := map[*comm.Request]bool{}
				fresh := func() *comm.Request {
					r := comm.Irecv[byte](world, nil, 0, len(tags))
					tags[r] = len(tags)
					return r
				}
				for i := range all {
					all[i] = fresh()
				}
				for range 200 {
					i, j := dice.IntN(len(all)), dice.IntN(len(all))
					requests := all[:max(i, j)+1]
					switch dice.IntN(6) {
					case 0:
						all[i] = fresh()
					case 1:
						all[i] = all[j]
					case 2:
						all[i], all[j] = all[j], all[i]
					case 3:
						complete[all[i]] = complete[all[i]] || all[i].Cancel()
					case 4:
						requests = all[min(i, j):]
					}
					wait, want := ended, slices.IndexFunc(requests, func(r *comm.Request) bool { return complete[r] })
					if r := all[i]; want < 0 && r != nil && j%2 == 0 { // one completes during the wait
						wait, want, complete[r] = ctx, slices.Index(requests, r), true
						comm.Isend[byte](world, nil, 0, tags[r])
					}
					if dice.IntN(2) == 0 {
						var wantAll []int
						for i, r := range requests {
							if complete[r] {
								wantAll = append(wantAll, i)
							}
						}
						gotAll, _ := comm.WaitSome(wait, requests...)
						require.Equal(t, wantAll, gotAll)
						continue
					}
					got, _, _ := comm.WaitAny(wait, requests...)
					require.Equal(t, want, got)
					if got >= 0 {
						requests[got] = nil
					}
				}
				for r := range tags {
					r.Cancel()
				}
			})
		})
	}
}

func TestOneRequestEndsEveryWaitAny(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		quit := comm.Irecv[byte](world, nil, 0, cueTag)
		done := load{n: 50}.goroutines(func(int) {
			own := comm.Irecv[byte](world, nil, 0, 0)
			index, _, err := comm.WaitAny(ctx, own, quit)
			assert.NoError(t, err)
			assert.Equal(t, 1, index)
			assert.True(t, own.Cancel())
		})
		cue(t, ctx, world, 0)
		done()
	})
}

// BenchmarkWaitSome has 10,240 receives complete one by one, the last first.
func BenchmarkWaitSome(b *testing.B) {
	require.NoError(b, comm.Local(b.Context(), 1, func(ctx context.Context, world *comm.Team) error {
		requests := make([]*comm.Request, 10240)
		for b.Loop() {
			for tag := range requests {
				requests[tag] = comm.Irecv[byte](world, nil, 0, tag)
			}
			for tag := range slices.Backward(requests) {
				require.NoError(b, comm.Send[byte](ctx, world, nil, 0, tag))
				require.NoError(b, errorOf(comm.WaitSome(ctx, requests...)))
				requests[tag] = nil
			}
		}
		return nil
	}))
}

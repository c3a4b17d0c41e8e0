package comm_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// A contest is calls that race with the end of what they use. Each may fail, but none
// may hang, panic, race, or break the fabric's rules.
type contest struct {
	t       testing.TB
	random  *rand.Rand // which gives both ranks the same numbers
	length  int
	made    atomic.Int64 // calls that have returned
	over    atomic.Bool
	running sync.WaitGroup
}

const (
	// repeats bounds each call, since Close and Destroy wait for posts to end.
	repeats = 12
	// longLength is past the size that any fabric sends eagerly.
	longLength = 40 << 10
)

func newContest(t testing.TB, seed int) *contest {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	return &contest{t: t, random: random, length: []int{1, 1, 600, longLength}[seed%4]}
}

// start repeats each call on a goroutine of its own. One that has failed is repeated
// until finish, so as to meet every stage of the teardown. Prepare chooses its team and
// its window.
func (c *contest) start(ctx context.Context, world *comm.Team, all calls, prepare func(name string, p *pair), allowed ...error) {
	var loops []func()
	for tag, name := range slices.Sorted(maps.Keys(all)) {
		p := pair{ctx: ctx, peer: 1 - world.Rank(), tag: tag, length: c.length}
		prepare(name, &p)
		loops = append(loops, func() {
			for left := repeats; left > 0; runtime.Gosched() {
				err := all[name](p)
				c.made.Add(1)
				is := func(target error) bool { return errors.Is(err, target) }
				switch {
				case err == nil:
					left--
				case !assert.True(c.t, slices.ContainsFunc(allowed, is), "%s: %v", name, err), c.over.Load():
					return
				}
			}
		})
	}
	for _, loop := range loops {
		c.running.Go(loop)
	}
}

// awaitSome returns once fewer than most calls have been made, which may be none.
func (c *contest) awaitSome(most int) {
	for want := int64(c.random.IntN(most)); c.made.Load() < want; {
		runtime.Gosched()
	}
}

// finish follows the teardown, and waits for the calls.
func (c *contest) finish() {
	c.over.Store(true)
	c.running.Wait()
}

// raceWithClose runs every call at once, and closes the job. For odd seeds rank 0
// closes it with a context that has ended.
func raceWithClose(t testing.TB, ctx context.Context, world *comm.Team, seed int) {
	c, all := newContest(t, seed/2), allCalls()
	if seed%2 == 1 {
		delete(all, "Shrink") // after which rank 1 could close the job in good order
	}
	// UCX 1.13 finishes connecting at the first Sync send, and may abort if Close comes during that.
	hello := comm.Isend[byte](world, nil, 1-world.Rank(), 0, comm.Sync)
	require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 1-world.Rank(), 0)))
	require.NoError(t, errorOf(hello.Wait(ctx)))

	window := windowOf[int64](t, ctx, world, len(all)*c.length)
	c.start(ctx, world, all, func(name string, p *pair) {
		p.team, p.window = world, window
		if collectiveCalls[name] != nil {
			p.team = dupOf(t, ctx, world)
		}
	}, comm.ErrClosed, comm.ErrTeamBroken, comm.ErrPeerFailed)
	// Rank 0 may leave abruptly, so rank 1 must need nothing more of it.
	if readyTag := len(all); world.Rank() == 0 {
		require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 1, readyTag)))
	} else {
		comm.Isend[byte](world, nil, 0, readyTag)
	}
	c.awaitSome(len(all))

	switch job := world.Job(); {
	case seed%2 == 0:
		assert.NoError(t, job.Close(ctx))
	case world.Rank() == 0:
		assert.ErrorIs(t, job.Close(endedContext(ctx)), context.Canceled)
	default:
		if err := job.Close(ctx); err != nil { // it is orderly if a Shrink has left rank 0 out by now
			assert.ErrorIs(t, err, comm.ErrPeerFailed)
		}
	}
	c.finish()
}

func TestEveryCallRacesWithClose(t *testing.T) {
	t.Setenv("WEFT_LOG", "error") // Close warns of all that it ends
	for seed := range fullOr(16, 8) {
		t.Run("", func(t *testing.T) {
			b := func(t testing.TB, ctx context.Context, world *comm.Team) { raceWithClose(t, ctx, world, seed) }
			if seed%2 == 0 {
				everyRouteAndProcess(t, 2, b)
				return
			}
			everyRouteThatSurvives(t, b)
		})
	}
}

// everyRouteThatSurvives is everyRouteAndProcess for a job of two, of which one fails.
func everyRouteThatSurvives(t *testing.T, b body) {
	inProcess(t, 2, b)
	t.Run("messages", func(t *testing.T) {
		runLocal(t, "loopback", 2, b, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return plainFabric{f} }))
	})
	t.Run("native", func(t *testing.T) { runLocal(t, "loopback", 2, b, newAdapter(t, "some").option()) })
	proctest.EachFabric(t, func(t *testing.T, fabric string) { runProcesses(t, fabric, 2, b) })
}

func TestEveryCallRacesWithDestroy(t *testing.T) {
	t.Setenv("WEFT_CHECK", "1") // or members that differ on their collectives may wait for ever
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for seed, name := range slices.Sorted(maps.Keys(collectiveCalls)) {
			c, team := newContest(t, seed), dupOf(t, ctx, world)
			c.length = min(c.length, fullOr(longLength, 600))
			all := maps.Clone(teamCalls)
			all[name] = collectiveCalls[name]
			if name == "Quiesce" { // which would report a post that has come before its Handle
				require.NoError(t, team.Handle(slices.Index(slices.Sorted(maps.Keys(all)), "Post"), ignorePost))
			}
			c.start(ctx, world, all, func(_ string, p *pair) { p.team = team }, comm.ErrClosed, comm.ErrTeamBroken, comm.ErrMismatch)
			c.awaitSome(len(teamCalls))

			// The members may well differ on how many collectives come before it. It is
			// refused while the team has a window.
			err := team.Destroy(ctx)
			for errors.Is(err, comm.ErrMismatch) || errors.Is(err, comm.ErrInvalid) {
				runtime.Gosched()
				err = team.Destroy(ctx)
			}
			assert.NoError(t, err, name)
			c.finish()
		}
		requireWorking(t, ctx, world)
	})
}

func TestEveryCallRacesWithFree(t *testing.T) {
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for seed := range fullOr(16, 4) {
			c := newContest(t, seed)
			window := windowOf[int64](t, ctx, world, len(windowCalls)*c.length)
			c.start(ctx, world, windowCalls, func(_ string, p *pair) { p.window = window }, comm.ErrClosed)
			c.awaitSome(len(windowCalls) * repeats)
			assert.NoError(t, window.Free(ctx))
			c.finish()
		}
	})
}

// An unflushedFabric completes no send of a put's data, and says when it has one.
type unflushedFabric struct {
	fabric.Fabric
	holding chan<- struct{}
}

func (f unflushedFabric) Send(op *fabric.Op) bool {
	if len(op.Buf) != largeSize {
		return f.Fabric.Send(op)
	}
	close(f.holding)
	return false
}

func TestCloseEndsAFreeThatWaitsForAPut(t *testing.T) {
	holding := make(chan struct{})
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[byte](t, ctx, world, largeSize)
		if world.Rank() == 1 {
			require.Error(t, w.Free(ctx))
			return
		}
		put := w.Iput(make([]byte, largeSize), 1, 0)
		<-holding
		freed := make(chan error)
		go func() { freed <- w.Free(ctx) }()
		for w.Local() != nil {
			runtime.Gosched()
		}
		require.ErrorIs(t, world.Job().Close(endedContext(ctx)), context.Canceled)
		require.ErrorIs(t, <-freed, comm.ErrClosed)
		require.ErrorIs(t, errorOf(put.Wait(ctx)), comm.ErrClosed)
	}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return unflushedFabric{f, holding} }))
}

// A pausedFabric delivers nothing while it is paused, and otherwise all that it can in
// one poll. It has no Mapper, so its windows are reached by messages.
type pausedFabric struct {
	fabric.Fabric
	paused *atomic.Bool
}

func (f pausedFabric) Arm() bool { return f.paused.Load() || f.Fabric.Arm() }

func (f pausedFabric) Progress() (worked bool) {
	for !f.paused.Load() && f.Fabric.Progress() {
		worked = true
	}
	return worked
}

func pausable(paused *[2]atomic.Bool) comm.Option {
	return wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric { return pausedFabric{f, &paused[cfg.Rank]} })
}

// Rank 0 calls Close when all that it needs has arrived, and its Fence is about to wake.
// No later message will wake Close, so the Fence must.
func TestCloseOutlastsAFenceThatIsWaking(t *testing.T) {
	t.Setenv("WEFT_SPIN", "0")
	for range 5 {
		var paused [2]atomic.Bool
		fencing := make(chan struct{})
		runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
			w := windowOf[int](t, ctx, world, 1)
			var fence sync.WaitGroup
			defer fence.Wait()
			if world.Rank() == 1 {
				fence.Go(func() { _ = w.Fence(ctx) }) // which Close may or may not interrupt
				<-fencing
				require.NoError(t, world.Job().Close(ctx))
				return
			}
			paused[0].Store(true)
			require.NoError(t, w.Put(ctx, []int{1}, 1, 0))
			fence.Go(func() { _ = w.Fence(ctx) })
			time.Sleep(10 * time.Millisecond) // these only make the order likely
			close(fencing)
			time.Sleep(10 * time.Millisecond)
			paused[0].Store(false)
			require.NoError(t, thirdResult(comm.Iprobe(world, 1, 0)))
			require.NoError(t, world.Job().Close(ctx))
		}, pausable(&paused))
	}
}

func TestCloseNamesTheTargetOfAnUnflushedPut(t *testing.T) {
	var paused [2]atomic.Bool
	away, expired := make(chan struct{}), make(chan struct{})
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int](t, ctx, world, 1)
		if world.Rank() == 1 {
			paused[1].Store(true)
			close(away)
			<-expired
			paused[1].Store(false)
			return
		}
		defer close(expired)
		<-away
		require.NoError(t, w.Put(ctx, []int{1}, 1, 0))
		require.ErrorContains(t, world.Job().Close(interruptible(ctx)), "while waiting for rank 1")
	}, pausable(&paused))
}

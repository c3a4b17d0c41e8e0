package comm_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// oneCore is the environment that "weft run" gives a rank with one core.
var oneCore = []string{"GOMAXPROCS=1", "WEFTRUN_GOMAXPROCS=1"}

// withEnvironment runs a job of two processes on each fabric.
func withEnvironment(t *testing.T, env []string, b body) {
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			proctest.Run(t, 2, env...)
			return
		}
		runProcesses(t, fabric, 2, b)
	})
}

func computeFor(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

// A call that yields its only processor may be away for so long that the background
// goroutine arms the fabric. The call's next poll then disarms it.
func TestARankIsServedAfterACallThatYields(t *testing.T) {
	withEnvironment(t, []string{"GOMAXPROCS=1", "WEFTRUN_GOMAXPROCS=", "WEFT_STALL=0"}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const burst, lastTag, otherTag = 100, 1, 2
		posted, buf := make(chan struct{}, 1), []int{0}
		require.NoError(t, world.Handle(0, func(context.Context, int, []byte) error {
			posted <- struct{}{}
			return nil
		}))
		for range fullOr(40, 10) {
			if world.Rank() == 0 {
				go computeFor(3 * time.Millisecond)
				for range burst {
					comm.Isend(world, buf, 1, 0)
				}
				require.NoError(t, errorOf(comm.Recv(ctx, world, []int{0}, 1, lastTag)))
				<-posted
				continue
			}
			for range burst {
				require.NoError(t, errorOf(comm.Recv(ctx, world, buf, 0, 0)))
			}
			computeFor(4 * time.Millisecond)
			require.NoError(t, comm.Send(ctx, world, buf, 0, otherTag))
			computeFor(200 * time.Microsecond)
			require.NoError(t, comm.Send(ctx, world, buf, 0, lastTag))
			time.Sleep(5 * time.Millisecond)
			require.NoError(t, world.Post(ctx, 0, 0, nil))
		}
	})
}

// The end of a long send does not wake a rank that computes. A goroutine that then begins
// to depend on it must still learn of it, whether it has come by then or not.
func TestALongSendEndsAfterItsRankHasComputed(t *testing.T) {
	withEnvironment(t, oneCore, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const soon, late = 10 * time.Millisecond, 30 * time.Millisecond // each outlasts the driver's timer
		buf := make([]byte, 4<<20)
		for _, delays := range [][2]time.Duration{{soon, late}, {late, soon}} {
			for _, await := range []func(*comm.Request) error{
				func(r *comm.Request) error { return comm.WaitAll(ctx, r) },
				func(r *comm.Request) error { <-r.Done(); return comm.WaitAll(ctx, r) },
			} {
				if world.Rank() == 0 {
					send := comm.Isend(world, buf, 1, 0)
					computeFor(delays[0])
					require.NoError(t, await(send))
					require.NoError(t, comm.Send[byte](ctx, world, nil, 1, 1))
					continue
				}
				time.Sleep(delays[1])
				require.NoError(t, errorOf(comm.Recv(ctx, world, buf, 0, 0)))
				require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 0, 1))) // so that nothing else wakes rank 0
			}
		}
	})
}

// computeUntil has no point at which Go can preempt it but by a signal. So with the
// settings of neverPreempted, nothing else runs on its processor until it returns.
func computeUntil(over *atomic.Bool) {
	for !over.Load() {
	}
}

var neverPreempted = []string{"GODEBUG=asyncpreemptoff=1", "GOGC=off"}

// Whatever would wait for Go to preempt the program waits for ever here, so the test
// needs no clock.
func TestARankWithOneCoreAdvancesWhileItComputes(t *testing.T) {
	const halo = 26
	// Rank 0 begins each, and then computes until rank 1 has finished.
	cases := []struct {
		begin  func(p pair) []*comm.Request
		finish func(p pair) error
	}{
		{
			begin:  func(pair) []*comm.Request { return nil },
			finish: func(p pair) error { return p.window.Get(p.ctx, p.one(), 0, 0) },
		},
		{
			begin:  func(p pair) []*comm.Request { return []*comm.Request{p.irecv()} },
			finish: func(p pair) error { return comm.Send(p.ctx, p.team, p.one(), 0, 0, comm.Sync) },
		},
		{
			begin: func(p pair) (sends []*comm.Request) {
				for range halo {
					sends = append(sends, p.isend())
				}
				return sends
			},
			finish: func(p pair) (err error) {
				for i := 0; i < halo && err == nil; i++ {
					err = p.wait(p.irecv())
				}
				return err
			},
		},
		{
			begin: func(p pair) []*comm.Request {
				return []*comm.Request{comm.Iallreduce(p.team, p.one(), p.one(), comm.Sum)}
			},
			finish: func(p pair) error { return comm.Allreduce(p.ctx, p.team, p.one(), p.one(), comm.Sum) },
		},
		{
			begin: func(p pair) []*comm.Request {
				go func() { assert.NoError(t, teamCalls["Sendrecv"](p)) }()
				return nil
			},
			finish: teamCalls["Sendrecv"],
		},
	}
	withEnvironment(t, append(neverPreempted, oneCore...), func(t testing.TB, ctx context.Context, world *comm.Team) {
		var over atomic.Bool
		require.NoError(t, world.Handle(0, func(context.Context, int, []byte) error {
			over.Store(true)
			return nil
		}))
		p := pair{ctx: ctx, team: world, window: windowOf[int64](t, ctx, world, longLength), peer: 1 - world.Rank()}
		for _, c := range cases {
			// After steady polling the spare processor must first be given back.
			for _, barriers := range []int{1, 2000} {
				for _, p.length = range []int{1, longLength} {
					over.Store(false)
					for range barriers {
						require.NoError(t, comm.Barrier(ctx, world))
					}
					if world.Rank() == 0 {
						requests := c.begin(p)
						computeUntil(&over)
						require.NoError(t, comm.WaitAll(ctx, requests...))
					} else {
						require.NoError(t, c.finish(p))
						require.NoError(t, world.Post(ctx, 0, 0, nil))
					}
				}
			}
		}
	})
}

func TestGOMAXPROCSIsRaisedOnlyIfNobodyChoseIt(t *testing.T) {
	for name, c := range map[string]struct {
		env           []string
		call          int // what the program sets before Init, if anything
		before, inJob int
	}{
		"one core":               {env: oneCore, before: 1, inJob: 2},
		"several cores":          {env: []string{"GOMAXPROCS=3", "WEFTRUN_GOMAXPROCS=3"}, before: 3, inJob: 3},
		"the user's":             {env: []string{"GOMAXPROCS=1", "WEFTRUN_GOMAXPROCS="}, before: 1, inJob: 1},
		"a wrapper script's":     {env: []string{"GOMAXPROCS=1", "WEFTRUN_GOMAXPROCS=3"}, before: 1, inJob: 1},
		"the program's, by call": {env: []string{"GOMAXPROCS=3", "WEFTRUN_GOMAXPROCS=3"}, call: 1, before: 1, inJob: 1},
	} {
		t.Run(name, func(t *testing.T) {
			if !proctest.IsRank() {
				proctest.Run(t, 1, c.env...)
				return
			}
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.call))
			require.Equal(t, c.before, runtime.GOMAXPROCS(0))
			job := joinJob(t, processFabrics()[0])
			require.Equal(t, c.inJob, runtime.GOMAXPROCS(0))
			require.NoError(t, job.Close(t.Context()))
			require.Equal(t, c.before, runtime.GOMAXPROCS(0))
		})
	}
}

// A pollCounter counts calls of Progress.
type pollCounter struct {
	fabric.Fabric
	polls *atomic.Int64
}

func (f pollCounter) Progress() bool {
	f.polls.Add(1)
	return f.Fabric.Progress()
}

// immediateRMA completes every get and atomic within its call, as UCX does over shared
// memory.
type immediateRMA struct{ fabric.RMA }

func (immediateRMA) Get(*fabric.Op, fabric.Remote, int) bool { return true }

func (immediateRMA) Atomic(*fabric.Op, fabric.Remote, int, fabric.Atomic) bool { return true }

func TestPollingAWindowPollsTheFabric(t *testing.T) {
	const reads, readsPerPoll = 40_000, 400
	var polls atomic.Int64
	routes := map[string]func(fabric.Fabric, fabric.Config) fabric.Fabric{
		"mapped": func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return pollCounter{f, &polls} },
		"native": func(f fabric.Fabric, _ fabric.Config) fabric.Fabric {
			return struct {
				fabric.Fabric
				fabric.RMA
			}{pollCounter{f, &polls}, immediateRMA{&adapterPort{adapter: newAdapter(t, "all")}}}
		},
	}
	for route, wrap := range routes {
		runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
			p := pair{ctx: ctx, window: windowOf[int64](t, ctx, world, 1), length: 1}
			for _, name := range []string{"Get", "Iget", "FetchAdd", "FetchOr", "Swap"} {
				before := polls.Load()
				for range reads {
					require.NoError(t, windowCalls[name](p))
				}
				assert.Greater(t, polls.Load()-before, int64(reads/readsPerPoll), "%s on %s memory", name, route)
			}
		}, wrapFabric(wrap))
	}
}

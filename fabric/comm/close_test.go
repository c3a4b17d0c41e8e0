package comm_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

var withoutWarnings = comm.WithLogger(slog.New(slog.DiscardHandler))

func TestCloseMayBeRepeated(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var closers sync.WaitGroup
		for range 3 {
			closers.Go(func() { assert.NoError(t, world.Job().Close(ctx)) })
		}
		closers.Wait()
		require.NoError(t, world.Job().Close(endedContext(ctx)))
		for _, p := range pointToPoints {
			require.ErrorIs(t, p.call(ctx, world, 1-world.Rank(), 0), comm.ErrClosed, p.name)
		}
		require.ErrorIs(t, comm.Barrier(ctx, world), comm.ErrClosed)
	})
}

func TestCloseFailsWhatIsUnmatched(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer := 1 - world.Rank()
		recv, p := comm.Irecv(world, []int{0}, peer, 1), comm.RecvInit(world, []int{0}, comm.AnySource, 1)
		require.NoError(t, p.Start())
		done := recv.Done()
		comm.Isend(world, make([]byte, largeSize), peer, 2)
		m, err := comm.Mprobe(ctx, world, peer, 2)
		require.NoError(t, err)
		var blocked sync.WaitGroup
		blocked.Go(func() { assert.ErrorIs(t, waitForever(ctx, world), comm.ErrClosed) })
		blocked.Go(func() { assert.ErrorIs(t, secondResult(comm.Probe(ctx, world, peer, 1)), comm.ErrClosed) })
		blocked.Go(func() { assert.ErrorIs(t, thirdResult(comm.WaitAny(ctx, recv)), comm.ErrClosed) })
		time.Sleep(moment)

		require.NoError(t, world.Job().Close(ctx))
		blocked.Wait()
		<-done
		require.ErrorIs(t, comm.FinishAll(ctx, p), comm.ErrClosed)
		require.ErrorIs(t, secondResult(comm.Mrecv[byte](ctx, m, nil)), comm.ErrClosed)
		require.False(t, recv.Cancel())
	}, withoutWarnings)
}

func TestCloseFinishesMatchedTransfers(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer, buf := 1-world.Rank(), make([]byte, 8*largeSize)
		send := comm.Isend(world, noise(len(buf), world.Rank()), peer, 0)
		require.NoError(t, secondResult(comm.Probe(ctx, world, peer, 0)))
		recv := comm.Irecv(world, buf, peer, 0)
		require.NoError(t, world.Job().Close(ctx))
		require.NoError(t, comm.WaitAll(endedContext(ctx), send, recv))
		require.True(t, bytes.Equal(noise(len(buf), peer), buf))
	})
}

func TestMessagesOfAClosingRankCanBeReceived(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		switch world.Rank() {
		case 0:
			require.NoError(t, comm.Send(ctx, world, noise(largeSize, 0), 2, 0, comm.Buffered))
			comm.Isend(world, noise(8, 1), 2, 0)
			comm.Isend(world, noise(largeSize, 2), 2, 0)
		case 2:
			time.Sleep(moment)
			for i, size := range []int{largeSize, 8, largeSize} {
				recvNoise(t, ctx, world, 0, 0, size, i)
			}
		}
	})
}

// The sender is closing before the receiver is, so it learns which of its sends
// were discarded, although they share a tag.
func TestCloseTellsReceivedSendsFromDiscarded(t *testing.T) {
	for name, later := range map[string]struct {
		size int
		mode comm.Mode
	}{"alike": {8 * largeSize, comm.Sync}, "small": {8, 0}, "buffered": {8 * largeSize, comm.Buffered}} {
		t.Run(name, func(t *testing.T) {
			eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
				closing := make(chan struct{})
				runLocal(t, fabric, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
					buf := make([]byte, 8*largeSize)
					if world.Rank() == 1 {
						<-closing
						require.NoError(t, secondResult(comm.Probe(ctx, world, 0, 0)))
						comm.Irecv(world, buf, 0, 0)
						return
					}
					received := comm.Isend(world, buf, 1, 0, comm.Sync)
					discarded := comm.Isend(world, buf[:later.size], 1, 0, later.mode)
					go func() {
						defer close(closing)
						assert.ErrorIs(t, waitForever(ctx, world), comm.ErrClosed)
					}()
					require.NoError(t, world.Job().Close(ctx))
					require.NoError(t, comm.WaitAll(ctx, received))
					if later.mode == comm.Sync {
						require.ErrorIs(t, comm.WaitAll(ctx, discarded), comm.ErrClosed)
					}
				}, withoutWarnings)
			})
		})
	}
}

// A tardyFabric keeps back synchronous sends until a moment after the next flush has begun, and
// ahead of that flush. Each is its context's last.
type tardyFabric struct {
	fabric.Fabric
	pause time.Duration
	kept  []*fabric.Op
}

func (f *tardyFabric) Send(op *fabric.Op) bool {
	if op.Flags&fabric.Sync == 0 {
		return f.Fabric.Send(op)
	}
	f.kept = append(f.kept, op)
	return false
}

func (f *tardyFabric) Flush(op *fabric.Op) bool {
	time.Sleep(f.pause)
	for _, send := range f.kept {
		if f.Fabric.Send(send) {
			panic("a synchronous send has completed at once")
		}
	}
	f.kept = nil
	return f.Fabric.Flush(op)
}

// The receiver has flushed by the time that it discards the message, and reports that to the sender.
func TestCloseFailsASendThatIsDiscardedLate(t *testing.T) {
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		if world.Rank() == 0 {
			r := comm.Isend(team, []int{0}, 1, 0, comm.Sync)
			require.NoError(t, world.Job().Close(ctx))
			require.ErrorIs(t, comm.WaitAll(ctx, r), comm.ErrClosed)
		}
	}, withoutWarnings, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		return &tardyFabric{Fabric: f, pause: moment * time.Duration(1-cfg.Rank)}
	}))
}

// A lossyDiscarder fails its first wildcard receive with no buffer, as a fabric does if the sender of
// the matched message dies. It does not say who that was.
type lossyDiscarder struct {
	fabric.Fabric
	used bool
}

func (f *lossyDiscarder) Recv(op *fabric.Op) bool {
	if f.used || op.Peer != fabric.AnySource || op.Buf != nil {
		return f.Fabric.Recv(op)
	}
	f.used, op.Err = true, &fabric.PeerError{}
	return true
}

func TestCloseReportsNoDiscardThatHasFailed(t *testing.T) {
	var log strings.Builder
	runLocal(t, "loopback", 1, func(testing.TB, context.Context, *comm.Team) {}, logInto(&log),
		wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return &lossyDiscarder{Fabric: f} }))
	require.NotContains(t, log.String(), "discarded")
}

func TestCloseFailsABlockedSend(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var senders sync.WaitGroup
		senders.Go(func() { assert.ErrorIs(t, comm.Send(ctx, world, []int{1}, 0, 0, comm.Sync), comm.ErrClosed) })
		require.NoError(t, secondResult(comm.Probe(ctx, world, 0, 0)))
		require.NoError(t, world.Job().Close(ctx))
		senders.Wait()
	}, withoutWarnings)
}

func TestCloseWhileOthersStillSend(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank()%2 == 0 {
			return
		}
		time.Sleep(moment)
		buf := make([]byte, largeSize)
		for i := range scaled(2000) {
			size := 8
			if i%100 == 0 {
				size = largeSize
			}
			require.NoError(t, comm.Send(ctx, world, buf[:size], 2*(i%2), 0))
		}
		require.NoError(t, comm.Send(ctx, world, buf, 2, 0, comm.Sync))
	}, withoutWarnings)
}

func TestCloseWarnsOfDiscardedMessages(t *testing.T) {
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		var text strings.Builder
		runLocal(t, fabric, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
			if world.Rank() == 1 {
				comm.Isend(world, make([]byte, 12), 0, 34)
				comm.Isend(world, make([]byte, largeSize), 0, 35)
			}
		}, logInto(&text))
		require.Equal(t, 1, strings.Count(text.String(), "rank=0"), text.String())
		require.Contains(t, text.String(), `rank=0 count=2 first="12 bytes on world from rank 1, tag 34"`)

		text.Reset()
		runLocal(t, fabric, 2, exchangeEverySize, logInto(&text))
		require.Empty(t, text.String())
	})
}

func TestCloseRunsHandlersAndFlushesWindows(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const hops = 30
		next, handled := (world.Rank()+1)%3, 0
		require.NoError(t, world.Handle(0, func(ctx context.Context, _ int, payload []byte) error {
			if handled++; len(payload) == 1 {
				return nil
			}
			return world.Post(ctx, next, 0, payload[1:])
		}))
		window, err := comm.NewWindow[byte](ctx, world, largeSize)
		require.NoError(t, err)
		put := window.Iput(noise(largeSize, 0), next, 0)
		require.NoError(t, world.Post(ctx, next, 0, make([]byte, hops)))
		require.NoError(t, world.Job().Close(ctx))
		require.Equal(t, hops, handled)
		require.NoError(t, comm.WaitAll(endedContext(ctx), put))
	})
}

func TestCloseWaitsForNobodyOnceItsContextEnds(t *testing.T) {
	for name, ending := range map[string]func(context.Context) context.Context{"before": endedContext, "during": interruptible} {
		t.Run(name, func(t *testing.T) {
			eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
				runLocal(t, fabric, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
					if world.Rank() == 0 {
						_, err := comm.Recv[byte](ctx, world, nil, 1, 0)
						requireDeathOf(t, 1, err)
						require.ErrorIs(t, world.Job().Close(ctx), comm.ErrPeerFailed)
						return
					}
					send := comm.Isend(world, make([]byte, largeSize), 0, 1, comm.Sync)
					require.ErrorIs(t, world.Job().Close(ending(ctx)), context.Canceled)
					require.ErrorIs(t, comm.WaitAll(ctx, send), comm.ErrClosed)
				})
			})
		})
	}
}

func TestCloseFreesEveryDescriptor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		run := func() {
			runLocal(t, fabric, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
				require.NoError(t, comm.Barrier(ctx, world))
			})
			if fabric != "mxm" { // which cannot close without its peers, and is left to the process's end
				require.Error(t, tryLocal(t, fabric, 3, failOnRankOne(explode)))
			}
		}
		run() // the runtime and a vendor's library keep some for good
		before := descriptors()
		run()
		require.LessOrEqual(t, descriptors(), before)
	})
}

func TestCloseEndsWhatIsInFlight(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		out, in := make([]byte, largeSize), make([]byte, largeSize)
		var left []*comm.Request
		for _, err := range []error{
			comm.Send(interruptible(ctx), world, out, 0, 0, comm.Sync),
			secondResult(comm.Sendrecv(interruptible(ctx), world, out, 0, 1, in, 0, 2)),
			secondResult(comm.Sendrecv(interruptible(ctx), world, out[:1], 0, 3, in, 0, 4)),
		} {
			require.ErrorIs(t, err, context.Canceled)
			if inFlight := (*comm.InFlightError)(nil); errors.As(err, &inFlight) {
				require.ErrorContains(t, err, "still in flight")
				left = append(left, inFlight.Request)
			}
		}
		require.NoError(t, world.Job().Close(ctx))
		for _, r := range left {
			require.ErrorIs(t, comm.WaitAll(endedContext(ctx), r), comm.ErrClosed)
		}
	}, withoutWarnings)
}

// A team of one sums its counts without a message, and so without waiting.
func TestALoneRankClosesWithPostsOnTheirWay(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, err := world.Dup(ctx)
		require.NoError(t, err)
		for range 5000 {
			require.NoError(t, team.Post(ctx, 0, 0, nil))
		}
		require.NoError(t, team.Release())
	})
}

package comm_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

func TestPersistentRequestsRepeat(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer := 1 - world.Rank()
		for _, length := range []int{2, largeSize / 8} {
			for _, opts := range [][]comm.Opt{nil, {comm.Sync}, {comm.Buffered}, {comm.Strided(2, 1, length-1)}} {
				out, in := make([]int64, length), make([]int64, length)
				send, recv := comm.SendInit(world, out, peer, 1, opts...), comm.RecvInit(world, in, comm.AnySource, comm.AnyTag)
				require.NoError(t, comm.FinishAll(ctx, send, nil, recv), "one that never started is complete")
				for round := range int64(5) {
					out[0] = 10*round + int64(world.Rank())
					require.NoError(t, comm.StartAll(recv, nil, send))
					require.NoError(t, comm.FinishAll(ctx, recv, send))
					require.Equal(t, 10*round+int64(peer), in[0])
					status, done, err := recv.Test()
					require.NoError(t, err)
					require.True(t, done)
					require.Equal(t, [2]int{peer, 1}, [2]int{status.Source, status.Tag})
				}
			}
		}
	})
}

func TestPersistentRequestOutlivesItsErrors(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := []int{0}
		p := comm.RecvInit(world, buf, 0, 0)
		require.False(t, p.Cancel())
		require.NoError(t, p.Start())
		require.ErrorIs(t, p.Start(), comm.ErrInvalid)
		require.ErrorIs(t, comm.StartAll(p), comm.ErrInvalid)
		require.ErrorIs(t, comm.FinishAll(interruptible(ctx), p), context.Canceled)
		require.ErrorIs(t, p.Start(), comm.ErrInvalid, "an interrupted wait leaves it active")

		done := p.Done()
		require.True(t, p.Cancel())
		<-done
		require.ErrorIs(t, comm.FinishAll(ctx, p), comm.ErrCanceled)

		long := comm.Isend(world, []int{1, 2}, 0, 0)
		_, err := comm.Probe(ctx, world, 0, 0)
		require.NoError(t, err)
		require.NoError(t, p.Start())
		require.ErrorIs(t, comm.FinishAll(ctx, p), comm.ErrTruncated)

		require.NoError(t, p.Start())
		require.NoError(t, comm.Send(ctx, world, []int{5}, 0, 0))
		require.NoError(t, errors.Join(comm.FinishAll(ctx, p), comm.WaitAll(ctx, long)))
		require.Equal(t, []int{5}, buf)
	})
}

func TestAPersistentIsActiveUntilItsResultIsReported(t *testing.T) {
	require.NoError(t, comm.Local(t.Context(), 1, func(ctx context.Context, world *comm.Team) error {
		p := comm.SendInit(world, []int{1}, comm.ProcNull, 0)
		for _, report := range []func() error{
			func() error { _, err := p.Wait(ctx); return err },
			func() error { _, _, err := p.Test(); return err },
			func() error { return comm.FinishAll(ctx, p) },
		} {
			assert.NoError(t, p.Start())
			assert.ErrorIs(t, p.Start(), comm.ErrInvalid)
			assert.NoError(t, report())
		}
		return p.Start()
	}))
}

// A hookedFabric counts sends, and lets a test act in the middle of one poll.
type hookedFabric struct {
	fabric.Fabric
	sends    atomic.Int64
	nextPoll atomic.Pointer[func()]
}

func (f *hookedFabric) Send(op *fabric.Op) bool {
	f.sends.Add(1)
	return f.Fabric.Send(op)
}

// Progress finishes all that it can before it calls the hook. It then reports no work,
// after which an oversubscribed rank lets other goroutines take the lock.
func (f *hookedFabric) Progress() bool {
	hook := f.nextPoll.Swap(nil)
	if hook == nil {
		return f.Fabric.Progress()
	}
	for f.Fabric.Progress() {
		continue
	}
	(*hook)()
	return false
}

// A Buffered send that does not fit polls, and another goroutine may come in meanwhile. If
// that one's Wait returns before anything is sent, only one of their two Starts may succeed.
func TestBufferedPersistentIsNotSentTwice(t *testing.T) {
	const limit = 1 << 20
	t.Setenv("WEFT_BUFFERED_LIMIT", strconv.Itoa(limit))
	hooked := new(hookedFabric)
	wrap := wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank != 0 {
			return f
		}
		hooked.Fabric = f
		return hooked
	})
	runLocal(t, "loopback", runtime.GOMAXPROCS(0)+1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		large := make([]byte, limit)
		for cameIn := world.Rank() != 0; !cameIn; {
			p := comm.SendInit(world, []byte{1}, 0, 1, comm.Buffered)
			require.NoError(t, comm.Send(ctx, world, large, 0, 0, comm.Buffered))
			makesRoom := comm.Irecv(world, large, 0, 0)

			before, other := hooked.sends.Load(), make(chan error)
			comeIn := func() {
				go func() {
					_, err := p.Wait(ctx)
					cameIn = hooked.sends.Load() == before
					other <- errors.Join(err, p.Start())
				}()
			}
			hooked.nextPoll.Store(&comeIn)
			err := p.Start()
			require.NoError(t, comm.WaitAll(ctx, makesRoom))
			err = errors.Join(err, <-other)

			if cameIn {
				require.ErrorIs(t, err, comm.ErrInvalid, "both Starts succeeded")
				require.Equal(t, before+1, hooked.sends.Load())
			}
			for range hooked.sends.Load() - before {
				require.NoError(t, errorOf(comm.Recv(ctx, world, []byte{0}, 0, 1)))
			}
		}
		require.NoError(t, comm.Barrier(ctx, world))
	}, wrap)
}

package comm_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// Rank 1 writes to rank 0, and tells rank 2, who reads.
func TestFlushMakesPutsVisibleToAll(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[uint64](t, ctx, world, 1<<17)
		for round, n := range []int{1, 1 << 17, 300, 1 << 15, 2, 1 << 17} {
			src := motifOf(round).vector(0, n)
			switch world.Rank() {
			case 1:
				w.Iput(src[1:], 0, 1) // a flush covers it, complete or not
				w.Iput(src[:1], 0, 0)
				if round%2 == 0 {
					require.NoError(t, w.Flush(ctx, 0))
				} else {
					require.NoError(t, w.FlushAll(ctx))
				}
				require.NoError(t, comm.Send[byte](ctx, world, nil, 2, 0))
			case 2:
				require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 1, 0)))
				got := make([]uint64, n)
				require.NoError(t, w.Get(ctx, got, 0, 0))
				require.True(t, slices.Equal(src, got), n)
			}
			require.NoError(t, comm.Barrier(ctx, world))
		}
	})
}

func TestLaterAccessesDelayNoFlushOrFence(t *testing.T) {
	everyRoute(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const n = 1 << 10
		w, peer := windowOf[byte](t, ctx, world, 2*n+1), 1-world.Rank()
		var stop atomic.Bool
		var stream sync.WaitGroup
		stream.Go(func() { // something is always under way
			var bufs [8][n]byte
			var reqs [8]*comm.Request
			for i := 0; !stop.Load(); i = (i + 1) % len(reqs) {
				assert.NoError(t, comm.WaitAll(ctx, reqs[i]))
				assert.NoError(t, w.Put(ctx, bufs[i][:], peer, 0))
				reqs[i] = w.Iget(bufs[i][:], peer, n)
				runtime.Gosched()
			}
			assert.NoError(t, comm.WaitAll(ctx, reqs[:]...))
		})
		defer stream.Wait()
		defer stop.Store(true)
		for round := range byte(10) {
			require.NoError(t, errors.Join(w.Put(ctx, []byte{round}, peer, 2*n), w.Flush(ctx, peer), w.Fence(ctx)))
			require.Equal(t, round, w.Local()[2*n])
			require.NoError(t, comm.Barrier(ctx, world))
		}
	})
}

func TestCloseFlushesWindows(t *testing.T) {
	src := motifOf(1).vector(0, 1<<17)
	putAndLeave := func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[uint64](t, ctx, world, 2*len(src))
		switch world.Rank() {
		case 1: // toward a rank that is already in Close
			for range 20 {
				require.NoError(t, errors.Join(w.Put(ctx, src[:1000], 0, len(src)), w.Flush(ctx, 0)))
			}
			fallthrough
		case 2:
			put := w.Iput(src, 2*(world.Rank()%2), 0)
			require.NoError(t, world.Job().Close(ctx))
			require.NoError(t, comm.WaitAll(ctx, put))
			require.ErrorIs(t, w.Put(ctx, src, 0, 0), comm.ErrClosed)
			require.Nil(t, w.Local())
		}
	}
	everyRouteAndProcess(t, 3, putAndLeave)

	t.Run("landed", func(t *testing.T) { // only a double's memory outlives Close
		a := newAdapter(t, "all")
		runLocal(t, "loopback", 3, putAndLeave, a.option())
		written := slices.DeleteFunc(a.regions, func(region []byte) bool { return region[8*len(src)-1] == 0 })
		require.Len(t, written, 2)
	})
}

func TestDeathDuringOneSidedAccess(t *testing.T) {
	outlive(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team, die func()) {
		src := make([]int64, 1<<15)
		w := windowOf[int64](t, ctx, world, 2*len(src))
		die()
		var err error
		for err == nil {
			err = errors.Join(w.Put(ctx, src, 2, world.Rank()*len(src)), w.Flush(ctx, 2))
		}
		require.ErrorIs(t, err, comm.ErrPeerFailed)
		requireDeathOf(t, 2, w.Fence(ctx))
		require.ErrorIs(t, errorOf(comm.Recv[byte](ctx, world, nil, 2, 0)), comm.ErrPeerFailed)
		for i, err := range append(everyWindowCall(ctx, w, 2, 0), w.Flush(ctx, 2)) {
			var peer *comm.PeerError
			require.ErrorAs(t, err, &peer, "call %d", i)
			require.Equal(t, 2, peer.Rank)
		}

		peer := 1 - world.Rank()
		require.NoError(t, errors.Join(append(everyWindowCall(ctx, w, peer, 0), w.Flush(ctx, peer))...))
		_, _ = comm.Sendrecv[byte](ctx, world, nil, peer, 0, nil, peer, 0) // it ends either way once the peer is done
		requireDeathOf(t, 2, w.Free(ctx))
	})
}

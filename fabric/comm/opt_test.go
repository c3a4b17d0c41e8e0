package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestSyncWaitsForItsMatch(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{0, 8, 50 << 10, largeSize} {
			if world.Rank() == 0 {
				r := comm.Isend(world, noise(size, 0), 1, 0, comm.Sync)
				awaitCue(t, ctx, world, 1)
				requirePending(t, r)
				cue(t, ctx, world, 1)
				require.NoError(t, comm.WaitAll(ctx, r))
				continue
			}
			_, err := comm.Probe(ctx, world, 0, 0)
			require.NoError(t, err)
			cue(t, ctx, world, 0)
			awaitCue(t, ctx, world, 0)
			recvNoise(t, ctx, world, 0, 0, size, 0)
		}
	})
}

func TestBufferedSendsACopy(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer := 1 - world.Rank()
		for _, size := range []int{0, 8, largeSize} {
			buf := noise(size, 0)
			require.NoError(t, comm.Send(ctx, world, buf, peer, 0, comm.Buffered))
			copy(buf, noise(size, 1))
			_, done, err := comm.Isend(world, buf, peer, 0, comm.Buffered).Test()
			require.NoError(t, err)
			require.True(t, done)
			clear(buf)
			require.NoError(t, comm.Barrier(ctx, world))
			recvNoise(t, ctx, world, peer, 0, size, 0)
			recvNoise(t, ctx, world, peer, 0, size, 1)
		}
	})
}

func TestBufferedHolds64MiB(t *testing.T) {
	runLocal(t, fabrics()[0], 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, comm.Send(ctx, world, make([]byte, 64<<20), 0, 0, comm.Buffered))
		status, err := comm.Recv[byte](ctx, world, nil, 0, 0)
		require.ErrorIs(t, err, comm.ErrTruncated)
		require.Equal(t, 64<<20, status.Bytes)
	})
}

func TestBufferedLimit(t *testing.T) {
	t.Setenv("WEFT_BUFFERED_LIMIT", "4M")
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for range 2 { // receiving frees the room
			if world.Rank() == 1 {
				sent, _, err := comm.RecvValue[int](ctx, world, 0, 1)
				require.NoError(t, err)
				for range sent + 1 {
					recvNoise(t, ctx, world, 0, 0, largeSize, 0)
				}
				continue
			}
			buf, sent := noise(largeSize, 0), 0
			err := comm.Send(ctx, world, buf, 1, 0, comm.Buffered)
			for ; err == nil; err = comm.Send(ctx, world, buf, 1, 0, comm.Buffered) {
				sent++
				require.Less(t, sent, 1000)
			}
			require.ErrorIs(t, err, comm.ErrExhausted)
			require.ErrorContains(t, err, "WEFT_BUFFERED_LIMIT")
			require.GreaterOrEqual(t, sent, 3) // one may be left from the last round
			require.NoError(t, comm.SendValue(ctx, world, sent, 1, 1))
			require.NoError(t, comm.Send(ctx, world, buf, 1, 0, comm.Sync))
		}
	})
}

func TestBadOpts(t *testing.T) {
	runLocal(t, fabrics()[0], 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf, layout := make([]int, 4), comm.Strided(2, 1, 2)
		for text, opts := range map[string][]comm.Opt{
			"Opt is nil":             {nil},
			"layout is nil":          {(*comm.Layout)(nil)},
			"two layouts":            {layout, layout},
			"both Sync and Buffered": {comm.Sync, comm.Buffered},
			"there is no Mode(9)":    {comm.Mode(9)},
		} {
			err := comm.Send(ctx, world, buf, 0, 0, opts...)
			require.ErrorIs(t, err, comm.ErrInvalid)
			require.ErrorContains(t, err, text)
		}
		_, err := comm.Recv(ctx, world, buf, 0, 0, comm.Ready)
		require.ErrorIs(t, err, comm.ErrInvalid)
		require.ErrorContains(t, err, "Ready is a mode for sends")
	})
}

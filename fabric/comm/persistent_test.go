package comm_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

package comm_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestPollingAloneSeesAMessage(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{0, 8, largeSize} {
			want := comm.Status{Tag: 4, Bytes: size}
			if world.Rank() == 0 {
				awaitCue(t, ctx, world, 1)
				require.NoError(t, comm.Send(ctx, world, noise(size, 1), 1, 4))
				require.NoError(t, comm.Send(ctx, world, noise(size, 2), 1, 4))
				continue
			}
			_, found, err := comm.Iprobe(world, comm.AnySource, comm.AnyTag)
			require.NoError(t, err)
			require.False(t, found)
			cue(t, ctx, world, 0)
			for range 2 { // a probe leaves the message there
				status, err := pollUntilDone(func() (comm.Status, bool, error) { return comm.Iprobe(world, comm.AnySource, comm.AnyTag) })
				require.NoError(t, err)
				require.Equal(t, want, status)
			}
			recvNoise(t, ctx, world, 0, 4, size, 1)

			var m *comm.Message
			for m == nil {
				m, err = comm.Improbe(world, 0, 4)
				require.NoError(t, err)
			}
			require.Equal(t, want, m.Status())
			require.NoError(t, m.Discard())
		}
	})
}

func TestClaimedMessageIsReceivedOnce(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{8, largeSize} {
			if world.Rank() == 0 {
				var sends []*comm.Request
				for i := range 4 {
					sends = append(sends, comm.Isend(world, noise(size, i), 1, 0, comm.Sync))
				}
				require.NoError(t, comm.WaitAll(ctx, sends...), "also that of the discarded message")
				continue
			}
			var claimed [3]*comm.Message
			for i := range claimed {
				var err error
				claimed[i], err = comm.Mprobe(ctx, world, 0, 0)
				require.NoError(t, err)
			}
			recvNoise(t, ctx, world, 0, 0, size, 3)

			// A refused receive leaves the claim.
			buf := make([]byte, size)
			_, err := comm.Mrecv(endedContext(ctx), claimed[2], buf)
			require.ErrorIs(t, err, context.Canceled)
			_, err = comm.Mrecv(ctx, claimed[2], []string{""})
			require.ErrorIs(t, err, comm.ErrType)
			require.ErrorIs(t, comm.WaitAll(ctx, comm.Imrecv(claimed[2], buf, comm.Sync)), comm.ErrInvalid)

			status, err := comm.Mrecv(ctx, claimed[2], buf)
			require.NoError(t, err)
			require.Equal(t, claimed[2].Status(), status)
			require.True(t, bytes.Equal(noise(size, 2), buf))
			require.NoError(t, claimed[1].Discard())
			r := comm.Imrecv(claimed[0], buf)
			require.False(t, r.Cancel(), "it has matched")
			require.NoError(t, comm.WaitAll(ctx, r))
			require.True(t, bytes.Equal(noise(size, 0), buf))

			for _, m := range claimed {
				_, err := comm.Mrecv(ctx, m, buf)
				require.ErrorIs(t, err, comm.ErrInvalid)
				require.ErrorIs(t, comm.WaitAll(ctx, comm.Imrecv(m, buf)), comm.ErrInvalid)
				require.ErrorIs(t, m.Discard(), comm.ErrInvalid)
			}
		}
	})
}

func TestInterruptedProbesClaimNothing(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		_, err := comm.Probe(interruptible(ctx), world, 0, 0)
		require.ErrorIs(t, err, context.Canceled)
		m, err := comm.Mprobe(interruptible(ctx), world, comm.AnySource, comm.AnyTag)
		require.EqualError(t, err, "probe on world from any rank, any tag: context canceled")
		require.Nil(t, m)
		send := comm.Isend(world, noise(8, 0), 0, 0)
		recvNoise(t, ctx, world, 0, 0, 8, 0)
		require.NoError(t, comm.WaitAll(ctx, send))
	})
}

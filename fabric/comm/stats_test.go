package comm_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

func TestStats(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		job, peer := world.Job(), 1-world.Rank()
		sends := []*comm.Request{
			comm.Isend(world, noise(8, 0), peer, 0),
			comm.Isend(world, noise(largeSize, 0), peer, 0),
			comm.Isend(world, noise(100, 0), comm.ProcNull, 0),
		}
		if r := comm.Isend(world, noise(50, 0), peer, 1, comm.Sync); r.Cancel() {
			require.NoError(t, comm.Send(ctx, world, noise(50, 0), peer, 1, comm.Buffered))
		} else {
			sends = append(sends, r)
		}
		recvNoise(t, ctx, world, peer, 1, 50, 0)
		recvNoise(t, ctx, world, peer, 0, 8, 0)
		recvNoise(t, ctx, world, peer, 0, largeSize, 0)
		require.NoError(t, comm.WaitAll(ctx, sends...))

		stats := job.Stats()
		require.EqualValues(t, 3, stats.Messages)
		require.EqualValues(t, 8+largeSize+50, stats.Bytes)
		// A vendor's library need not reveal the rest.
		if slices.Contains([]string{"loopback", "shm", "tcp"}, job.FabricName()) {
			require.GreaterOrEqual(t, stats.PeakUnmatched, 2)
			require.True(t, slices.ContainsFunc(stats.Sent, func(sent fabric.Traffic) bool {
				return sent.Link == job.FabricName() && sent.Protocol == "rendezvous" && sent.Bytes >= largeSize
			}), "%+v", stats.Sent)
		}

		dup, err := world.Dup(ctx)
		require.NoError(t, err)
		require.NoError(t, dup.Destroy(ctx))
		require.NoError(t, job.Close(ctx))
		stats = job.Stats()
		require.Equal(t, [3]int64{0, 1, 1}, [3]int64{stats.Splits, stats.Dups, stats.Destroys})
		require.Greater(t, stats.Messages, int64(3))
	})
}

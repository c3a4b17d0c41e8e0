package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// More receives wait than a rank keeps operations for. They end in every way that a
// receive can, and their operations then serve the next round.
func TestReceivesEndInEveryWayAndServeAgain(t *testing.T) {
	const count = 20_000
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for range 2 {
			team, err := world.Dup(ctx)
			require.NoError(t, err)
			other := 1 - team.Rank()
			got, requests := make([]int32, count), make([]*comm.Request, count)
			for tag := range requests {
				requests[tag] = comm.Irecv(team, got[tag:tag+1], other, tag)
			}
			survivor := comm.Irecv[byte](world, nil, other, comm.AnyTag)

			// By its tag, a receive succeeds, is truncated, is canceled, or is left.
			for tag := 0; tag < count; tag += 4 {
				comm.Isend(team, []int32{int32(tag)}, other, tag)
				comm.Isend(team, []int32{1, 2}, other, tag+1)
				require.True(t, requests[tag+2].Cancel())
			}
			_, err = requests[count-3].Wait(ctx)
			require.ErrorIs(t, err, comm.ErrTruncated)
			require.NoError(t, team.Destroy(ctx))
			for tag, r := range requests {
				status, err := r.Wait(ctx)
				require.ErrorIs(t, err, []error{nil, comm.ErrTruncated, comm.ErrCanceled, comm.ErrClosed}[tag%4], "tag %d", tag)
				if err == nil {
					require.Equal(t, comm.Status{Source: other, Tag: tag, Bytes: 4}, status)
					require.EqualValues(t, tag, got[tag])
				}
			}

			require.NoError(t, comm.Send[byte](ctx, world, nil, other, 7))
			status, err := survivor.Wait(ctx)
			require.NoError(t, err)
			require.Equal(t, comm.Status{Source: other, Tag: 7}, status)
		}
	})
}

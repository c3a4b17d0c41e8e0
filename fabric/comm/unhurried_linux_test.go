package comm_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// On shm a rank that computes is not woken when its long sends end. So it may learn of that in the same poll
// as of a revocation, and must not take those sends for ones that were still pending.
func TestSendsThatEndedBeforeARevocationSucceed(t *testing.T) {
	for receiver, revoker := range map[int]int{1: 2, 2: 1} { // the sender polls their rings in one order or the other
		runLocal(t, "shm", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
			const sends = 8
			team, buf, revoked := dupOf(t, ctx, world), make([]byte, 1<<20), make(chan struct{})
			require.NoError(t, world.Handle(0, func(context.Context, int, []byte) error {
				close(revoked)
				return nil
			}))
			require.NoError(t, comm.Barrier(ctx, world))
			switch world.Rank() {
			case 0:
				var requests []*comm.Request
				for range sends {
					requests = append(requests, comm.Isend(team, buf, receiver, 0))
				}
				<-revoked
				require.NoError(t, comm.WaitAll(ctx, requests...))
				for rank := range 3 { // until when the others send nothing that would wake this rank
					require.NoError(t, comm.Send[byte](ctx, world, nil, rank, 1))
				}
			case receiver:
				time.Sleep(50 * time.Millisecond) // by when the sender has stopped polling
				for range sends {
					require.NoError(t, errorOf(comm.Recv(ctx, team, buf, 0, 0)))
				}
				require.NoError(t, comm.Send[byte](ctx, world, nil, revoker, 0))
			case revoker:
				require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, receiver, 0)))
				team.Revoke()
				require.NoError(t, world.Post(ctx, 0, 0, nil))
			}
			require.NoError(t, errorOf(comm.Recv[byte](ctx, world, nil, 0, 1)))
		})
	}
}

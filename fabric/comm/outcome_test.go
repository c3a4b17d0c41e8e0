package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A request holds most statuses in one word, in either of two forms, and any other elsewhere. Each
// must outlast the reuse of its operation.
func TestResultsOfEverySizeLast(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		self, other := world.Rank(), 1-world.Rank()
		want := map[*comm.Request]comm.Status{
			comm.Irecv[byte](world, nil, comm.ProcNull, 0): {Source: comm.ProcNull, Tag: comm.AnyTag},
		}
		out, in := make([]byte, 1<<23), make([]byte, 1<<23)
		persistent := comm.RecvInit(world, in, other, comm.AnyTag)
		for range 3 {
			for _, size := range []int{0, 1<<15 - 1, 1 << 15, 1<<16 - 1, 1<<23 - 1, 1 << 23, 1} {
				for _, tag := range []int{0, comm.MaxTag} {
					recv, send := comm.Irecv(world, in, other, comm.AnyTag), comm.Isend(world, out[:size], other, tag)
					require.NoError(t, comm.WaitAll(ctx, recv, send))
					want[recv], want[send] = comm.Status{Source: other, Tag: tag, Bytes: size}, comm.Status{Source: self, Tag: tag, Bytes: size}

					require.NoError(t, persistent.Start())
					require.NoError(t, comm.Send(ctx, world, out[:size], other, tag))
					status, err := persistent.Wait(ctx)
					require.NoError(t, err)
					require.Equal(t, want[recv], status)
				}
			}
		}
		for r, status := range want {
			got, err := r.Wait(ctx)
			require.NoError(t, err)
			require.Equal(t, status, got)
		}
	})
}

func TestALargeMappedIputAllocatesOnce(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector allocates")
	}
	runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		src := make([]byte, 1<<23)
		w := windowOf[byte](t, ctx, world, len(src))
		var r *comm.Request
		require.Equal(t, 1.0, testing.AllocsPerRun(100, func() { r = w.Iput(src, 0, 0) }))
		require.NoError(t, comm.WaitAll(ctx, r))
	})
}

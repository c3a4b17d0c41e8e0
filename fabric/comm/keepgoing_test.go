package comm_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/proctest"
)

// outliveRankZero starts the current test as n ranks, and checks that all but rank 0 pass.
func outliveRankZero(t *testing.T, n int, env ...string) {
	r := proctest.Try(t, n, proctest.Options{Env: env, KeepGoing: true})
	for rank := 1; rank < n; rank++ {
		require.Contains(t, r.Stdout, fmt.Sprintf("[%d] PASS", rank), r)
	}
}

// "weft run" only starts these ranks, which then meet at WEFT_ADDR.
func TestSurvivorsOfRankZeroConnect(t *testing.T) {
	const n = 6
	eachFabric(t, processFabrics(), func(t *testing.T, name string) {
		if !proctest.IsRank() {
			outliveRankZero(t, n, "WEFT_ADDR="+proctest.FreeAddress(t), "WEFT_SECRET=a test's", fmt.Sprint("WEFT_SIZE=", n), "WEFT_KEEP_GOING=1")
			return
		}
		t.Setenv("WEFT_RANK", os.Getenv("PMI_RANK"))
		t.Setenv("PMI_FD", "")
		t.Setenv("PMI_PORT", "")
		ctx, job := t.Context(), joinJob(t, name)
		world := job.World()
		if world.Rank() == 0 {
			os.Exit(3)
		}
		_, err := comm.Recv(ctx, world, []byte{}, 0, 0)
		require.ErrorIs(t, err, comm.ErrPeerFailed)
		var requests []*comm.Request
		for peer := 1; peer < n; peer++ {
			requests = append(requests, comm.Isend(world, []int{1}, peer, 0), comm.Irecv(world, []int{0}, peer, 0))
		}
		require.NoError(t, comm.WaitAll(ctx, requests...))
		survivors, err := world.Shrink(ctx)
		require.NoError(t, err)
		assert.Equal(t, n-1, survivors.Size())
		require.NoError(t, job.Close(ctx))
	})
}

// A mortal fabric ends its process where it should close.
type mortal struct{ fabric.Fabric }

func (mortal) Close(context.Context) error {
	os.Exit(3)
	return nil
}

// Rank 0 takes its part in Close, except for the fabric's own, which may be a barrier.
func TestADeathAsTheFabricCloses(t *testing.T) {
	eachFabric(t, processFabrics(), func(t *testing.T, name string) {
		if !proctest.IsRank() {
			outliveRankZero(t, 6)
			return
		}
		b, err := backend.Choose(name)
		require.NoError(t, err)
		job := joinJob(t, name, comm.WithOpener(func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
			f, err := b.Open(ctx, cfg)
			if err == nil && cfg.Rank == 0 {
				f = mortal{f}
			}
			return f, err
		}))
		if err := job.Close(t.Context()); err != nil { // a rank that had not finished may hear of the death
			assert.ErrorIs(t, err, comm.ErrPeerFailed)
		}
	})
}

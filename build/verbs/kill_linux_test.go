package verbs

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// A rank talks with two others until it is killed. They must each get its *PeerError, outlive the
// adapter's own attempts to reach it, and still reach each other.
func TestKill(t *testing.T) {
	needDevice(t)
	kills := uint64(20)
	if testing.Short() {
		kills = 2
	}
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		for seed := range kills {
			t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
				if proctest.IsRank() {
					talkUntilKill(t, fabric, seed)
					return
				}
				r := proctest.Try(t, 3, proctest.Options{KeepGoing: true, Env: []string{"WEFT_SHM=0"}})
				require.Contains(t, r.Stderr, "signal 9", r)
				require.Equal(t, 2, strings.Count(r.Stdout, "] PASS\n"), r)
			})
		}
	})
}

// retryTime is longer than an rc connection takes to give up, with the timeout that build/verbs/parts sets.
const retryTime = time.Second

func talkUntilKill(t *testing.T, fabric string, seed uint64) {
	ctx, rng := t.Context(), rand.New(rand.NewPCG(seed, 0))
	victim, lastRound, delay := int(seed%3), rng.IntN(3), time.Duration(rng.Int64N(int64(20*time.Millisecond)))
	job, err := comm.Init(ctx, comm.WithFabric(fabric))
	require.NoError(t, err)
	world := job.World()
	color, peers := 0, []int{victim}
	if world.Rank() == victim {
		color, peers = comm.NoColor, []int{(victim + 1) % 3, (victim + 2) % 3}
	}
	survivors, err := world.Split(ctx, color, 0)
	require.NoError(t, err)
	w, err := comm.NewWindow[byte](ctx, world, mebibyte/8)
	require.NoError(t, err)

	for round := 0; err == nil; round++ {
		if world.Rank() == victim && round == lastRound+1 {
			time.AfterFunc(delay, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }) // it cannot fail
		}
		err = talk(ctx, world, w, peers, 1+rng.IntN(mebibyte/8>>rng.IntN(8)))
	}
	var failed *comm.PeerError
	require.ErrorAs(t, err, &failed)
	require.Equal(t, victim, failed.Rank, err)

	time.Sleep(retryTime)
	count := make([]int32, mebibyte/16)
	count[0] = 1
	require.NoError(t, comm.Allreduce(ctx, survivors, count, count, comm.Sum))
	require.EqualValues(t, 2, count[0])
	require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
}

// talk moves size bytes to and from each peer, by messages and through a window.
func talk(ctx context.Context, world *comm.Team, w *comm.Window[byte], peers []int, size int) error {
	var requests []*comm.Request
	for _, peer := range peers {
		requests = append(requests,
			comm.Irecv(world, make([]byte, size), peer, 0), comm.Isend(world, make([]byte, size), peer, 0),
			w.Iput(make([]byte, size), peer, 0), w.Iget(make([]byte, size), peer, 0))
	}
	return comm.WaitAll(ctx, requests...)
}

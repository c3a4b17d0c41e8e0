//go:build ofi && linux && cgo

package ofi_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/hosttest"
	"github.com/weft-hpc/weft/internal/proctest"
)

// Ranks 0 and 2 share a host, and ranks 1 and 3 another. All count on one word, and then rank 2
// dies: a neighbour of rank 0 by shared memory, and of the others by libfabric.
func TestTwoHosts(t *testing.T) {
	if !proctest.IsRank() {
		if os.Getenv(modelVariable) != "" || !onTCP(t) {
			t.Skip("only TCP joins network namespaces")
		}
		hosts := hosttest.Networks(t, 2)
		env := []string{hosttest.Place(hosts[0], hosts[1], hosts[0], hosts[1]), "FI_TCP_IFACE=eth0", "WEFT_SHM=1"}
		r := proctest.Try(t, 4, proctest.Options{KeepGoing: true, Env: env})
		require.Equal(t, 3, strings.Count(r.Stdout, "--- PASS"), r)
		return
	}
	hosttest.Enter(t)
	ctx := t.Context()
	job, err := comm.Init(ctx, comm.WithFabric("ofi"))
	require.NoError(t, err)
	world := job.World()
	const victim, adds = 2, 100

	gathered := make([]byte, 4<<20)
	require.NoError(t, comm.Allgather(ctx, world, gathered, make([]byte, 1<<20)))
	links := map[string]bool{}
	for peer := range world.Size() {
		_, err := comm.Sendrecv(ctx, world, []byte{1}, peer, 0, gathered, peer, 0)
		require.NoError(t, err)
	}
	for _, sent := range job.Stats().Sent {
		links[sent.Link] = true
	}
	require.Equal(t, map[string]bool{"loopback": true, "shm": true, "ofi": true}, links)

	w, err := comm.NewWindow[int64](ctx, world, 1)
	require.NoError(t, err)
	for range adds {
		_, err := comm.FetchAdd(ctx, w, victim, 0, 1)
		require.NoError(t, err)
	}
	require.NoError(t, w.Fence(ctx))
	if world.Rank() == victim {
		require.EqualValues(t, 4*adds, w.Local()[0])
		for range 3 { // until all have left the fence
			_, err := comm.Recv[byte](ctx, world, nil, comm.AnySource, 1)
			require.NoError(t, err)
		}
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	require.NoError(t, comm.Send[byte](ctx, world, nil, victim, 1))
	for err == nil {
		_, err = comm.FetchAdd(ctx, w, victim, 0, 0)
	}
	var failed *comm.PeerError
	require.ErrorAs(t, err, &failed)
	require.Equal(t, victim, failed.Rank)
}

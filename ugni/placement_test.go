//go:build ugni && linux && cgo

package ugni_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/proctest"
)

// inUTSNamespace calls f on a thread that has a host name of its own, and that ends with the call.
func inUTSNamespace(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_NEWUTS)
		if err == nil {
			err = f()
		}
		result <- err
	}()
	return <-result
}

// joinTwoNodes runs the test as four ranks, two to a node. It returns nil except in a rank.
func joinTwoNodes(t *testing.T, env ...string) *comm.Team {
	if !proctest.IsRank() {
		if err := inUTSNamespace(func() error { return nil }); err != nil {
			require.NotEqual(t, "1", os.Getenv("WEFTTEST_REQUIRE"), "it needs root, to make a namespace: %v", err)
			t.Skip("it needs root, to make a namespace:", err)
		}
		proctest.Run(t, 4, env...)
		return nil
	}
	rank, err := strconv.Atoi(os.Getenv("PMI_RANK"))
	require.NoError(t, err)
	require.NoError(t, inUTSNamespace(func() error {
		err := unix.Sethostname(fmt.Appendf(nil, "nid%05d", rank/2))
		host.ID() // which keeps its first answer
		return err
	}))
	return join(t)
}

func join(t *testing.T) *comm.Team {
	job, err := comm.Init(t.Context(), comm.WithFabric("ugni"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, job.Close(context.Background())) })
	return job.World()
}

func TestEachPeerIsReachedByItsOwnLink(t *testing.T) {
	for shm, links := range map[string][3]string{"1": {"loopback", "shm", "ugni"}, "0": {"ugni", "ugni", "ugni"}} {
		t.Run("WEFT_SHM="+shm, func(t *testing.T) {
			world := joinTwoNodes(t, "WEFT_SHM="+shm)
			if world == nil {
				return
			}
			const size = 1 << 20
			sent := func(link string) (bytes int64) {
				for _, traffic := range world.Job().Stats().Sent {
					if traffic.Link == link {
						bytes += traffic.Bytes
					}
				}
				return bytes
			}
			for distance, link := range links { // itself, its neighbor, and a rank of the other node
				peer, before := world.Rank()^distance, sent(link)
				out, in := slices.Repeat([]byte{byte(world.Rank())}, size), make([]byte, size)
				_, err := comm.Sendrecv(t.Context(), world, out, peer, 0, in, peer, 0)
				require.NoError(t, err)
				require.Equal(t, size, bytes.Count(in, []byte{byte(peer)}))
				require.EqualValues(t, 1, (sent(link)-before)/size, "to rank %d by %s", peer, link)
			}
		})
	}
}

// The model's atomics, like the device's, lose an update that the processor makes meanwhile.
func TestAtomicsFromBothNodesLoseNoUpdate(t *testing.T) {
	world := joinTwoNodes(t, "WEFT_SHM=1")
	if world == nil {
		return
	}
	ctx := t.Context()
	node, err := world.Split(ctx, world.Rank()/2, 0)
	require.NoError(t, err)
	for _, team := range []*comm.Team{world, node} {
		const adds = 500
		w, err := comm.NewWindow[int64](ctx, team, 1)
		require.NoError(t, err)
		before := messagesSent(world)
		for range adds {
			_, err := comm.FetchAdd(ctx, w, 0, 0, 1)
			require.NoError(t, err)
		}
		require.Less(t, messagesSent(world)-before, int64(adds/10), "the atomics should not be messages")
		require.NoError(t, w.Fence(ctx))
		if team.Rank() == 0 {
			require.EqualValues(t, adds*team.Size(), w.Local()[0])
		}
		require.NoError(t, w.Free(ctx))
	}
}

func messagesSent(world *comm.Team) (n int64) {
	for _, traffic := range world.Job().Stats().Sent {
		n += traffic.Messages
	}
	return n
}

func TestBarriersOfANodeUseSharedMemory(t *testing.T) {
	for shm, messages := range map[string]int64{"1": 0, "0": 1} {
		t.Run("WEFT_SHM="+shm, func(t *testing.T) {
			world := joinTwoNodes(t, "WEFT_SHM="+shm)
			if world == nil {
				return
			}
			node, err := world.Split(t.Context(), world.Rank()/2, 0)
			require.NoError(t, err)
			var before int64
			for range 10 { // a team gets its shared segment only once it is in use
				before = world.Job().Stats().Messages
				require.NoError(t, comm.Barrier(t.Context(), node))
			}
			require.Equal(t, messages, world.Job().Stats().Messages-before)
		})
	}
}

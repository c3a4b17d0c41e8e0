//go:build ucx && linux && cgo

package ucx_test

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/hosttest"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ucx"
)

// bytesSent returns how much this namespace has sent over all its interfaces.
func bytesSent(t *testing.T) (total int) {
	for _, name := range []string{"lo", "eth0"} {
		text, err := os.ReadFile("/sys/class/net/" + name + "/statistics/tx_bytes")
		require.NoError(t, err)
		n, err := strconv.Atoi(strings.TrimSpace(string(text)))
		require.NoError(t, err)
		total += n
	}
	return total
}

// Ranks 0 and 2 are in one network namespace and rank 1 in another, and all share IPC.
// No timer wakes a waiter, so the job hangs if a wake-up is lost.
func TestWakeUpsCrossNetworkNamespaces(t *testing.T) {
	for _, c := range []struct {
		name, transports, devices string
		noErrorHandling           bool
	}{
		{"every transport", "all", "eth0,lo", false},
		{"without error handling", "all", "eth0,lo", true},
		{"only shared memory", "self,sm", "lo", false},
		{"only loopback", "all", "lo", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !proctest.IsRank() {
				pids := hosttest.Networks(t, 2)
				proctest.Run(t, 3, hosttest.Place(pids[0], pids[1], pids[0]),
					"UCX_TLS="+c.transports, "UCX_NET_DEVICES="+c.devices, "WEFT_STALL=0", "WEFT_SPIN=0")
				return
			}
			hosttest.Enter(t)
			if c.noErrorHandling {
				ucx.DisableErrorHandling(t)
			}
			job, err := comm.Init(t.Context(), comm.WithFabric("ucx"))
			require.NoError(t, err)
			passAround(t, job.World(), 1)
			passAround(t, job.World(), 1<<20)
			requireSharedMemory(t, job.World(), 0, 2)
			require.NoError(t, job.Close(t.Context()))
		})
	}
}

// passAround sends a message round the ring both ways, to ranks that have had time to
// fall asleep.
func passAround(t *testing.T, world *comm.Team, size int) {
	ctx, rank, n, buf := t.Context(), world.Rank(), world.Size(), make([]byte, size)
	for _, step := range []int{1, n - 1, 1, n - 1} {
		for turn := range n {
			switch from := turn * step % n; rank {
			case from:
				time.Sleep(10 * time.Millisecond)
				require.NoError(t, comm.Send(ctx, world, buf, (from+step)%n, 0))
			case (from + step) % n:
				_, err := comm.Recv(ctx, world, buf, from, 0)
				require.NoError(t, err)
			}
		}
	}
}

// requireSharedMemory checks that a large message between two ranks takes no interface.
func requireSharedMemory(t *testing.T, world *comm.Team, from, to int) {
	buf := make([]byte, 16<<20)
	switch world.Rank() {
	case from:
		before := bytesSent(t)
		require.NoError(t, comm.Send(t.Context(), world, buf, to, 1, comm.Sync))
		require.Less(t, bytesSent(t)-before, len(buf)/64)
	case to:
		_, err := comm.Recv(t.Context(), world, buf, from, 1)
		require.NoError(t, err)
	}
}

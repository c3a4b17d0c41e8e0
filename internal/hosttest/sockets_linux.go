package hosttest

import (
	"fmt"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// These are below the ephemeral ports.
const firstPort, lastPort = 20000, 20099

// Ports is the setting by which liveness connections between hosts are told from a library's own.
var Ports = fmt.Sprintf("WEFT_PORTS=%d-%d", firstPort, lastPort)

// RequireFewLivenessSockets is the body of a rank. It exchanges a message with every rank, and then
// requires two liveness connections for each bit of the job's size.
func RequireFewLivenessSockets(t *testing.T, fabric string) {
	ctx := t.Context()
	job, err := comm.Init(ctx, comm.WithFabric(fabric))
	require.NoError(t, err)
	world := job.World()
	ranks := world.Size()
	var sends []*comm.Request
	for peer := range ranks {
		sends = append(sends, comm.Isend(world, []int{world.Rank()}, peer, 0))
	}
	for peer := range ranks {
		got := []int{-1}
		_, err := comm.Recv(ctx, world, got, peer, 0)
		require.NoError(t, err)
		require.Equal(t, peer, got[0])
	}
	require.NoError(t, comm.WaitAll(ctx, sends...))
	require.NoError(t, comm.Barrier(ctx, world))

	// The last brief connections may still be ending.
	want, got := 2*bits.Len(uint(ranks-1)), 0
	for end := time.Now().Add(time.Minute); got != want && time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		got = livenessConnections(t)
	}
	require.Equal(t, want, got)
	require.NoError(t, job.Close(ctx))
}

// livenessConnections counts those that this process has open.
func livenessConnections(t *testing.T) (n int) {
	isMonitor := func(a syscall.Sockaddr) bool {
		port := 0
		switch a := a.(type) {
		case *syscall.SockaddrUnix:
			return strings.HasPrefix(a.Name, "@weft-")
		case *syscall.SockaddrInet4:
			port = a.Port
		case *syscall.SockaddrInet6:
			port = a.Port
		}
		return firstPort <= port && port <= lastPort
	}
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		require.NoError(t, err)
		far, err := syscall.Getpeername(fd)
		if err != nil {
			continue // it is no connection
		}
		near, _ := syscall.Getsockname(fd) // nil if it has just been closed
		if isMonitor(near) || isMonitor(far) {
			n++
		}
	}
	return n
}

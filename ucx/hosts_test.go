//go:build ucx && linux && cgo

package ucx_test

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/hosttest"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ucx"
)

// becomeHosts puts each of two ranks in a network namespace of its own, and joins
// those. To the launcher they are still one host. It returns the other's process.
func becomeHosts(t *testing.T) (session bootstrap.Session, otherProcess int) {
	const moved = "WEFTTEST_OWN_NETWORK"
	if os.Getenv(moved) == "" {
		args := []string{"unshare", "--net", "--mount", "sh", "-ec", `mount -t sysfs sysfs /sys; exec "$@"`, "sh"}
		proctest.Exec(t, args, moved+"=1")
	}
	ctx := t.Context()
	session, err := bootstrap.Open(ctx)
	require.NoError(t, err)
	id := session.Identity().Rank
	require.NoError(t, session.Put(ctx, "pid", fmt.Append(nil, os.Getpid())))
	require.NoError(t, session.Barrier(ctx))
	pid, err := session.Get(ctx, 1-id, "pid")
	require.NoError(t, err)
	if id == 0 {
		hosttest.Shell(t, "ip link add eth0 type veth peer name eth0 netns %s", pid)
	}
	require.NoError(t, session.Barrier(ctx))
	hosttest.Shell(t, `ip addr add 10.77.0.%d/24 dev eth0; ip link set eth0 up
		until ip link show eth0 | grep -q 'state UP'; do sleep 0.02; done`, id+1)
	otherProcess, err = strconv.Atoi(string(pid))
	require.NoError(t, err)
	return session, otherProcess
}

// Rank 1 is stopped for longer than the timeout, and later its host is cut off.
// Both happen with data in flight.
func TestSilence(t *testing.T) {
	const timeout = 3 * time.Second
	if !proctest.IsRank() {
		hosttest.Need(t, "ip", "nft", "mount")
		proctest.Run(t, 2, "UCX_TLS=self,tcp", "UCX_NET_DEVICES=eth0", fmt.Sprint("WEFT_PEER_TIMEOUT=", timeout))
		return
	}
	session, otherProcess := becomeHosts(t)
	f, err := ucx.Open(t.Context(), config(session))
	require.NoError(t, err)
	do, id, buf := blocking(f), session.Identity().Rank, make([]byte, 4096)

	const flood = 4000
	if id == 0 {
		require.NoError(t, do(f.Recv, 1, nil))
		require.NoError(t, syscall.Kill(otherProcess, syscall.SIGSTOP))
		time.AfterFunc(timeout*3/2, func() { _ = syscall.Kill(otherProcess, syscall.SIGCONT) }) // or else the job hangs
		for range flood {
			require.NoError(t, do(f.Send, 1, buf))
		}
		require.NoError(t, do(f.Recv, 1, nil))
	} else {
		require.NoError(t, do(f.Send, 0, nil))
		for range flood {
			require.NoError(t, do(f.Recv, 0, buf))
		}
		require.NoError(t, do(f.Send, 0, nil))
	}

	require.NoError(t, session.Barrier(t.Context()))
	hosttest.Shell(t, "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; policy drop; }'")
	require.NoError(t, session.Barrier(t.Context()))
	require.NoError(t, do(f.Send, 1-id, nil))
	err = do(f.Recv, 1-id, nil)
	require.ErrorIs(t, err, fabric.ErrPeerFailed)
	require.ErrorContains(t, err, "WEFT_PEER_TIMEOUT")
	require.NoError(t, f.Close(t.Context()))
	require.NoError(t, session.Close(t.Context()))
}

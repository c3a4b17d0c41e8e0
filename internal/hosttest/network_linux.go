package hosttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// Shell runs a command line, and requires that it succeeds.
func Shell(t *testing.T, format string, args ...any) {
	out, err := exec.CommandContext(t.Context(), "sh", "-ec", fmt.Sprintf(format, args...)).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// Need skips a test that cannot make them, or lacks one of these programs.
func Need(t *testing.T, programs ...string) {
	for _, program := range programs {
		proctest.Need(t, program)
	}
	if err := exec.CommandContext(t.Context(), proctest.Need(t, "unshare"), "--net", "--mount", "true").Run(); err != nil {
		require.NotEqual(t, "1", os.Getenv("WEFTTEST_REQUIRE"), "it needs root, to make namespaces: %v", err)
		t.Skip("it needs root, to make namespaces:", err)
	}
}

// networksVariable lists, for each rank, a process whose network it is to enter.
const networksVariable = "WEFTTEST_NETWORKS"

// newNetwork returns a process that holds a network namespace until the test ends.
func newNetwork(t *testing.T) (pid int) {
	holder := exec.CommandContext(context.WithoutCancel(t.Context()), "cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := holder.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	t.Cleanup(func() {
		assert.NoError(t, input.Close())
		assert.NoError(t, holder.Wait())
	})
	return holder.Process.Pid
}

// Networks makes n network namespaces on one bridge, and returns a process in each.
func Networks(t *testing.T, n int) (pids []int) {
	Need(t, "ip", "nsenter", "mount")
	bridge := newNetwork(t)
	Shell(t, "nsenter -n -t %d sh -ec 'ip link add br0 type bridge; ip link set br0 up'", bridge)
	for i := range n {
		pid := newNetwork(t)
		Shell(t, "nsenter -n -t %d ip link add port%d master br0 up type veth peer name eth0 netns %d", bridge, i, pid)
		Shell(t, "nsenter -n -t %d sh -ec 'ip addr add 10.77.0.%d/24 dev eth0; ip link set eth0 up; ip link set lo up'", pid, i+1)
		pids = append(pids, pid)
	}
	for i, pid := range pids {
		Shell(t, "until nsenter -n -t %d ip link show eth0 | grep -q 'state UP'; do sleep 0.02; done", pid)
		Shell(t, "until nsenter -n -t %d ip -d link show port%d | grep -q 'state forwarding'; do sleep 0.02; done", bridge, i)
	}
	return pids
}

// Place returns the setting that gives each rank of a job its network, for [Enter].
func Place(networks ...int) string {
	return networksVariable + "=" + strings.Trim(fmt.Sprint(networks), "[]")
}

// Enter starts this rank again in its network namespace, unless it is there.
func Enter(t *testing.T) {
	pids := strings.Fields(os.Getenv(networksVariable))
	if len(pids) == 0 {
		return
	}
	rank, err := strconv.Atoi(os.Getenv("PMI_RANK"))
	require.NoError(t, err)
	require.NoError(t, os.Unsetenv(networksVariable))
	// UCX finds interfaces in /sys, which shows those of whoever mounted it.
	args := []string{"nsenter", "-n", "-t", pids[rank], "unshare", "--mount", "sh", "-ec", `mount -t sysfs sysfs /sys; exec "$@"`, "sh"}
	proctest.Exec(t, args)
}

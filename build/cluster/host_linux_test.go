package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// A host is namespaces that a process keeps alive.
type host struct {
	t    *testing.T
	name string
	pid  int
}

// lacking stops a test that cannot run here.
func lacking(t *testing.T, what string, err error) {
	t.Helper()
	if os.Getenv("WEFTTEST_REQUIRE") == "1" {
		t.Fatalf("WEFTTEST_REQUIRE=1, and the test needs %s: %v", what, err)
	}
	t.Skipf("the test needs %s: %v", what, err)
}

// newHost returns a host with only loopback. As Debian has it, its own name
// resolves to a loopback address.
func newHost(t *testing.T, name string) *host {
	t.Helper()
	for _, program := range []string{"ip", "ss", "nsenter", "unshare", "mount", "hostname"} {
		proctest.Need(t, program)
	}
	keeper := exec.Command("cat")
	keeper.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNS}
	hold, err := keeper.StdinPipe()
	require.NoError(t, err)
	if err := keeper.Start(); err != nil {
		lacking(t, "root, to make namespaces", err)
	}
	t.Cleanup(func() {
		hold.Close()
		require.NoError(t, keeper.Wait())
	})
	h := &host{t, name, keeper.Process.Pid}

	names := "127.0.0.1 localhost\n127.0.1.1 " + name + "\n"
	for i := range 3 {
		if other := fmt.Sprint("node", i); other != name {
			names += fmt.Sprintf("10.77.0.%d %s\n", i+1, other)
		}
	}
	file := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(file, []byte(names), 0o644))
	// Without a second address, getaddrinfo finds no IPv4 and Slurm cannot start.
	h.run("sh", "-ec", `hostname "$1"; mount --bind "$2" /etc/hosts; ip link set lo up; ip addr add 127.0.0.2/8 dev lo`, "sh", name, file)
	return h
}

// command returns the command line that runs a program on the host.
func (h *host) command(args ...string) []string {
	return append([]string{"nsenter", "--target", fmt.Sprint(h.pid), "--net", "--uts", "--mount"}, args...)
}

// run returns the output of a program that must succeed.
func (h *host) run(args ...string) string {
	h.t.Helper()
	return h.start(nil, args...).succeed()
}

// ip runs commands of ip(8), one a line.
func (h *host) ip(format string, args ...any) {
	h.t.Helper()
	p := h.start(nil, "ip", "-batch", "-")
	fmt.Fprintf(p.stdin, format+"\n", args...)
	p.succeed()
}

// sockets returns the local address of each TCP socket in a state.
func (h *host) sockets(state string) (addresses []string) {
	for line := range strings.Lines(h.run("ss", "--no-header", "--tcp", "--numeric", "state", state)) {
		addresses = append(addresses, strings.Fields(line)[2])
	}
	return addresses
}

// deadEnd gives the host a bridge that leads nowhere. With a carrier and the
// largest MTU, it looks like the best way in.
func (h *host) deadEnd(name, address string) {
	h.ip(`link add %[1]s mtu 9000 up type bridge
		link add %[1]sa mtu 9000 master %[1]s up type veth peer name %[1]sb mtu 9000
		link set %[1]sb up
		addr add %[2]s dev %[1]s`, name, address)
}

// wire joins hosts by a switch of their own. The address of each has its number,
// from 1, in place of %d.
func wire(hosts []*host, name, address string) (hub *host) {
	hub = newHost(hosts[0].t, "switch")
	hub.ip("link add br0 up type bridge")
	hub.plugIn(hosts, name, address)
	return hub
}

// addAddress gives an interface an address that is usable at once.
func (h *host) addAddress(name, address string) {
	options := ""
	if strings.Contains(address, ":") {
		options = "nodad"
	}
	h.ip("addr add %s dev %s %s", address, name, options)
}

// plugIn gives each of hosts an interface on the switch that h is.
func (h *host) plugIn(hosts []*host, name, address string) {
	for i, other := range hosts {
		h.ip("link add %[1]sport%[2]d master br0 up type veth peer name %[1]s netns %[3]d", name, i, other.pid)
		other.addAddress(name, fmt.Sprintf(address, i+1))
		other.ip("link set %s up", name)
	}
	// The kernel takes up to a second to tell a bridge that a port has a carrier.
	deadline := time.Now().Add(patience)
	for strings.Contains(h.run("ip", "-details", "link"), "bridge_slave state disabled") {
		require.True(h.t, time.Now().Before(deadline), "the switch does not forward")
		time.Sleep(10 * time.Millisecond)
	}
}

// newHosts returns hosts that are not joined, each with the same container bridge.
func newHosts(t *testing.T, n int) (hosts []*host) {
	t.Helper()
	for i := range n {
		h := newHost(t, fmt.Sprint("node", i))
		h.deadEnd("docker0", "172.17.0.1/16")
		hosts = append(hosts, h)
	}
	return hosts
}

// newCluster is newHosts, joined by eth0.
func newCluster(t *testing.T, n int) []*host {
	t.Helper()
	hosts := newHosts(t, n)
	wire(hosts, "eth0", "10.77.0.%d/24")
	return hosts
}

package cluster_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIPv6Alone(t *testing.T) {
	hosts := newHosts(t, 2)
	wire(hosts, "eth0", "fd77::%d/64")
	assertPairs(t, meet(twice(hosts), []string{"WEFT_ADDR=[fd77::1]:7400"}, rank(t, "exchange")...).succeed(), 4)
}

// The hosts are on different subnets, and the first address of each is on one
// that seems to be shared and is not.
func TestRoutedHostsWithAFalseShortCut(t *testing.T) {
	hosts := newHosts(t, 2)
	wire(hosts, "eth0", "10.77.0.%d/32")
	for i, h := range hosts {
		h.ip("route add default dev eth0")
		h.deadEnd("virbr0", fmt.Sprintf("192.168.122.%d/24", i+1))
	}
	assertPairs(t, meet(twice(hosts), nil, rank(t, "exchange")...).succeed(), 4)
}

// Ranks 1 and 2 offer the same address and port, which from rank 0 lead to rank 2.
func TestReachingAnotherRankIsNoticed(t *testing.T) {
	hosts := newCluster(t, 3)
	wire([]*host{hosts[0], hosts[2]}, "eth1", "10.88.0.%d/24")
	hosts[1].deadEnd("eth1", "10.88.0.2/24")
	env := []string{"WEFT_IFACE=eth1,eth0", "WEFT_PORTS=50000", "WEFT_LOG=info"}
	j := meet(hosts, env, rank(t, "relay", "pause", "exchange")...)
	j[2].await("says it is rank 0 and wants rank 1")
	j.succeed()
}

func TestInterfacesAndPortsCanBeChosen(t *testing.T) {
	hosts := newCluster(t, 2)
	wire(hosts, "eth1", "10.78.0.%d/24")
	for _, choice := range []string{"eth1", "ib0, 10.78.0.0/16"} {
		j := meet(twice(hosts), []string{"WEFT_IFACE=" + choice, "WEFT_PORTS=50000-50001"}, rank(t, "pause", "exchange")...)
		j.await("paused")
		assert.ElementsMatch(t, []string{"127.0.0.1:50000", "127.0.0.1:50001", "10.78.0.2:50000", "10.78.0.2:50001"},
			hosts[1].sockets("listening"))
		assertPairs(t, j.succeed(), 4)
	}

	for setting, cause := range map[string]string{
		"WEFT_IFACE=ib0":     "eth1=10.78.0.",
		"WEFT_IFACE=docker0": "offers no address that is not also this host's",
		"WEFT_PORTS=50000":   "no port of WEFT_PORTS=50000-50000",
	} {
		output := ""
		for _, p := range meet(twice(hosts), []string{setting}, rank(t, "exchange")...) {
			assert.NotZero(t, p.finish(), setting)
			output += p.String()
		}
		assert.Contains(t, output, cause)
	}
}

func TestOneHostListensOnLoopbackAlone(t *testing.T) {
	h := newCluster(t, 1)[0]
	for fabric, ports := range map[string]int{"fallback": 1, "tcp": 3} {
		j := meet([]*host{h, h}, []string{"WEFT_ADDR=localhost:7400", "WEFT_FABRIC=" + fabric}, rank(t, "pause")...)
		j.await("paused")
		listening := h.sockets("listening")
		assert.Len(t, listening, ports)
		for _, address := range listening {
			assert.True(t, netip.MustParseAddrPort(address).Addr().IsLoopback(), address)
		}
		j.succeed()
	}
}

func TestStrangersGoUnnoticed(t *testing.T) {
	hosts := newCluster(t, 3)
	j := meet(hosts[:2], []string{"WEFT_PORTS=50000"}, rank(t, "pause", "exchange")...)
	j.await("paused")
	stranger := hosts[2].start(nil, rank(t)[0], asStranger, "node0:7400", "node0:50000", "node1:50000")
	stranger.await("dropped")
	assert.Equal(t, "paused\nrank 0 is with [0] and used tcp.\npaused\nrank 1 is with [1] and used tcp.\n", j.succeed())
	stranger.succeed()
}

func TestContainersOnOneNetwork(t *testing.T) {
	h := newHost(t, "node0")
	const shared, apart = "rank 1 is with [0 1] and used shm.", "rank 1 is with [1] and used tcp."
	for name, c := range map[string]struct {
		wrapper []string
		want    string
	}{
		"no /dev/shm":     {[]string{"unshare", "--mount", "sh", "-ec", `mount -t tmpfs -o ro none /dev/shm; exec "$@"`, "sh"}, shared},
		"seccomp":         {[]string{"env", "WEFTTEST_SECCOMP=1"}, shared},
		"own process ids": {[]string{"unshare", "--pid", "--kill-child", "--mount-proc"}, shared},
		"own host names":  {[]string{"unshare", "--uts", "sh", "-ec", `hostname "c$WEFT_RANK"; exec "$@"`, "sh"}, apart},
	} {
		j := meet([]*host{h, h}, []string{"WEFT_ADDR=127.0.0.1:7400"}, slices.Concat(c.wrapper, rank(t, "exchange", "window"))...)
		assert.Contains(t, j.succeed(), c.want, name)
	}
}

func TestAFailureEndsEveryHost(t *testing.T) {
	hosts := newCluster(t, 3)
	for rank, p := range meet(hosts, nil, rank(t, "abort")...) {
		assert.Equal(t, 7, p.finish(), "rank %d: %v", rank, p)
	}

	j := meet(hosts, nil, rank(t, "panic")...)
	assert.Equal(t, 2, j[2].finish())
	assert.Contains(t, j[2].String(), "panic: on purpose")
	for _, p := range j[:2] {
		assert.Equal(t, 1, p.finish())
		assert.Contains(t, p.String(), "rank 2 was lost")
	}

	j = meet(hosts, nil, rank(t, "pause")...)
	j.await("paused")
	require.NoError(t, j[0].cmd.Process.Kill())
	for _, p := range j[1:] {
		<-p.done
		assert.Equal(t, 1, p.finish())
		assert.Contains(t, p.String(), "connection to rank 0 was lost")
	}
}

func TestABodyThatHasDealtWithAFailureSucceeds(t *testing.T) {
	assert.Empty(t, meet(newCluster(t, 2), nil, underMain(t, "quit")...).succeed())
}

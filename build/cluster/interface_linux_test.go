package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/internal/settings"
)

// sent returns how many bytes have left by an interface.
func (h *host) sent(name string) int {
	_, counters, found := strings.Cut(h.run("cat", "/proc/net/dev"), " "+name+":")
	require.True(h.t, found, name)
	n, err := strconv.Atoi(strings.Fields(counters)[8])
	require.NoError(h.t, err)
	return n
}

// Each host has its own name for the link, and a dead end that comes before it.
func TestLinkLocalAddressesAlone(t *testing.T) {
	t.Parallel()
	const v4, v6 = "169.254.7.%d/16", "fe80::7:%d/64"
	for name, c := range map[string]struct {
		address, deadEnd string
		env              []string
	}{
		"IPv4":                  {v4, "169.254.8.%d/16", []string{"WEFT_ADDR=169.254.7.1:7400"}},
		"IPv4 by name":          {v4, "169.254.8.%d/16", []string{"WEFT_ADDR=169.254.7.1:7400", "WEFT_IFACE=Link0,Link1"}},
		"IPv6":                  {v6, "192.168.122.%d/24", []string{"WEFT_ADDR=[fe80::7:1]:7400"}},
		"IPv6 by name":          {v6, "192.168.122.%d/24", []string{"WEFT_ADDR=[fe80::7:1%Link0]:7400", "WEFT_IFACE=Link0,Link1"}},
		"IPv6 by range":         {v6, "192.168.122.%d/24", []string{"WEFT_ADDR=[fe80::7:1%Link1]:7400", "WEFT_IFACE=fe80::7:0/112"}},
		"IPv6 by zoned address": {v6, "192.168.122.%d/24", []string{"WEFT_ADDR=[fe80::7:1]:7400", "WEFT_IFACE=fe80::7:1%Link0,fe80::7:2%Link1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts := []*host{newHost(t, "node0"), newHost(t, "node1")}
			for i, h := range hosts {
				h.deadEnd("virbr0", fmt.Sprintf(c.deadEnd, i+1))
			}
			wire(hosts, "eth0", c.address)
			for i, h := range hosts {
				h.ip("link set eth0 down\naddr flush dev eth0\nlink set eth0 name Link%d addrgenmode none\nlink set Link%[1]d up", i)
				h.addAddress(fmt.Sprint("Link", i), fmt.Sprintf(c.address, i+1))
			}
			assertPairs(t, meet(twice(hosts), c.env, rank(t, "exchange", "liveness")...).succeed(), 4)
		})
	}
}

// The routing table prefers e0. The ranks have no capability, as without root.
func TestTheChosenInterfaceCarriesTheData(t *testing.T) {
	for name, c := range map[string]struct{ e0, e1, choice, meeting string }{
		"IPv4":       {"10.77.0.%d/24", "10.77.0.1%d/24", "e1", "10.77.0.1"},
		"by address": {"10.77.0.%d/24", "10.77.0.1%d/24", "10.77.0.11,10.77.0.12", "10.77.0.1"},
		"IPv6":       {"fd77::%d/64", "fd77::1%d/64", "fd77::10/124", "[fd77::1]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts := newHosts(t, 2)
			wire(hosts, "e0", c.e0)
			wire(hosts, "e1", c.e1)
			env := []string{"WEFT_IFACE=" + c.choice, "WEFT_ADDR=" + c.meeting + ":7400", "WEFT_PORTS=50000-50001"}
			assertPairs(t, meet(twice(hosts), env, slices.Concat(powerless(t), rank(t, "exchange"))...).succeed(), 4)
			assertSentByE1(t, hosts)
		})
	}
}

// On one switch, Linux answers ARP for e1's address on e0 too. Here that answer
// has won, so IPv4 cannot arrive by e1.
func TestTwoInterfacesOnOneSwitch(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, 2)
	hub := wire(hosts, "e0", "10.77.0.%d/24")
	for i, h := range hosts {
		h.ip("link set e0 address 02:00:00:00:00:0%d", i+1)
	}
	hub.plugIn(hosts, "e1", "10.77.0.1%d/24")
	for i, h := range hosts {
		h.ip("neighbour replace 10.77.0.1%d lladdr 02:00:00:00:00:0%[1]d dev e1", 2-i)
		h.ip("neighbour replace 10.77.0.1%d lladdr 02:00:00:00:00:0%[1]d dev e0", 2-i)
		h.addAddress("e1", fmt.Sprintf("fe80::7:%d/64", i+1))
	}
	assertPairs(t, meet(twice(hosts), []string{"WEFT_IFACE=e1"}, rank(t, "exchange")...).succeed(), 4)
	assertSentByE1(t, hosts)

	for _, h := range hosts {
		h.ip("addr flush dev e1 scope link")
	}
	output := meet(hosts, []string{"WEFT_IFACE=e1"}, rank(t, "exchange")...).succeed()
	assert.Contains(t, output, "arp_ignore")
}

func assertSentByE1(t *testing.T, hosts []*host) {
	t.Helper()
	for _, h := range hosts {
		assert.Greater(t, h.sent("e1"), 4<<20, h.name)
		assert.Less(t, h.sent("e0"), 1<<20, h.name)
	}
}

// watchEveryRank has rank 0 watch every other, as a vendor's fabric does.
func watchEveryRank(ctx context.Context, job *comm.Job) error {
	world := job.World()
	set, err := settings.Load()
	if err != nil {
		return err
	}
	monitor, err := liveness.Listen(world.Rank(), world.Size(), []byte("the secret of the test"), func(int, liveness.Reason) {})
	if err != nil {
		return err
	}
	defer monitor.Close(func(int) liveness.Reason { return liveness.Finished })
	if err := monitor.SpanHosts(set); err != nil {
		return err
	}
	if world.Rank() == 0 {
		return watchAll(ctx, world, monitor)
	}
	if err := comm.SendValue(ctx, world, monitor.Address(), 0, 0); err != nil {
		return err
	}
	return comm.Barrier(ctx, world)
}

func watchAll(ctx context.Context, world *comm.Team, monitor *liveness.Monitor) error {
	for peer := 1; peer < world.Size(); peer++ {
		address, _, err := comm.RecvValue[liveness.Address](ctx, world, peer, 0)
		if err != nil {
			return err
		}
		if err := monitor.Watch(ctx, peer, address); err != nil {
			return err
		}
	}
	return comm.Barrier(ctx, world)
}

// powerless returns a wrapper that runs a program with no capability.
func powerless(t *testing.T) []string {
	return []string{proctest.Need(t, "setpriv"), "--bounding-set=-all", "--inh-caps=-all"}
}

package network

import (
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/settings"
)

func clusterNode(choice ...settings.Interface) Host {
	const live = net.FlagUp | net.FlagRunning
	return Host{choice: choice, addresses: []localAddress{
		local("127.0.0.1/8", "lo", 65536, live),
		local("172.17.0.1/16", "docker0", 9000, net.FlagUp),
		local("192.0.2.1/24", "eth0", 1500, live),
		local("fe80::1/64", "eth0", 1500, live),
		local("fd00::1/64", "eth0", 1500, live),
		local("10.2.0.1/16", "eth1", 9000, 0),
		local("10.1.0.1/16", "ib0", 4092, live),
		local("fe80::b/64", "ib1", 4092, live),
	}}
}

func local(prefix, name string, mtu int, flags net.Flags) localAddress {
	return localAddress{Prefix: netip.MustParsePrefix(prefix), name: name, mtu: mtu, flags: flags}
}

func TestAdvertised(t *testing.T) {
	for want, choice := range map[string][]settings.Interface{
		"[10.1.0.1 192.0.2.1 fd00::1 172.17.0.1 fe80::b%ib1 fe80::1%eth0]": nil,

		"[192.0.2.1 fd00::1 10.1.0.1]": {{Name: "eth0"}, {Name: "absent"}, {Name: "ib0"}},
		"[fd00::1 192.0.2.1]":          {{Range: netip.MustParsePrefix("::/0")}, {Name: "eth0"}},
		"[fe80::b%ib1 10.1.0.1]":       {{Name: "ib1"}, {Name: "ib0"}},
	} {
		advertised, err := clusterNode(choice...).advertised()
		require.NoError(t, err)
		var addresses []netip.Addr
		for _, a := range advertised {
			addresses = append(addresses, a.zoned())
		}
		assert.Equal(t, want, fmt.Sprint(addresses))
	}
	_, err := clusterNode(settings.Interface{Name: "eth1"}).advertised()
	assert.ErrorContains(t, err, "WEFT_IFACE [eth1] selects none of this host's addresses [ib0=10.1.0.1/16 ")
}

func TestTargets(t *testing.T) {
	var theirs []netip.AddrPort
	for _, a := range []string{"[fe80::2%eth0]:1", "[fd99::2]:1", "172.17.0.1:1", "198.51.100.2:1", "10.1.0.2:1", "192.0.2.2:1"} {
		theirs = append(theirs, netip.MustParseAddrPort(a))
	}
	routesIPv4 := func(to netip.AddrPort) (source netip.Addr) {
		if to.Addr().Is4() {
			source = netip.MustParseAddr("192.0.2.1")
		}
		return source
	}
	for want, choice := range map[string][]settings.Interface{
		"[10.1.0.2:1 192.0.2.2:1 198.51.100.2:1 [fd99::2]:1 [fe80::2%eth0]:1 [fe80::2%ib1]:1]": nil,

		"[[fd99::2]:1 198.51.100.2:1 10.1.0.2:1 192.0.2.2:1]":                 {{Name: "ib0"}},
		"[[fe80::2%ib1]:1 [fd99::2]:1 198.51.100.2:1 10.1.0.2:1 192.0.2.2:1]": {{Name: "ib1"}},
	} {
		var addresses []string
		for _, target := range clusterNode(choice...).Targets(theirs, routesIPv4) {
			addresses = append(addresses, target.Address)
		}
		assert.Equal(t, want, fmt.Sprint(addresses))
	}
}

func TestAHostOfManyContainersTriesFewLinks(t *testing.T) {
	var n Host
	for i := range 100 {
		n.addresses = append(n.addresses, local(fmt.Sprintf("fe80::1:%d/64", i), fmt.Sprint("veth", i), 1500, net.FlagUp))
	}
	advertised, err := n.advertised()
	require.NoError(t, err)
	assert.Len(t, advertised, maxLinkLocal)
	assert.Len(t, n.OnEachLink(netip.MustParseAddrPort("[fe80::2]:1"), LinkLocal), maxLinkLocal)
}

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
		{netip.MustParsePrefix("127.0.0.1/8"), "lo", 65536, live},
		{netip.MustParsePrefix("172.17.0.1/16"), "docker0", 9000, net.FlagUp},
		{netip.MustParsePrefix("192.0.2.1/24"), "eth0", 1500, live},
		{netip.MustParsePrefix("fe80::1/64"), "eth0", 1500, live},
		{netip.MustParsePrefix("fd00::1/64"), "eth0", 1500, live},
		{netip.MustParsePrefix("10.2.0.1/16"), "eth1", 9000, 0},
		{netip.MustParsePrefix("10.1.0.1/16"), "ib0", 4092, live},
	}}
}

func TestOffer(t *testing.T) {
	for want, choice := range map[string][]settings.Interface{
		"[10.1.0.1 192.0.2.1 fd00::1 172.17.0.1]": nil,
		"[192.0.2.1 fd00::1 10.1.0.1]":            {{Name: "eth0"}, {Name: "absent"}, {Name: "ib0"}},
		"[fd00::1 192.0.2.1]":                     {{Range: netip.MustParsePrefix("::/0")}, {Name: "eth0"}},
	} {
		offered, err := clusterNode(choice...).Offer()
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(offered))
	}
	_, err := clusterNode(settings.Interface{Name: "eth1"}).Offer()
	assert.ErrorContains(t, err, "WEFT_IFACE [eth1] selects none of this host's addresses [ib0=10.1.0.1/16 ")
}

func TestOrder(t *testing.T) {
	var theirs []netip.AddrPort
	for _, a := range []string{"[fd99::2]:1", "172.17.0.1:1", "198.51.100.2:1", "10.1.0.2:1", "192.0.2.2:1"} {
		theirs = append(theirs, netip.MustParseAddrPort(a))
	}
	onlyIPv4 := func(a netip.AddrPort) bool { return a.Addr().Is4() }
	assert.Equal(t, "[10.1.0.2:1 192.0.2.2:1 198.51.100.2:1 [fd99::2]:1]",
		fmt.Sprint(clusterNode().Order(theirs, onlyIPv4)))
	assert.Equal(t, "[[fd99::2]:1 198.51.100.2:1 10.1.0.2:1 192.0.2.2:1]",
		fmt.Sprint(clusterNode(settings.Interface{Name: "ib0"}).Order(theirs, onlyIPv4)))
}

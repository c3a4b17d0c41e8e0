// Package network chooses among this host's addresses and ports, and among those
// of a peer. It imports settings.
package network

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/weft-hpc/weft/internal/settings"
)

// A Host is this host's addresses, and the user's choice among them.
type Host struct {
	addresses []localAddress
	choice    []settings.Interface
}

type localAddress struct {
	netip.Prefix // the address, and the length of its subnet
	name         string
	mtu          int
	flags        net.Flags
}

// Read returns this host as it is now.
func Read(choice []settings.Interface) (Host, error) {
	n := Host{choice: choice}
	interfaces, err := net.Interfaces()
	if err != nil {
		return n, err
	}
	for _, i := range interfaces {
		// An interface may vanish meanwhile, as when a container stops.
		addresses, _ := i.Addrs()
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				n.addresses = append(n.addresses, localAddress{prefix, i.Name, i.MTU, i.Flags})
			}
		}
	}
	return n, nil
}

// Offer returns the addresses at which other hosts may try this one, best first.
// Unless the user has chosen, that is an interface with a carrier, and then the
// largest MTU, which marks a cluster's fast network.
func (n Host) Offer() ([]netip.Addr, error) {
	usable := slices.DeleteFunc(slices.Clone(n.addresses), func(a localAddress) bool {
		return a.flags&net.FlagUp == 0 || !a.Addr().IsGlobalUnicast()
	})
	slices.SortStableFunc(usable, func(a, b localAddress) int {
		return cmp.Or(cmp.Compare(b.flags&net.FlagRunning, a.flags&net.FlagRunning), cmp.Compare(b.mtu, a.mtu))
	})

	var offered []netip.Addr
	take := func(selects func(name string, ip netip.Addr) bool) {
		for _, a := range usable {
			if selects(a.name, a.Addr()) && !slices.Contains(offered, a.Addr()) {
				offered = append(offered, a.Addr())
			}
		}
	}
	if len(n.choice) == 0 {
		take(func(string, netip.Addr) bool { return true })
		return offered, nil
	}
	for _, want := range n.choice {
		take(want.Selects)
	}
	if offered == nil {
		var have []string
		for _, a := range usable {
			have = append(have, a.name+"="+a.String())
		}
		return nil, fmt.Errorf("the job spans hosts, and WEFT_IFACE %v selects none of this host's addresses %v", n.choice, have)
	}
	return offered, nil
}

// Order returns the addresses of a peer on another host that are worth dialling,
// best first. One that this host has too, as every host has its container
// bridge's, would lead back here. Unless the user has chosen, those on one of our
// subnets come first, and those with no route last.
func (n Host) Order(theirs []netip.AddrPort, hasRoute func(netip.AddrPort) bool) []netip.AddrPort {
	var direct, routed, rest []netip.AddrPort
	for _, candidate := range theirs {
		ip := candidate.Addr()
		switch {
		case slices.ContainsFunc(n.addresses, func(a localAddress) bool { return a.Addr() == ip }):
		case len(n.choice) > 0,
			slices.ContainsFunc(n.addresses, func(a localAddress) bool { return a.flags&net.FlagRunning != 0 && a.Contains(ip) }):
			direct = append(direct, candidate)
		case hasRoute(candidate):
			routed = append(routed, candidate)
		default:
			rest = append(rest, candidate)
		}
	}
	return slices.Concat(direct, routed, rest)
}

// HasRoute asks the routing table: connecting a UDP socket sends nothing.
func HasRoute(to netip.AddrPort) bool {
	c, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err == nil {
		c.Close()
	}
	return err == nil
}

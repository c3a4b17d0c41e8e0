// Package network chooses among this host's addresses and ports, and among those
// of a peer, and says in an error which were used.
package network

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

// maxLinkLocal bounds the link-local addresses that a host advertises, and the
// interfaces on which it tries each of a peer's. A host has one for each of its containers.
const maxLinkLocal = 8

// A Host is this host's addresses, and the user's choice among them.
type Host struct {
	addresses []localAddress
	choice    []settings.Interface // WEFT_IFACE; empty if the user has not chosen
}

// A localAddress is one address of one of this host's interfaces.
type localAddress struct {
	netip.Prefix        // the address, and the length of its subnet
	name         string // of the interface
	mtu          int
	flags        net.Flags

	// shadowed says that another interface is on the same subnet, and that the routing
	// table prefers it. A socket must then be bound to this device in order to use it.
	shadowed bool
}

func (a localAddress) isLinkLocal() bool { return a.Addr().IsLinkLocalUnicast() }

// zoned returns the address as a socket takes it.
func (a localAddress) zoned() netip.Addr { return a.onLink(a.Addr()) }

// onLink gives a link-local IPv6 address the zone of a's interface.
func (a localAddress) onLink(ip netip.Addr) netip.Addr {
	if ip.IsLinkLocalUnicast() {
		return ip.WithZone(a.name) // which leaves IPv4 as it is
	}
	return ip
}

// Read lists this host's addresses. The choice is that of WEFT_IFACE.
func Read(choice []settings.Interface) (Host, error) {
	h := Host{choice: choice}
	interfaces, err := net.Interfaces()
	if err != nil {
		return h, err
	}
	for _, i := range interfaces {
		// Any other error is an interface that has vanished, as when a container stops.
		addresses, err := i.Addrs()
		if shortage.Is(err) {
			return h, err
		}
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				h.addresses = append(h.addresses, localAddress{Prefix: prefix, name: i.Name, mtu: i.MTU, flags: i.Flags})
			}
		}
	}
	for i, a := range h.addresses {
		h.addresses[i].shadowed = h.isShadowed(a)
	}
	return h, nil
}

// isShadowed finds out whether a is shadowed. For each subnet that a shares with another
// interface, it asks the routing table how it would reach some other host there.
func (h Host) isShadowed(a localAddress) bool {
	if a.zoned().Zone() != "" {
		return false // the zone names the interface
	}
	return slices.ContainsFunc(h.addresses, func(other localAddress) bool {
		if other.name == a.name || !other.Overlaps(a.Prefix) {
			return false
		}
		shared := a.Prefix
		if other.Bits() > a.Bits() {
			shared = other.Prefix
		}
		neighbour := shared.Masked().Addr().Next()
		for h.Has(neighbour) {
			neighbour = neighbour.Next()
		}
		source, _ := h.find(Source(netip.AddrPortFrom(neighbour, 1)))
		return shared.Contains(neighbour) && source.name == other.name
	})
}

// Source returns the address from which the routing table would send to another,
// or the zero Addr if there is no route. Connecting a UDP socket sends nothing.
func Source(to netip.AddrPort) netip.Addr {
	c, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return netip.Addr{}
	}
	defer c.Close()
	return c.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
}

// find returns the entry of one of this host's addresses. The zone of ip may come from
// another host, so it need not match: it only decides between interfaces with the same address.
func (h Host) find(ip netip.Addr) (found localAddress, ok bool) {
	for _, a := range h.addresses {
		if a.Addr() == ip.Unmap().WithZone("") && (!ok || a.name == ip.Zone()) {
			found, ok = a, true
		}
	}
	return found, ok
}

// Has reports whether ip, in any zone, is one of this host's addresses.
func (h Host) Has(ip netip.Addr) bool {
	_, ok := h.find(ip)
	return ok
}

// Own returns one of this host's addresses with the zone that it has here.
func (h Host) Own(ip netip.Addr) (_ netip.Addr, ok bool) {
	a, ok := h.find(ip)
	return a.zoned(), ok
}

// usable returns the addresses that can lead to another host. Those of an interface
// with a carrier come first, and then the largest MTU, which marks a cluster's fast
// network.
func (h Host) usable() []localAddress {
	usable := slices.DeleteFunc(slices.Clone(h.addresses), func(a localAddress) bool {
		return a.flags&net.FlagUp == 0 || a.flags&net.FlagLoopback != 0 && a.isLinkLocal() ||
			!a.Addr().IsGlobalUnicast() && !a.isLinkLocal()
	})
	slices.SortStableFunc(usable, func(a, b localAddress) int {
		return cmp.Or(cmp.Compare(b.flags&net.FlagRunning, a.flags&net.FlagRunning), cmp.Compare(b.mtu, a.mtu))
	})
	return usable
}

// selected returns the usable addresses that one item of WEFT_IFACE selects.
func (h Host) selected(item settings.Interface) []localAddress {
	return slices.DeleteFunc(h.usable(), func(a localAddress) bool { return !item.Selects(a.name, a.Addr()) })
}

// allowed returns the usable addresses that WEFT_IFACE allows, in its order.
func (h Host) allowed() (allowed []localAddress) {
	if len(h.choice) == 0 {
		return h.usable()
	}
	for _, item := range h.choice {
		allowed = appendNew(allowed, h.selected(item)...)
	}
	return allowed
}

// advertised returns the addresses at which other hosts may try this one, best first.
func (h Host) advertised() (list []localAddress, err error) {
	if len(h.choice) == 0 {
		return slices.Concat(splitByScope(h.usable())), nil
	}
	for _, item := range h.choice {
		routable, linkLocal := splitByScope(h.selected(item))
		// Where two interfaces share a switch, ARP may steer IPv4 to the wrong one.
		// A link-local IPv6 address always leads to its own.
		if len(routable) == 0 || slices.ContainsFunc(routable, func(a localAddress) bool { return a.shadowed && a.Addr().Is4() }) {
			list = appendNew(list, linkLocal...)
		}
		list = appendNew(list, routable...)
	}
	if list == nil {
		var have []string
		for _, a := range slices.Concat(splitByScope(h.usable())) {
			have = append(have, a.name+"="+a.String())
		}
		return nil, fmt.Errorf("the job spans hosts, and WEFT_IFACE %v selects none of this host's addresses %v", h.choice, have)
	}
	return list, nil
}

// splitByScope separates the link-local addresses, of which it keeps up to maxLinkLocal,
// from the others. It keeps the order.
func splitByScope(addresses []localAddress) (routable, linkLocal []localAddress) {
	for _, a := range addresses {
		if !a.isLinkLocal() {
			routable = appendNew(routable, a)
		} else if len(linkLocal) < maxLinkLocal {
			linkLocal = appendNew(linkLocal, a)
		}
	}
	return routable, linkLocal
}

// appendNew appends those of more whose address is not in list yet.
func appendNew(list []localAddress, more ...localAddress) []localAddress {
	for _, a := range more {
		if !slices.ContainsFunc(list, func(b localAddress) bool { return b.zoned() == a.zoned() }) {
			list = append(list, a)
		}
	}
	return list
}

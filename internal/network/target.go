package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// A Target is one way to dial a peer.
type Target struct {
	Network, Address string // as for [net.Dial]
	Kind             Kind

	via   localAddress // the interface that it leaves by; zero if that is unknown
	bound bool         // the socket is bound to that interface
}

// A Kind says when a target is worth dialling.
type Kind uint8

const (
	// Ordinary is a target to dial in its turn.
	Ordinary Kind = iota
	// LinkLocal is a link-local address that the user has not chosen. It is a last
	// resort, for when no other address leads to the peer's host.
	LinkLocal
	// Unbound is a last resort for when a socket bound to the user's interface has failed.
	// It has the same address, and lets the routing table pick the interface.
	Unbound
)

// Dial connects to the target. Its error is an [Error].
func (t Target) Dial(ctx context.Context) (net.Conn, error) {
	var d net.Dialer
	if t.bound {
		d.LocalAddr = &net.TCPAddr{IP: t.via.Addr().AsSlice()}
		d.Control = func(_, _ string, c syscall.RawConn) error { return bindToDevice(c, t.via.name) }
	}
	c, err := d.DialContext(ctx, t.Network, t.Address)
	var op *net.OpError
	if errors.As(err, &op) {
		err = op.Err // Blame names the address
	}
	return c, t.Blame(err)
}

func tcpTarget(to netip.AddrPort, kind Kind, via localAddress, bound bool) Target {
	to = netip.AddrPortFrom(via.onLink(to.Addr()), to.Port())
	return Target{Network: "tcp", Address: to.String(), Kind: kind, via: via, bound: bound}
}

// Local returns the target for one of this host's own addresses.
func (h Host) Local(to netip.AddrPort) Target {
	via, _ := h.find(to.Addr())
	return tcpTarget(to, Ordinary, via, false)
}

// Targets returns the ways to dial a peer on another host, best first. It omits any
// address that this host has too, such as a container bridge's. Unless the user has chosen,
// the order is: addresses on one of this host's subnets, those with a route, those with none,
// and link-local ones. The argument source is [Source], except in tests.
func (h Host) Targets(theirs []netip.AddrPort, source func(netip.AddrPort) netip.Addr) []Target {
	var direct, routed, rest, last []Target
	chosen, allowed := len(h.choice) > 0, h.allowed()
	for _, to := range theirs {
		ip := to.Addr()
		switch {
		case h.Has(ip):
			continue
		case ip.IsLinkLocalUnicast() && chosen:
			direct = append(direct, h.OnEachLink(to, Ordinary)...)
			continue
		case ip.IsLinkLocalUnicast():
			last = append(last, h.OnEachLink(to, LinkLocal)...)
			continue
		}

		from := source(to)
		byTable, _ := h.find(from)
		target := tcpTarget(to, Ordinary, byTable, false)
		subnet := slices.IndexFunc(allowed, func(a localAddress) bool { return a.flags&net.FlagRunning != 0 && a.Contains(ip) })
		switch {
		case chosen && subnet >= 0 && allowed[subnet].shadowed:
			direct = append(direct, tcpTarget(to, Ordinary, allowed[subnet], true))
			last = append(last, tcpTarget(to, Unbound, byTable, false))
		case chosen, subnet >= 0:
			direct = append(direct, target)
		case from.IsValid():
			routed = append(routed, target)
		default:
			rest = append(rest, target)
		}
	}
	if !chosen {
		last = likelyLinksFirst(last, theirs)
	}
	return slices.Concat(direct, routed, rest, last)
}

// OnEachLink returns a target for each interface that may lead to a link-local address.
// All must be tried, since the address's zone has a meaning only on its own host.
func (h Host) OnEachLink(to netip.AddrPort, kind Kind) (targets []Target) {
	for _, a := range h.allowed() {
		tried := slices.ContainsFunc(targets, func(t Target) bool { return t.via.name == a.name })
		if a.isLinkLocal() && a.Addr().Is4() == to.Addr().Is4() && !tried && len(targets) < maxLinkLocal {
			targets = append(targets, tcpTarget(to, kind, a, a.shadowed))
		}
	}
	return targets
}

// likelyLinksFirst moves forward the targets that leave by an interface with the
// same name as the peer's, since the hosts of a cluster are usually alike.
func likelyLinksFirst(targets []Target, theirs []netip.AddrPort) []Target {
	var alike, others []Target
	for _, t := range targets {
		if slices.ContainsFunc(theirs, func(to netip.AddrPort) bool { return to.String() == t.Address }) {
			alike = append(alike, t)
		} else {
			others = append(others, t)
		}
	}
	return append(alike, others...)
}

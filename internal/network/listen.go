package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

// ListenForHosts opens the ports at which other hosts may reach this process, and
// returns their addresses, best first. Unless the user has chosen, the first listener
// takes every address of the host. Ports and number are as for [Listen].
func (n Host) ListenForHosts(ports settings.PortRange, number int) (listeners []net.Listener, addresses []netip.AddrPort, err error) {
	offered, err := n.offer()
	if err != nil {
		return nil, nil, err
	}
	if len(n.choice) == 0 {
		l, err := Listen("", ports, number) // one socket, for both families
		if err != nil {
			return nil, nil, err
		}
		for _, a := range offered {
			addresses = append(addresses, netip.AddrPortFrom(a.zoned(), AddressOf(l).Port()))
		}
		listeners, err = n.WithDevices(l)
		return listeners, addresses, err
	}

	var unavailable error
	for _, a := range offered {
		l, err := Listen(a.zoned().String(), ports, number)
		if errors.Is(err, syscall.EADDRNOTAVAIL) { // an IPv6 address that is new, or a duplicate
			unavailable = err
			continue
		}
		var more []net.Listener
		if err == nil {
			more, err = n.WithDevices(l)
		}
		if err != nil {
			CloseAll(listeners)
			return nil, nil, err
		}
		listeners = append(listeners, more...)
		addresses = append(addresses, netip.AddrPortFrom(a.zoned(), AddressOf(l).Port()))
	}
	if listeners == nil {
		return nil, nil, unavailable
	}
	return listeners, addresses, nil
}

// WithDevices returns l, and a listener bound to the interface for each address of
// l's whose replies must not follow the routing table: one that the user has chosen,
// or a link-local one. After an error, l is closed.
func (n Host) WithDevices(l net.Listener) ([]net.Listener, error) {
	listeners, at := []net.Listener{l}, AddressOf(l)
	for _, a := range n.allowed() {
		covered := at.Addr().IsUnspecified() || at.Addr() == a.Addr()
		if !covered || !a.shadowed || len(n.choice) == 0 && !a.isLinkLocal() {
			continue
		}
		// Where the system refuses, l takes these connections too.
		bound, err := listenOnDevice(l, netip.AddrPortFrom(a.Addr(), at.Port()).String(), a.name)
		if shortage.Is(err) {
			CloseAll(listeners)
			return nil, err
		}
		if err == nil {
			listeners = append(listeners, bound)
		}
	}
	return listeners, nil
}

// Listen takes a free port of a range. Ranks that give different numbers
// start at different ones, so that those on a host mostly succeed at once.
func Listen(ip string, ports settings.PortRange, number int) (l net.Listener, err error) {
	n := int(ports.Last-ports.First) + 1
	for i := range n {
		port := int(ports.First) + (number+i)%n
		l, err = ListenAt(net.JoinHostPort(ip, fmt.Sprint(port)))
		if err == nil || shortage.Is(err) {
			return l, err
		}
	}
	if ports.First != 0 {
		err = fmt.Errorf("no port of WEFT_PORTS=%d-%d could be opened, and each rank on a host needs one: %w", ports.First, ports.Last, err)
	}
	return nil, err
}

// ListenAt opens one TCP port.
func ListenAt(address string) (net.Listener, error) {
	return listenConfig().Listen(context.Background(), "tcp", address)
}

func listenConfig() *net.ListenConfig {
	config := new(net.ListenConfig)
	config.SetMultipathTCP(false) // which lacks the options that notice a silent host
	return config
}

// AddressOf returns where a TCP listener listens.
func AddressOf(l net.Listener) netip.AddrPort {
	at := l.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

// CloseAll closes listeners.
func CloseAll(listeners []net.Listener) {
	for _, l := range listeners {
		l.Close()
	}
}

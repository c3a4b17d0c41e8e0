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
// takes every address of the host. Ports and offset are as for [Listen].
func (h Host) ListenForHosts(ports settings.PortRange, offset int) (listeners []net.Listener, addresses []netip.AddrPort, err error) {
	advertised, err := h.advertised()
	if err != nil {
		return nil, nil, err
	}
	if len(h.choice) == 0 {
		l, err := Listen("", ports, offset) // one socket, for both families
		if err != nil {
			return nil, nil, err
		}
		for _, a := range advertised {
			addresses = append(addresses, netip.AddrPortFrom(a.zoned(), AddressOf(l).Port()))
		}
		listeners, err = h.WithDevices(l)
		return listeners, addresses, err
	}

	var unavailable error
	for _, a := range advertised {
		l, err := Listen(a.zoned().String(), ports, offset)
		if errors.Is(err, syscall.EADDRNOTAVAIL) { // an IPv6 address that is new, or a duplicate
			unavailable = err
			continue
		}
		var more []net.Listener
		if err == nil {
			more, err = h.WithDevices(l)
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

// WithDevices returns l, followed by listeners on the same port that are bound to a device.
// There is one for each shadowed address of l that the user has chosen, or that is
// link-local, since replies from those must not follow the routing table.
// After an error, l is closed.
func (h Host) WithDevices(l net.Listener) ([]net.Listener, error) {
	listeners, at := []net.Listener{l}, AddressOf(l)
	for _, a := range h.allowed() {
		covered := at.Addr().IsUnspecified() || at.Addr() == a.Addr()
		if !covered || !a.shadowed || len(h.choice) == 0 && !a.isLinkLocal() {
			continue
		}
		// If the system cannot bind to a device, l takes these connections too.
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

// Listen opens a free port of a range. The search starts at offset, modulo the range's
// size, so that ranks of one host that pass different offsets mostly succeed at once.
func Listen(ip string, ports settings.PortRange, offset int) (l net.Listener, err error) {
	n := int(ports.Last-ports.First) + 1
	for i := range n {
		port := int(ports.First) + (offset+i)%n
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

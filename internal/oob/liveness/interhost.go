package liveness

// Lifelines between hosts. The kernels at the two ends probe each other, so a
// process that computes or is stopped keeps its line, and a host that is cut off
// does not. A library's own connections cannot do that: with data in flight the
// kernel sends no probes, and a limit on that data would also end a connection
// to a process that is merely not reading.

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/keepalive"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

// An interHost is the part of a Monitor that reaches other hosts.
type interHost struct {
	host      network.Host
	timeout   time.Duration
	listeners []net.Listener
}

// SpanHosts has the Monitor watch peers on other hosts too, within the settings for
// interfaces, ports and time. Call it before Address and Watch, on every rank.
func (s *Monitor) SpanHosts(set settings.Settings) error {
	return shortage.Retry(context.Background(), s.connectTimeout, func() error { return s.listenForHosts(set) })
}

func (s *Monitor) listenForHosts(set settings.Settings) error {
	host, err := network.Read(set.Interfaces)
	if err != nil {
		return err
	}
	listeners, ports, err := host.ListenForHosts(set.Ports, os.Getpid())
	if err != nil {
		return fmt.Errorf("listening for lifelines: %w", err)
	}
	s.interHost = &interHost{host: host, timeout: keepalive.Timeout(set.PeerTimeout), listeners: listeners}
	s.address.Ports = ports
	for _, l := range listeners {
		s.startAccepting(l, s.interHost.probe)
	}
	return nil
}

// call dials a peer's ports, and gives greet one connection after another until it
// has no error. It dials all the targets of a kind at once.
func (h *interHost) call(ctx context.Context, ports []netip.AddrPort, greet func(net.Conn) error) error {
	targets := h.host.Targets(ports, network.Source)
	failure := fmt.Errorf("no lifeline could be made to any of its addresses %v", ports)
	for _, kind := range []network.Kind{network.Ordinary, network.LinkLocal, network.Unbound} {
		these := slices.DeleteFunc(slices.Clone(targets), func(t network.Target) bool { return t.Kind != kind })
		if len(these) == 0 || kind == network.LinkLocal && network.IsRefused(failure) {
			continue
		}
		err := h.callAll(ctx, these, greet)
		if err == nil {
			return nil
		}
		failure = fmt.Errorf("%w; %w", failure, err)
	}
	return failure
}

func (h *interHost) callAll(ctx context.Context, targets []network.Target, greet func(net.Conn) error) error {
	dialing, stop := context.WithTimeout(ctx, h.timeout)
	defer stop()
	return network.DialAll(dialing, targets, func(c net.Conn) error {
		if ctx.Err() != nil {
			c.Close()
			return ctx.Err()
		}
		h.probe(c)
		return greet(c)
	})
}

// blame adds the path of a line between hosts to an error.
func (s *Monitor) blame(c net.Conn, err error) error {
	if _, isTCP := c.(*net.TCPConn); !isTCP {
		return err
	}
	return s.interHost.host.PathOf(c).Blame(err)
}

// probe fails only for a connection that has ended, as its reader will see.
func (h *interHost) probe(c net.Conn) { _ = keepalive.Enable(c, h.timeout) }

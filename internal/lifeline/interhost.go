package lifeline

// Lifelines between hosts. The kernels at the two ends probe each other, so a
// process that computes or is stopped keeps its line, and a host that is cut off
// does not. A library's own connections cannot do that: with data in flight the
// kernel sends no probes, and a limit on that data would also end a connection
// to a process that is merely not reading.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/keepalive"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
)

// An interHost is the part of a Set that reaches other hosts.
type interHost struct {
	host      network.Host
	timeout   time.Duration
	listeners []net.Listener
}

// SpanHosts has the Set watch peers on other hosts too, within the settings for
// interfaces, ports and time. Call it before Address and Watch, on every rank.
func (s *Set) SpanHosts(set settings.Settings) error {
	host, err := network.Read(set.Interfaces)
	if err != nil {
		return err
	}
	offered, err := host.Offer()
	if err != nil {
		return err
	}
	s.interHost = &interHost{host: host, timeout: keepalive.Timeout(set.PeerTimeout)}
	for _, ip := range offered {
		l, err := network.Listen(ip.String(), set.Ports, os.Getpid())
		switch {
		case errors.Is(err, syscall.EADDRNOTAVAIL): // as is one that is new, or a duplicate
		case err != nil:
			return fmt.Errorf("listening for lifelines: %w", err)
		default:
			s.interHost.listeners = append(s.interHost.listeners, l)
			s.address.Ports = append(s.address.Ports, l.Addr().(*net.TCPAddr).AddrPort())
			s.running.Go(func() { s.accept(l, s.interHost.probe) })
		}
	}
	return nil
}

// call dials all of a peer's ports at once, and gives greet one connection after
// another until it has no error.
func (h *interHost) call(ctx context.Context, ports []netip.AddrPort, greet func(net.Conn) error) error {
	type attempt struct {
		c   net.Conn
		err error
	}
	dialing, stop := context.WithTimeout(ctx, h.timeout)
	defer stop()
	attempts, worthTrying := make(chan attempt), h.host.Order(ports, network.HasRoute)
	for _, port := range worthTrying {
		go func() {
			c, err := new(net.Dialer).DialContext(dialing, "tcp", port.String())
			attempts <- attempt{c, err}
		}()
	}

	failure := fmt.Errorf("no lifeline could be made to any of its addresses %v", ports)
	for range worthTrying {
		switch a := <-attempts; {
		case a.err == nil && (failure == nil || ctx.Err() != nil):
			a.c.Close()
		case failure == nil:
		default:
			if a.err == nil {
				h.probe(a.c)
				a.err = greet(a.c)
			}
			if a.err == nil {
				failure = nil
				stop()
			} else {
				failure = fmt.Errorf("%w; %w", failure, a.err)
			}
		}
	}
	return failure
}

// probe fails only for a connection that has ended, as its reader will see.
func (h *interHost) probe(c net.Conn) { _ = keepalive.Enable(c, h.timeout) }

func (h *interHost) close() {
	for _, l := range h.listeners {
		l.Close()
	}
}

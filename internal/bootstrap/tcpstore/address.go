package tcpstore

// Listening at WEFT_ADDR, and dialling it.

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/shortage"
)

// listen opens rank 0's port. A name may mean loopback here and something else
// to the others, and an address may be one that is forwarded to this host. So
// only localhost, and an address of this host's own, narrow where it listens.
func listen(cfg Config) ([]net.Listener, error) {
	name, port, err := net.SplitHostPort(cfg.Addr)
	if err != nil {
		return nil, err
	}
	ip, _ := netip.ParseAddr(name) // a name gives the zero Addr, which is nobody's
	if own, ok := cfg.network.Own(ip); ok {
		name = own.String()
	} else if name != "localhost" && !ip.IsLoopback() {
		name = ""
	}
	l, err := network.ListenAt(net.JoinHostPort(name, port))
	if err != nil {
		return nil, err
	}
	return cfg.network.WithDevices(l)
}

// dial makes one attempt to reach rank 0.
func dial(ctx context.Context, cfg Config, deadline time.Time) (net.Conn, error) {
	dialer := net.Dialer{Timeout: attemptTimeout, Deadline: deadline}
	nc, err := dialer.DialContext(ctx, "tcp", cfg.Addr)
	if errors.As(err, new(*net.DNSError)) {
		return nil, cmp.Or(shortage.Check(), err)
	}
	to := dialled(err)
	if !to.Addr().IsLinkLocalUnicast() || network.IsRefused(err) || !time.Now().Before(deadline) {
		return nc, err
	}

	// The ranks share one WEFT_ADDR, so its zone may be missing or another host's.
	ctx, cancel := context.WithTimeout(ctx, min(attemptTimeout, time.Until(deadline)))
	defer cancel()
	err = network.DialAll(ctx, cfg.network.OnEachLink(to, network.Ordinary), func(c net.Conn) error {
		nc = c
		return nil
	})
	return nc, err
}

// dialled returns the address that a dial has failed to reach, or the zero AddrPort.
func dialled(err error) netip.AddrPort {
	var failure *net.OpError
	if !errors.As(err, &failure) {
		return netip.AddrPort{}
	}
	address, _ := failure.Addr.(*net.TCPAddr)
	to := address.AddrPort()
	return netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
}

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
	if cfg.Addr == "" {
		return cfg.Listeners, nil
	}
	name, port, err := net.SplitHostPort(cfg.Addr)
	if err != nil {
		return nil, err
	}
	ip, _ := netip.ParseAddr(name) // a name gives the zero Addr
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

// dial makes one attempt at an authenticated connection to rank 0.
func dial(ctx context.Context, cfg Config, deadline time.Time) (net.Conn, error) {
	if cfg.Addr == "" {
		return dialTargets(ctx, cfg, cfg.Targets, time.Until(deadline))
	}
	dialer := net.Dialer{Timeout: dialTimeout, Deadline: deadline}
	nc, err := dialer.DialContext(ctx, "tcp", cfg.Addr)
	if err == nil {
		_ = nc.SetDeadline(deadline.Add(grace)) // nc is open
		r, err := cfg.oob().Handshake(ctx, nc, 0)
		return r.Conn, err
	}
	if errors.As(err, new(*net.DNSError)) {
		return nil, cmp.Or(shortage.Check(), err)
	}
	to := dialled(err)
	if !to.Addr().IsLinkLocalUnicast() || network.IsRefused(err) || !time.Now().Before(deadline) {
		return nil, err
	}

	// The ranks share one WEFT_ADDR, so its zone may be missing or another host's.
	return dialTargets(ctx, cfg, cfg.network.OnEachLink(to, network.Ordinary), min(dialTimeout, time.Until(deadline)))
}

func dialTargets(ctx context.Context, cfg Config, targets []network.Target, limit time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	r, err := cfg.oob().Dial(ctx, 0, targets)
	return r.Conn, err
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

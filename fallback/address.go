package fallback

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"

	"github.com/weft-hpc/weft/fallback/internal/loopback"
	"github.com/weft-hpc/weft/fallback/internal/mesh"
)

const addressKey = "fallback"

// An address is what a rank publishes. Peers fetch it when they first connect,
// so starting costs a rank the same in a job of any size.
type address struct {
	Host     string
	Loopback string
	Unix     string           `json:",omitempty"`
	TCP      []netip.AddrPort `json:",omitempty"`
}

func (r *rank) exchangeAddresses(ctx context.Context) error {
	mine, err := json.Marshal(r.address)
	if err != nil {
		return err
	}
	if err := r.cfg.Bootstrap.Put(ctx, addressKey, mine); err != nil {
		return err
	}
	if err := r.cfg.Bootstrap.Barrier(ctx); err != nil {
		return err
	}
	// If each rank can reach the next, the fabric suits the job.
	next := (r.cfg.Rank + 1) % r.cfg.Size
	if next == r.cfg.Rank {
		return nil
	}
	if r.mesh != nil {
		_, err := r.route(ctx, next)
		return err
	}
	a, err := r.addressOf(ctx, next)
	if err == nil && !loopback.SameProcess(a.Loopback) {
		err = fmt.Errorf("rank %d is in another process, which loopback cannot reach; use shm, tcp or fallback", next)
	}
	return err
}

func (r *rank) addressOf(ctx context.Context, peer int) (a address, err error) {
	text, err := r.cfg.Bootstrap.Get(ctx, peer, addressKey)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	if err != nil {
		return a, fmt.Errorf("address of rank %d: %w", peer, err)
	}
	return a, nil
}

// route picks the link to a peer, as the peer does in return.
func (r *rank) route(ctx context.Context, peer int) (mesh.Route, error) {
	a, err := r.addressOf(ctx, peer)
	if err != nil {
		return mesh.Route{}, err
	}
	sameHost := a.Host == r.address.Host
	if sameHost && r.shm != nil && a.Unix != "" {
		return mesh.Route{Carrier: r.shm, Network: "unix", Addresses: []string{a.Unix}}, nil
	}
	route := mesh.Route{Carrier: r.tcp, Network: "tcp"}
	for _, candidate := range a.TCP {
		if r.tcp != nil && candidate.Addr().IsLoopback() == sameHost {
			route.Addresses = append(route.Addresses, candidate.String())
		}
	}
	switch {
	case len(route.Addresses) > 0:
		return route, nil
	case sameHost:
		return route, fmt.Errorf("rank %d has chosen a fabric other than %s", peer, r.cfg.Name)
	}
	return route, fmt.Errorf("rank %d is on host %q, which %s cannot reach from %q", peer, a.Host, r.cfg.Name, r.address.Host)
}

// listenTCP opens the rank's port, on loopback alone if that is enough, and
// returns the addresses that lead to it.
func listenTCP(oneHost bool) (net.Listener, []netip.AddrPort, error) {
	ips, bind := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}, "127.0.0.1:0"
	if !oneHost {
		all, err := net.InterfaceAddrs()
		if err != nil {
			return nil, nil, err
		}
		for _, a := range all {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
				ips = append(ips, prefix.Addr())
			}
		}
		bind = ":0"
	}
	l, err := net.Listen("tcp", bind)
	if err != nil {
		return nil, nil, err
	}
	addresses := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addresses[i] = netip.AddrPortFrom(ip, l.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	return l, addresses, nil
}

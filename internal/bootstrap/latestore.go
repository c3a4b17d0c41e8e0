package bootstrap

// A job that joins through an allgather has no launcher for the barriers that come after Init,
// such as the one with which UCX closes. Rank 0 serves those, with a TCP store on a free port.

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"github.com/weft-hpc/weft/internal/bootstrap/tcpstore"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
)

// storeKey holds rank 0's addresses, with spaces between them.
const storeKey = "_store"

// joinLateStore makes one barrier of s. It keeps going after a death, since it is for the
// program's own launcher to end the job.
func joinLateStore(ctx context.Context, s store, id Identity) (store, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	local, err := network.Read(set.Interfaces)
	if err != nil {
		return nil, err
	}
	cfg := storeConfig(set, id.Rank, id.Size, id.Secret)
	cfg.Addr, cfg.KeepGoing = "", true
	if id.Rank == 0 {
		cfg.Listeners, err = listenForRanks(ctx, s, local, set.Ports, id.LocalSize == id.Size)
	}
	if err == nil {
		err = s.Barrier(ctx)
	}
	if err == nil {
		cfg.Targets, err = findRankZero(ctx, s, local)
	}
	if err != nil {
		network.CloseAll(cfg.Listeners)
		return nil, err
	}
	client, err := tcpstore.Join(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// listenForRanks opens rank 0's port, and puts its addresses. The listeners are the caller's
// even after an error.
func listenForRanks(ctx context.Context, s store, local network.Host, ports settings.PortRange, oneHost bool) ([]net.Listener, error) {
	if oneHost {
		l, err := network.Listen("127.0.0.1", ports, 0)
		if err != nil {
			return nil, err
		}
		return []net.Listener{l}, s.Put(ctx, storeKey, []byte(l.Addr().String()))
	}
	listeners, addresses, err := local.ListenForHosts(ports, 0)
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, a := range addresses {
		text = append(a.AppendTo(text), ' ')
	}
	return listeners, s.Put(ctx, storeKey, text)
}

func findRankZero(ctx context.Context, s store, local network.Host) ([]network.Target, error) {
	text, err := s.Get(ctx, 0, storeKey)
	if err != nil {
		return nil, err
	}
	var addresses []netip.AddrPort
	var own []network.Target
	for field := range strings.FieldsSeq(string(text)) {
		a, err := netip.ParseAddrPort(field)
		if err != nil {
			return nil, err
		}
		addresses, own = append(addresses, a), append(own, local.Local(a))
	}
	if foreign := local.Targets(addresses, network.Source); len(foreign) > 0 {
		return foreign, nil
	}
	return own, nil // every address is this host's too
}

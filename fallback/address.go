package fallback

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"github.com/weft-hpc/weft/fallback/internal/loopback"
	"github.com/weft-hpc/weft/fallback/internal/mesh"
	"github.com/weft-hpc/weft/internal/network"
)

const (
	addressKey   = "fallback"
	socketPrefix = "@weft-" // of the name of an abstract Unix socket, which leaves no file
)

// An address is what a rank publishes. Peers fetch it when they first connect,
// so starting costs a rank the same in a job of any size.
type address struct {
	Host     string           // see host.ID
	Network  string           `json:",omitempty"` // see host.Network
	Loopback string           // for the loopback link
	Unix     string           `json:",omitempty"` // for the shm link
	TCP      []netip.AddrPort `json:",omitempty"` // 127.0.0.1, and then the others, best first
}

// parseAddress accepts only what can be dialled, and no socket but a rank's.
func parseAddress(text []byte) (a address, err error) {
	if err := json.Unmarshal(text, &a); err != nil {
		return address{}, err
	}
	if a.Unix != "" && !strings.HasPrefix(a.Unix, socketPrefix) {
		return address{}, fmt.Errorf("%.80q is not a rank's socket", a.Unix)
	}
	for _, candidate := range a.TCP {
		if !candidate.IsValid() || candidate.Port() == 0 {
			return address{}, fmt.Errorf("%q is not an address and a port", candidate)
		}
	}
	return a, nil
}

// exchangeAddresses publishes this rank's address, and waits until every rank has done so.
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
		a, err = parseAddress(text)
	}
	if err != nil {
		return a, fmt.Errorf("address of rank %d: %w", peer, err)
	}
	return a, nil
}

// route picks the link to a peer, and the addresses to dial. The peer picks the same link.
func (r *rank) route(ctx context.Context, peer int) (mesh.Route, error) {
	a, err := r.addressOf(ctx, peer)
	if err != nil {
		return mesh.Route{}, err
	}
	sameHost := a.Host == r.address.Host
	if sameHost && r.shm != nil && a.Unix != "" {
		return mesh.Route{Carrier: r.shm, Targets: []network.Target{{Network: "unix", Address: a.Unix}}}, nil
	}
	if r.tcp == nil && !sameHost {
		return mesh.Route{}, fmt.Errorf("rank %d is on host %q, which %s cannot reach from %q", peer, a.Host, r.cfg.Name, r.address.Host)
	}
	if r.tcp == nil || len(a.TCP) == 0 {
		return mesh.Route{}, fmt.Errorf("rank %d has chosen a fabric other than %s", peer, r.cfg.Name)
	}

	targets := []network.Target{r.network.Local(a.TCP[0])}
	if !sameHost {
		// Two containers may count as two hosts and yet share a network namespace. If no
		// other address leads to such a peer, the local one does.
		foreign := r.network.Targets(a.TCP[1:], network.Source)
		if len(foreign) > 0 || a.Network == "" || a.Network != r.address.Network {
			targets = foreign
		}
	}
	if len(targets) == 0 {
		return mesh.Route{}, fmt.Errorf("rank %d is on host %q, and offers no address that is not also this host's, or on a link that this host lacks: %v; "+
			"WEFT_IFACE must allow a network that joins them", peer, a.Host, a.TCP)
	}
	return mesh.Route{Carrier: r.tcp, Targets: targets}, nil
}

package fallback

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/weft-hpc/weft/internal/engine/loopback"
	"github.com/weft-hpc/weft/internal/engine/mesh"
	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/network"
)

const addressKey = "fallback"

// An address is what a rank publishes. Peers fetch it when they first connect,
// so starting costs a rank the same in a job of any size.
type address struct {
	node     node.Address
	network  uint64           // the digest of host.Network, or zero if that is unknown
	hostname string           // for errors
	loopback string           // for the loopback link
	tcp      []netip.AddrPort // 127.0.0.1, and then the others, best first
}

// newAddress returns this rank's address as it is before any link has opened.
func newAddress() (a address) {
	a.hostname, _ = os.Hostname() // errors can do without it
	if id := host.Network(); id != "" {
		a.network = host.Digest(id)
	}
	return a
}

// An addressHeader begins an encoded address. The other fields follow it in their order, each
// string and each TCP address after its length.
type addressHeader struct {
	Node    node.Address
	Network uint64
}

var errShortAddress = errors.New("it is cut short")

func (a address) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, addressHeader{a.node, a.network}) // which has a fixed size
	fields := [][]byte{[]byte(a.hostname), []byte(a.loopback)}
	for _, candidate := range a.tcp {
		field, _ := candidate.MarshalBinary() // which never fails
		fields = append(fields, field)
	}
	for _, field := range fields {
		b = binary.AppendUvarint(b, uint64(len(field)))
		b = append(b, field...)
	}
	return b
}

// parseAddress accepts only what can be dialled.
func parseAddress(b []byte) (address, error) {
	var header addressHeader
	n, err := binary.Decode(b, binary.LittleEndian, &header)
	if err != nil {
		return address{}, errShortAddress
	}
	fields, ok := splitFields(b[n:])
	if !ok || len(fields) < 2 {
		return address{}, errShortAddress
	}
	a := address{node: header.Node, network: header.Network, hostname: string(fields[0]), loopback: string(fields[1])}
	for _, field := range fields[2:] {
		var candidate netip.AddrPort
		if candidate.UnmarshalBinary(field) != nil || !candidate.IsValid() || candidate.Port() == 0 {
			return address{}, fmt.Errorf("%.40x is not an address and a port", field)
		}
		a.tcp = append(a.tcp, candidate)
	}
	return a, nil
}

// splitFields splits b into fields that each follow their length.
func splitFields(b []byte) (fields [][]byte, ok bool) {
	for len(b) > 0 {
		length, n := binary.Uvarint(b)
		if n <= 0 || length > uint64(len(b)-n) {
			return nil, false
		}
		fields = append(fields, b[n:][:length])
		b = b[n:][length:]
	}
	return fields, true
}

// exchangeAddresses publishes this rank's address, and waits until every rank has done so.
func (r *rank) exchangeAddresses(ctx context.Context) error {
	if err := r.cfg.Bootstrap.Put(ctx, addressKey, r.address.encode()); err != nil {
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
	if r.node != nil {
		_, err := r.route(ctx, next)
		return err
	}
	a, err := r.addressOf(ctx, next)
	if err == nil && !loopback.SameProcess(a.loopback) {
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
	if r.node.Reaches(a.node) {
		return r.node.Route(a.node), nil
	}
	sameHost := a.node.Host == r.address.node.Host
	if r.tcp == nil && !sameHost {
		return mesh.Route{}, fmt.Errorf("rank %d is on another host or in another container, %q, which %s cannot reach from %q",
			peer, a.hostname, r.cfg.Name, r.address.hostname)
	}
	if r.tcp == nil || len(a.tcp) == 0 {
		return mesh.Route{}, fmt.Errorf("rank %d has chosen a fabric other than %s", peer, r.cfg.Name)
	}

	targets := []network.Target{r.network.Local(a.tcp[0])}
	if !sameHost {
		// Two containers may count as two hosts and yet share a network namespace. If no
		// other address leads to such a peer, the local one does.
		foreign := r.network.Targets(a.tcp[1:], network.Source)
		if len(foreign) > 0 || a.network == 0 || a.network != r.address.network {
			targets = foreign
		}
	}
	if len(targets) == 0 {
		return mesh.Route{}, fmt.Errorf("rank %d is on host %q, and offers no address that is not also this host's, or on a link that this host lacks: %v; "+
			"WEFT_IFACE must allow a network that joins them", peer, a.hostname, a.tcp)
	}
	return mesh.Route{Carrier: r.tcp, Targets: targets}, nil
}

//go:build ucx && linux && cgo

package ucx

// A launcher copies what each rank publishes to every host. So in a job that spans hosts, a rank
// publishes only the address of its network transports. A peer that needs the whole address, with
// shared memory, gets it in a control message.
//
// UCX chooses shared memory for any peer in its IPC namespace. But it wakes that peer through
// an abstract Unix socket, which cannot be reached from another network namespace, as between
// containers with --ipc=host. Two such ranks therefore count as being on different hosts.

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/fields"
	"github.com/weft-hpc/weft/internal/oob/liveness"
)

const addressKey = "ucx"

// An address is how to reach a rank. Peers fetch it when they first need it.
type address struct {
	Worker   []byte // with every transport; empty in a published address that has Network
	Network  []byte // without shared memory; empty unless the job spans hosts and the rank has a network
	Adapter  bool   // it can use an RDMA adapter
	Liveness liveness.Address
}

// public returns the part of the address that a rank publishes.
func (a address) public() address {
	if len(a.Network) > 0 {
		a.Worker = nil
	}
	return a
}

func (a address) encode() []byte {
	var adapter []byte // empty for false
	if a.Adapter {
		adapter = []byte{1}
	}
	return fields.Join(a.Worker, a.Network, adapter, a.Liveness.Encode())
}

func decodeAddress(encoded []byte) (a address, err error) {
	parts, err := fields.Split(encoded, 4)
	if err != nil {
		return a, err
	}
	a = address{Worker: parts[0], Network: parts[1], Adapter: len(parts[2]) > 0}
	a.Liveness, err = liveness.DecodeAddress(parts[3])
	return a, err
}

// fetchAddress returns what a rank has published. Any goroutine may call it.
func (r *rank) fetchAddress(ctx context.Context, rank int) (a address, err error) {
	encoded, err := r.Config.Bootstrap.Get(ctx, rank, addressKey)
	if err == nil {
		a, err = decodeAddress(encoded)
	}
	if err != nil {
		return a, fmt.Errorf("fetching its UCX address: %w", err)
	}
	return a, nil
}

// usesNetworkAddress reports whether the endpoint to a peer is made from its Network address, and
// not from its Worker address. The peer makes the same choice.
func (r *rank) usesNetworkAddress(peer address) bool {
	return peer.Liveness.Host != r.address.Liveness.Host && len(peer.Network) > 0 && len(r.address.Network) > 0
}

// workerAddress returns the address from which to make the endpoint to a peer.
func (r *rank) workerAddress(peer address) []byte {
	if r.usesNetworkAddress(peer) {
		return peer.Network
	}
	return peer.Worker
}

// cannotWake reports whether only shared memory can join this rank to a peer that counts as being
// on another host. Neither can then wake the other.
func (r *rank) cannotWake(peer address) bool {
	return peer.Liveness.Host != r.address.Liveness.Host && !r.usesNetworkAddress(peer)
}

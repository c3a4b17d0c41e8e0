//go:build ucx && linux && cgo

package ucx

// UCX chooses shared memory for any peer in its IPC namespace. But it wakes that peer through
// an abstract Unix socket, which cannot be reached from another network namespace, as between
// containers with --ipc=host. Two such ranks therefore make their endpoints from addresses that
// list network transports alone.

import "github.com/weft-hpc/weft/internal/oob/liveness"

const addressKey = "ucx"

// An address is what a rank publishes. Peers fetch it when they first need it,
// so starting costs a rank the same in a job of any size.
type address struct {
	Worker   []byte
	Network  []byte `json:",omitempty"` // Worker without shared memory, if the job spans hosts and the rank has a network
	Adapter  bool   // it can use an RDMA adapter
	Liveness liveness.Address
}

// workerAddress returns the address from which to make the endpoint to a peer. The peer makes
// the same choice.
func (r *rank) workerAddress(peer address) []byte {
	switch {
	case peer.Liveness.Host == r.address.Liveness.Host:
	case peer.Network != nil && r.address.Network != nil:
		return peer.Network
	default: // only shared memory can join the two
		r.worker.PollWhileArmed()
	}
	return peer.Worker
}

//go:build ucx && linux && cgo

package ucx

// A message's source is what its sender put in the tag, and UCX does not say which
// endpoint it came by. So if that names no rank there is no peer to fail, and the
// message is just dropped.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

func (r *rank) namesARank(tag uint64) bool { return unpackTag(tag).Peer < r.Config.Size }

// discard receives a claimed message into nothing.
func (r *rank) discard(m ucp.Message) {
	q := r.newRequest(kindRecv, &fabric.Op{Done: func(*fabric.Op) {}}, nil)
	r.posted(q, q.slot.RecvClaimed(nil, m.Handle, false))
}

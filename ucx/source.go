//go:build ucx && linux && cgo

package ucx

// A message's source is what its sender put in the tag, and UCX does not say which
// endpoint it came by. So if that names no rank there is no peer to fail, and only the
// message is lost.

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

func (r *rank) namesARank(tag uint64) bool { return unpackTag(tag).Peer < r.cfg.Size }

// rejectSource returns the error for a receive whose Peer is no rank. It makes this rank
// the Peer, since callers index by that.
func (r *rank) rejectSource(op *fabric.Op) error {
	err := fmt.Errorf("protocol error: a message's tag names rank %d, in a job of %d", op.Peer, r.cfg.Size)
	r.cfg.Logger.Error("dropped a message", "error", err)
	op.Peer = r.cfg.Rank
	return err
}

// drop receives a claimed message into nothing.
func (r *rank) drop(m ucp.Message) {
	q := r.newRequest(kindRecv, &fabric.Op{Done: func(*fabric.Op) {}}, nil)
	r.posted(q, q.slot.RecvClaimed(nil, m.Handle))
}

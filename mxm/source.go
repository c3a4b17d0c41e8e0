//go:build mxm && linux && cgo

package mxm

// A message's source is what its sender put in the immediate data. If that is false,
// only the message is lost.

import (
	"fmt"
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// isFrom reports whether a message names the peer that was asked for, or any rank if
// that is nil.
func (r *rank) isFrom(m libmxm.Message, p *peer) bool {
	if p != nil {
		return m.Source == p.rank
	}
	return uint(m.Source) < uint(len(r.peers))
}

// rejectSource returns the error for a receive whose Peer is false. It makes this rank
// the Peer, since callers index by that.
func (r *rank) rejectSource(op *fabric.Op) error {
	err := fmt.Errorf("protocol error: a message falsely names rank %d as its source, in a job of %d", op.Peer, len(r.peers))
	r.cfg.Logger.Error("dropped a message", "error", err)
	op.Peer = r.cfg.Rank
	return err
}

// drop receives into nothing a message that was claimed from p, or from any rank.
func (r *rank) drop(m libmxm.Message, p *peer) {
	want := libmxm.Selector{Queue: m.Queue, Tag: m.Tag, Mask: math.MaxUint32}
	r.receive(&fabric.Op{Done: func(*fabric.Op) {}}, p, want, m.Handle)
}

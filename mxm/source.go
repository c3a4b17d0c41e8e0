//go:build mxm && linux && cgo

package mxm

// A message's source is what its sender put in the immediate data. If that is false,
// the message is dropped, and no peer fails.

import (
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// isFrom reports whether a message names the peer that was asked for, or any rank if
// that is nil.
func (r *rank) isFrom(m libmxm.Message, p *peer) bool {
	if p != nil {
		return m.Source == p.Rank
	}
	return uint(m.Source) < uint(len(r.peers))
}

// discardFrom receives into nothing a message that was claimed from p, or from any rank.
func (r *rank) discardFrom(m libmxm.Message, p *peer) {
	want := libmxm.Selector{Queue: m.Queue, Tag: m.Tag, Mask: math.MaxUint32}
	r.receive(&fabric.Op{Done: func(*fabric.Op) {}}, p, want, m.Handle)
}

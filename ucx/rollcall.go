//go:build ucx && linux && cgo

package ucx

// A rank that dies while it writes to our shared-memory queue leaves a gap, which
// holds up all that others write after it. One that is merely descheduled leaves
// the same, and nothing in the queue says whose it is. So if a loss finds gaps,
// every peer is asked to answer from outside UCX. A gap that outlasts all their
// answers has no writer, and is filled.
//
// Burial waits for this, since a gap may hide a lost peer's last messages.

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

type rollCall struct {
	lost   []*peer // to be buried after it; nil if none is under way
	gaps   []ucp.Gap
	absent map[int]bool // ranks that have neither answered nor gone
	number uint64
}

func (c *rollCall) name() []byte { return binary.BigEndian.AppendUint64(nil, c.number) }

func (c *rollCall) answered(rank int, name []byte) {
	if bytes.Equal(name, c.name()) {
		delete(c.absent, rank)
	}
}

func (c *rollCall) over() bool {
	return len(c.absent) == 0 || !slices.ContainsFunc(c.gaps, ucp.Gap.Open)
}

func (r *rank) callRoll() {
	r.roll = rollCall{lost: r.lost, gaps: r.worker.Gaps(), absent: map[int]bool{}, number: r.roll.number + 1}
	if r.lost = nil; len(r.roll.gaps) == 0 {
		return
	}
	for _, rank := range r.monitor.Peers() {
		r.roll.absent[rank] = true
		r.sendNote(rank, noteRoll, r.roll.name())
	}
}

// endRoll returns the peers that can now be buried, if any.
func (r *rank) endRoll() (lost []*peer) {
	if !r.roll.over() {
		return nil
	}
	for _, gap := range r.roll.gaps {
		gap.Fill()
	}
	lost, r.roll = r.roll.lost, rollCall{number: r.roll.number}
	return lost
}

// canBury reports whether buryLost has something to do.
func (r *rank) canBury() bool {
	if r.roll.lost != nil {
		return r.roll.over()
	}
	return len(r.lost) > 0
}

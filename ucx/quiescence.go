//go:build ucx && linux && cgo

package ucx

// A rank that dies while it writes to our shared-memory queue leaves a gap there, which holds up
// all that other ranks write after it. A rank that is merely descheduled leaves the same gap, and
// nothing in the queue says who the writer is. So if there are gaps when a peer fails, this rank
// asks every live peer:
//
//	controlProbe  →
//	              ←  controlQuiescent    sent from Progress, and so not from inside UCX
//
// A gap that outlasts all the answers has no live writer, and is filled. The failed peers are
// purged only then, since a gap may hide their last messages.

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

type quiescenceProbe struct {
	toPurge []*scaffold.Peer // when the probe ends; nil if none is under way
	gaps    []ucp.Gap
	awaited map[int]bool // ranks that have neither answered nor gone
	number  uint64       // tells its answers from those to an earlier probe
}

func (r *rank) startQuiescenceProbe() {
	q := &r.quiescence
	*q = quiescenceProbe{toPurge: r.ToPurge, gaps: r.worker.Gaps(), awaited: map[int]bool{}, number: q.number + 1}
	r.ToPurge = nil
	if len(q.gaps) == 0 {
		return
	}
	for _, rank := range r.Monitor.Peers() {
		q.awaited[rank] = true
		r.sendControl(rank, controlProbe, q.id())
	}
}

func (q *quiescenceProbe) id() []byte { return binary.BigEndian.AppendUint64(nil, q.number) }

func (q *quiescenceProbe) onAnswer(rank int, id []byte) {
	if bytes.Equal(id, q.id()) {
		delete(q.awaited, rank)
	}
}

// over reports whether all peers have answered, or the writers have closed every gap.
func (q *quiescenceProbe) over() bool {
	return len(q.awaited) == 0 || !slices.ContainsFunc(q.gaps, ucp.Gap.Open)
}

// end fills the gaps that remain after a probe that is over, and returns the peers to purge.
func (q *quiescenceProbe) end() []*scaffold.Peer {
	for _, gap := range q.gaps {
		gap.Fill()
	}
	failed := q.toPurge
	*q = quiescenceProbe{number: q.number}
	return failed
}

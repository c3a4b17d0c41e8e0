package engine

// Buffers that are not contiguous. A link's get cannot reach one, and a frame cannot land in
// one. So a view's data always travels in frames of the link's own memory: the sender packs
// the next while the receiver unpacks the last, and neither has a copy of the whole.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/match"
)

var _ link.ViewFabric = (*Engine)(nil)

// TakesViews implements [link.ViewFabric].
func (e *Engine) TakesViews() bool { return true }

// SendView implements [link.ViewFabric]. It has the same fast path as Send.
func (e *Engine) SendView(op *fabric.Op, v link.View) bool {
	ep, n, more := e.endpoints.get(op.Peer), v.Size(), op.Flags&fabric.More != 0
	if !fastpath.On || ep == nil || !ep.needsNoRecord(op, n) {
		return e.sendWithRecord(op, v)
	}
	if more && n <= ep.maxBundled && (ep.bundleFits(n) || ep.startBundle()) {
		v.Pack(ep.addToBundle(match.Pack(&op.Envelope), n), 0)
		if ep.bundled == bundleMessages {
			ep.sendBundle(true)
		}
	} else if ep.sendPacked(eagerHeader(op), link.Part{View: v, Len: n}, more) == link.Busy {
		return e.sendWithRecord(op, v)
	}
	ep.countCopied(op, n)
	return true
}

// RecvView implements [link.ViewFabric].
func (e *Engine) RecvView(op *fabric.Op, v link.View) bool {
	e.views.add(op, v)
	done := e.Recv(op)
	if done {
		e.views.take(op) // it is still there if the peer has failed
	}
	return done
}

// RecvClaimedView implements [link.ViewFabric].
func (e *Engine) RecvClaimedView(claim fabric.Message, op *fabric.Op, v link.View) bool {
	e.views.add(op, v)
	return e.RecvClaimed(claim, op)
}

// A viewTable holds the views of receives that have not matched, since an Op has no field
// for one. Until it matches, such an Op's Size is its index here. That of any other Op is
// arbitrary, so an entry says whose it is.
type viewTable []viewEntry

type viewEntry struct {
	op   *fabric.Op
	view link.View
}

func (t *viewTable) add(op *fabric.Op, v link.View) {
	op.Size = len(*t)
	*t = append(*t, viewEntry{op, v})
}

// take removes and returns a receive's view, or nil if it has none.
func (t *viewTable) take(op *fabric.Op) link.View {
	entries, i := *t, op.Size
	if uint(i) >= uint(len(entries)) || entries[i].op != op {
		return nil
	}
	v, last := entries[i].view, len(entries)-1
	entries[i] = entries[last]
	entries[i].op.Size = i
	entries[last] = viewEntry{}
	*t = entries[:last]
	return v
}

// sizeOf returns the size of an Op's buffer, which is v unless that is nil.
func sizeOf(op *fabric.Op, v link.View) int {
	if v != nil {
		return v.Size()
	}
	return len(op.Buf)
}

// fill copies a whole message to a receive's buffer, which is v unless that is nil. It
// returns the receive's error.
func fill(op *fabric.Op, v link.View, payload []byte) error {
	if v != nil {
		v.Unpack(payload[:min(len(payload), v.Size())], 0)
	} else {
		copy(op.Buf, payload)
	}
	return truncation(op, v)
}

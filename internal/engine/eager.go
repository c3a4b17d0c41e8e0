package engine

// The eager protocol. One frame holds the envelope and the whole payload.
//
//	sender        receiver
//	eager    →    copies it to the matching receive, or else to the unmatched queue
//	         ←    FIN, for a synchronous send only, once it has matched

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/match"
)

func eagerHeader(op *fabric.Op) link.Header {
	return link.Header{Word: kindEager.word() | match.Pack(&op.Envelope)}
}

// sendCopied is the fast path of Send for a message that has a frame to itself. It
// repeats sendFrame, which is too large to be inlined, and so saves a call.
func (ep *endpoint) sendCopied(op *fabric.Op) bool {
	if ep.bundled > 0 && !ep.sendBundle(false) || ep.conn.Send(eagerHeader(op), op.Buf, op.Flags&fabric.More != 0) == link.Busy {
		return ep.engine.sendWithRecord(op, nil)
	}
	ep.countCopied(op, len(op.Buf))
	return true
}

// countCopied accounts for a send that has succeeded on the fast path.
func (ep *endpoint) countCopied(op *fabric.Op, size int) {
	ep.credit -= creditFor(size)
	ep.traffic.count(protocolEager, size)
	if op.Err != nil { // the test is cheaper than the store's write barrier
		op.Err = nil
	}
}

// sendEager is the general path. It reports false if the link is busy.
func (ep *endpoint) sendEager(s *outbound, more bool) bool {
	sync := s.op.Flags&fabric.Sync != 0
	word := eagerHeader(s.op).Word
	if sync {
		word |= flagSync
	}
	if !ep.sendPayload(s, word, s.size, more) {
		return false
	}
	ep.credit -= creditFor(s.size)
	s.total, s.awaitsPeer = s.size, sync
	return true
}

// Deliver implements [link.Receiver]. It trusts nothing in the frame.
//
// Its fast path is for a standard eager message that the oldest posted receive selects,
// and that leaves the peer enough credit. dispatch takes every other frame.
//
// Once no receive is waiting, it asks the link to pause. Later messages may then find
// their receives posted, and the link does not read memory that the peer is writing.
func (ep *endpoint) Deliver(h link.Header, payload []byte) (more bool) {
	if !fastpath.On || h.Word&^match.EnvelopeMask != kindEager.word() || ep.err != nil || ep.creditLowAfter(creditFor(len(payload))) {
		return ep.dispatch(h, payload)
	}
	e, k := ep.engine, match.From(ep.peer, h.Word)
	q := &e.posted[k.Channel()]
	op := q.MatchOldest(k)
	if op == nil {
		return ep.onEager(h, payload)
	}
	op.Peer, op.Tag, e.latestSender = ep.peer, k.Tag(), ep.peer
	ep.peerCredit -= creditFor(len(payload))
	if fits(op, payload) {
		link.CopyShort(op.Buf, payload)
		e.completeEager(op, len(payload))
	} else {
		e.receiveEager(op, payload)
	}
	return !q.Empty()
}

// onEager is the general path of Deliver for an eager frame.
func (ep *endpoint) onEager(h link.Header, payload []byte) (more bool) {
	if !ep.charge(creditFor(len(payload))) {
		return false
	}
	e, k := ep.engine, match.From(ep.peer, h.Word)
	op := e.match(k)
	if op == nil {
		m := e.addUnmatched(k, len(payload))
		copy(e.allocate(m), payload)
		if h.Word&flagSync != 0 {
			m.Body.transfer = e.spareRecvs.Get()
			*m.Body.transfer = inbound{endpoint: ep, message: m, id: h.ID, state: owesFIN}
		}
		return len(e.done) == 0
	}
	if fits(op, payload) {
		copy(op.Buf, payload)
		e.completeEager(op, len(payload))
	} else {
		e.receiveEager(op, payload)
	}
	if h.Word&flagSync != 0 {
		ep.sendControl(kindFIN, 0, h.ID)
	}
	return !e.posted[k.Channel()].Empty()
}

// receiveEager gives an eager message to the posted receive that has just matched it.
func (e *Engine) receiveEager(op *fabric.Op, payload []byte) {
	v := e.views.take(op)
	e.completeEager(op, len(payload))
	if err := fill(op, v, payload); err != nil {
		op.Err = err
	}
}

// completeEager is receiveEager for a caller that copies a payload which fits. It needs less
// than complete does, since a posted receive's Err is already nil.
func (e *Engine) completeEager(op *fabric.Op, size int) {
	e.matched(op, size)
	e.done = append(e.done, op)
}

// fits reports whether a plain copy delivers a payload: the receive has room, and no view.
func fits(op *fabric.Op, payload []byte) bool { return len(op.Buf) > 0 && len(payload) <= len(op.Buf) }

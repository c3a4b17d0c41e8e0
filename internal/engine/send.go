package engine

// The sender picks one of four protocols for each message:
//
//	eager            It fits a frame, and there is credit for it. See eager.go.
//	eager fragments  It is within the link's push size, and there is credit for it.
//	                 The data follows the RTS at once. See push.go.
//	eager get        It is within the eager limit. The receiver fetches the data soon
//	                 after the RTS if it has room (early.go), and otherwise when it matches.
//	rendezvous       The receiver fetches the data when it matches.
//
// The last three begin with an RTS: see rendezvous.go. A synchronous send must not
// complete before it matches, so it is either eager or rendezvous. Any of the four may
// carry a buffer that is not contiguous: see view.go.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/match"
)

type protocol uint8

const (
	protocolEager protocol = iota
	protocolFragments
	protocolEagerGet
	protocolRendezvous
	protocols
)

// An outbound is the record of a send that did not take the fast path. It lasts until
// neither the peer nor the link needs the buffer.
type outbound struct {
	op    *fabric.Op
	view  link.View // if not nil, it takes the place of op.Buf
	size  int
	id    uint64
	group flush.Group

	awaitsPeer bool // a CTS or a FIN is still to come
	pushed     bool // its fragments go without a CTS
	streaming  bool // it is in the endpoint's streams
	exposed    bool // key is valid
	key        link.Key

	// These count the bytes of the payload that travel in frames.
	fragment int // the most for one frame
	total    int // all that are to go
	sent     int // those that the link has accepted
	released int // those that the link no longer reads from the buffer
	acked    int // those that the peer has acknowledged
}

// Send implements [fabric.Fabric].
//
// The fast path is for a standard eager send that nothing is queued in front of, and
// whose payload the link copies. Such a send completes here, so it needs no record.
func (e *Engine) Send(op *fabric.Op) bool {
	if !fastpath.On {
		return e.sendWithRecord(op, nil)
	}
	ep, n := e.endpoints.latest, len(op.Buf)
	if ep == nil || ep.peer != op.Peer {
		ep = e.endpoints.get(op.Peer)
		e.endpoints.latest = ep
	}
	if ep == nil || !ep.needsNoRecord(op, n) {
		return e.sendWithRecord(op, nil)
	}
	if op.Flags&fabric.More == 0 || n > ep.maxBundled || !ep.bundleFits(n) && !ep.startBundle() {
		return ep.sendCopied(op)
	}
	ep.countCopied(op, n)
	link.CopyShort(ep.addToBundle(match.Pack(&op.Envelope), n), op.Buf)
	if ep.bundled == bundleMessages {
		ep.sendBundle(true)
	}
	return true
}

// needsNoRecord reports whether a send of this size may take the fast path.
func (ep *endpoint) needsNoRecord(op *fabric.Op, size int) bool {
	return size <= ep.maxCopied && creditFor(size) <= ep.credit && op.Flags&fabric.Sync == 0 && ep.pending.Len() == 0
}

// sendWithRecord is the general path of Send and SendView.
func (e *Engine) sendWithRecord(op *fabric.Op, v link.View) bool {
	ep := e.endpoint(op.Peer)
	if ep.err != nil {
		op.Err = ep.err
		return true
	}
	s := e.spareSends.Get()
	*s = outbound{op: op, view: v, size: sizeOf(op, v), id: ep.nextID, group: ep.flushes.Join()}
	ep.nextID++
	if ep.conn != nil && ep.pending.Len() == 0 && ep.startSend(s, op.Flags&fabric.More != 0) {
		return e.completedInline(op)
	}
	ep.pending.Push(s)
	e.stats.pending.add(1)
	ep.schedule()
	return false
}

// chooseProtocol depends on the endpoint's credit, so a send that has to wait in the
// queue gets its protocol only when it leaves.
func (ep *endpoint) chooseProtocol(s *outbound) protocol {
	op, size := s.op, s.size
	hasCredit := creditFor(size) <= ep.credit
	switch {
	case hasCredit && size <= ep.limits.Frame:
		return protocolEager
	case op.Flags&fabric.Sync != 0:
		return protocolRendezvous
	case hasCredit && ep.pushes(s):
		return protocolFragments
	case size <= ep.engine.cfg.EagerLimit:
		return protocolEagerGet
	}
	return protocolRendezvous
}

// startSend sends the first frame of s. It reports false if the link is busy.
func (ep *endpoint) startSend(s *outbound, more bool) (started bool) {
	proto := ep.chooseProtocol(s)
	if proto == protocolEager {
		started = ep.sendEager(s, more)
	} else {
		started = ep.sendRTS(s, proto)
	}
	if !started {
		return false
	}
	ep.traffic.count(proto, s.size)
	if s.done() {
		ep.engine.complete(ep.freeSend(s), nil)
		return true
	}
	if ep.sends == nil {
		ep.sends = make(map[uint64]*outbound)
	}
	ep.sends[s.id] = s
	return true
}

// sendFrame gives the link a frame, after the bundle if one is being filled.
func (ep *endpoint) sendFrame(h link.Header, payload []byte, more bool) link.Result {
	if ep.bundled > 0 && !ep.sendBundle(false) {
		return link.Busy
	}
	return ep.conn.Send(h, payload, more)
}

// sendPacked is sendFrame for part of a view.
func (ep *endpoint) sendPacked(h link.Header, payload link.Part, more bool) link.Result {
	if ep.bundled > 0 && !ep.sendBundle(false) {
		return link.Busy
	}
	return ep.conn.SendPacked(h, payload, more)
}

// sendPayload sends the next n bytes of s in a frame. It reports false if the link is busy.
func (ep *endpoint) sendPayload(s *outbound, word uint64, n int, more bool) bool {
	h := link.Header{Word: word, ID: s.id}
	var result link.Result
	if s.view != nil {
		result = ep.sendPacked(h, link.Part{View: s.view, Offset: s.sent, Len: n}, more)
	} else {
		result = ep.sendFrame(h, s.op.Buf[s.sent:s.sent+n], more)
	}
	switch result {
	case link.Busy:
		return false
	case link.Sent:
		s.released += n
	}
	s.sent += n
	return true
}

// Released implements [link.Receiver].
func (ep *endpoint) Released(h link.Header, n int) {
	if s := ep.sends[h.ID]; s != nil {
		s.released += n
		ep.completeIfDone(s)
	}
}

// done reports whether both the peer and the link have finished with the buffer.
func (s *outbound) done() bool { return !s.awaitsPeer && s.released == s.total }

// completeIfDone completes s, which is in ep.sends, if its buffer is no longer needed.
func (ep *endpoint) completeIfDone(s *outbound) {
	if s.done() {
		delete(ep.sends, s.id)
		ep.engine.complete(ep.freeSend(s), nil)
	}
}

// cancelSend takes a send out of the pending queue, and reports whether it was there.
func (ep *endpoint) cancelSend(op *fabric.Op) bool {
	s := ep.pending.Remove(op)
	if s == nil {
		return false
	}
	ep.engine.stats.pending.add(-1)
	ep.freeSend(s)
	return true
}

// freeSend recycles the record of a send that has ended, and returns its Op.
func (ep *endpoint) freeSend(s *outbound) *fabric.Op {
	if s.exposed {
		ep.getter.Withdraw(s.key)
	}
	ep.leaveGroup(s.group)
	op := s.op
	s.op, s.view = nil, nil
	ep.engine.spareSends.Put(s)
	return op
}

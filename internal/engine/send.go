package engine

// The protocols, as the sender sees them.
//
// Eager: the payload fits a frame and there is credit.
//
//	eager  →
//	       ←  finish      only if synchronous, once matched
//
// Eager in fragments: it is within the link's Push or PushBurst, and there is credit.
//
//	offer, data, data...  →
//
// Eager get: it is within the eager limit. The receiver fetches it on arrival
// if it has room, and otherwise treats it as a rendezvous.
//
// Rendezvous: the receiver fetches it once it has matched.
//
// Both of these fetch as rendezvous.go describes.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/flush"
)

// An outbound is a send that did not complete at once. It lasts until neither
// the peer nor the link needs the buffer.
type outbound struct {
	op    *fabric.Op
	id    uint64
	group flush.Group

	awaitsPeer bool // a finish or a clear is still to come
	pushed     bool // its data goes unasked
	streaming  bool // it is in the endpoint's streams
	exposed    bool // key is valid
	key        link.Key

	// Bytes of the payload that travel in frames: acked <= scheduled <= total.
	total     int // are to go
	scheduled int // have been given to the link
	sent      int // have been let go of by the link
	acked     int // are known to have arrived
}

// Send implements [fabric.Fabric].
func (e *Engine) Send(op *fabric.Op) bool {
	// A payload that the link copies needs no record.
	ep, n := e.endpoints.latest, len(op.Buf)
	if ep == nil || ep.peer != op.Peer {
		ep = e.endpoints.get(op.Peer)
		e.endpoints.latest = ep
	}
	if !fastpath.On || ep == nil || n > ep.copied || creditFor(n) > ep.credit || op.Flags&fabric.Sync != 0 || ep.pending.Len() > 0 {
		return e.sendWithRecord(op)
	}
	if op.Flags&fabric.More == 0 || n > ep.maxBundled || !ep.bundleFits(n) && !ep.startBundle() {
		return ep.sendAlone(op)
	}
	ep.sentEagerly(op)
	copy(ep.addToBundle(envelopeBits(&op.Envelope), n), op.Buf)
	if ep.bundled == bundleMessages {
		ep.sendBundle(true)
	}
	return true
}

func (ep *endpoint) sendAlone(op *fabric.Op) bool {
	h := link.Header{Word: kindEager.word() | envelopeBits(&op.Envelope)}
	if ep.bundled > 0 && !ep.sendBundle(false) || ep.conn.Send(h, op.Buf, op.Flags&fabric.More != 0) == link.Busy {
		return ep.engine.sendWithRecord(op)
	}
	ep.sentEagerly(op)
	return true
}

func (ep *endpoint) sentEagerly(op *fabric.Op) {
	ep.credit -= creditFor(len(op.Buf))
	ep.traffic.count(protocolEager, len(op.Buf))
	if op.Err != nil { // spares the collector's barrier
		op.Err = nil
	}
}

// open reports whether a new message may go straight to the link.
func (ep *endpoint) open() bool { return ep.pending.Len() == 0 && ep.conn != nil && ep.err == nil }

// sendFrame gives the link a frame, behind the bundle if there is one.
func (ep *endpoint) sendFrame(h link.Header, payload []byte, more bool) link.Result {
	if ep.bundled > 0 && !ep.sendBundle(false) {
		return link.Busy
	}
	return ep.conn.Send(h, payload, more)
}

func (e *Engine) sendWithRecord(op *fabric.Op) bool {
	ep := e.endpoint(op.Peer)
	if ep.err != nil {
		op.Err = ep.err
		return true
	}
	s := e.spareSends.Get()
	*s = outbound{op: op, id: ep.nextID, group: ep.flushes.Join()}
	ep.nextID++
	if !ep.open() || !ep.sendEnvelope(s, op.Flags&fabric.More != 0) {
		op.Handle = handlePending
		ep.pending.Push(s)
		e.stats.pending.add(1)
		ep.schedule()
		return false
	}
	return e.completedInline(op)
}

// sendEnvelope picks a protocol for s and sends its first frame, unless the
// link is busy. The choice waits until now because it depends on credit.
func (ep *endpoint) sendEnvelope(s *outbound, more bool) bool {
	e, buf := ep.engine, s.op.Buf
	sync := s.op.Flags&fabric.Sync != 0
	funded := creditFor(len(buf)) <= ep.credit

	h := link.Header{Word: envelopeBits(&s.op.Envelope), ID: s.id}
	var proto protocol
	switch {
	case funded && len(buf) <= ep.limits.Frame:
		proto = protocolEager
		if sync {
			h.Word |= flagSync
		}
	case funded && len(buf) <= ep.pushLimit(s.op) && !sync:
		proto = protocolFragments
		h.Word |= flagPush
	case len(buf) <= e.cfg.EagerLimit && !sync:
		proto = protocolEagerGet
		h.Word |= flagEarly
	default:
		proto = protocolRendezvous
	}
	unasked := proto == protocolEager || proto == protocolFragments

	payload := buf
	if proto == protocolEager {
		h.Word |= kindEager.word()
	} else {
		if !unasked && !s.exposed && ep.getter != nil && len(buf) > ep.limits.Frame {
			s.key, s.exposed = ep.getter.Expose(buf)
		}
		if s.exposed {
			h.Word |= flagExposed
		}
		h.Word |= kindOffer.word()
		payload = encodeOffer(&e.scratch, len(buf), s.key)
		// The peer can start on a large message while we send the next.
		more = proto == protocolFragments
	}
	result := ep.sendFrame(h, payload, more)
	if result == link.Busy {
		return false
	}

	s.op.Handle = handleFixed
	s.awaitsPeer = sync || !unasked
	ep.traffic.count(proto, len(buf))
	if unasked {
		ep.credit -= creditFor(len(buf))
		s.total = len(buf)
	}
	switch proto {
	case protocolEager:
		s.scheduled = len(buf)
		if result == link.Sent {
			s.sent = len(buf)
		}
	case protocolFragments:
		s.pushed = true
		for s.scheduled < s.total && ep.sendFragment(s) {
		}
		ep.resume(s)
	}
	if s.finished() {
		ep.retire(s)
		return true
	}
	if ep.sends == nil {
		ep.sends = make(map[uint64]*outbound)
	}
	ep.sends[s.id] = s
	return true
}

func (ep *endpoint) pushLimit(op *fabric.Op) int {
	if op.Flags&fabric.More != 0 && ep.limits.PushBurst > 0 {
		return ep.limits.PushBurst
	}
	return ep.limits.Push
}

func (s *outbound) finished() bool { return !s.awaitsPeer && s.sent == s.total }

// settle completes a send that is in ep.sends, if nothing remains of it.
func (ep *endpoint) settle(s *outbound) {
	if s.finished() {
		delete(ep.sends, s.id)
		ep.retire(s)
	}
}

func (ep *endpoint) retire(s *outbound) {
	op := s.op
	ep.freeSend(s)
	ep.engine.complete(op, nil)
}

func (ep *endpoint) freeSend(s *outbound) {
	if s.exposed {
		ep.getter.Withdraw(s.key)
	}
	ep.leaveGroup(s.group)
	s.op = nil
	ep.engine.spareSends.Put(s)
}

// Released implements [link.Receiver].
func (ep *endpoint) Released(h link.Header, n int) {
	if s := ep.sends[h.ID]; s != nil {
		s.sent += n
		ep.settle(s)
	}
}

// withdraw cancels a send whose envelope has not left.
func (ep *endpoint) withdraw(op *fabric.Op) bool {
	for i := range ep.pending.Len() {
		if s := *ep.pending.At(i); s.op == op {
			ep.pending.RemoveAt(i)
			ep.engine.stats.pending.add(-1)
			ep.freeSend(s)
			return true
		}
	}
	return false
}

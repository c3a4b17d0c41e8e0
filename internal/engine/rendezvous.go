package engine

// The protocols that begin with a request to send (RTS), which holds the envelope and
// the size. If the link can get, the receiver fetches the data in one copy:
//
//	sender              receiver
//	RTS            →
//	               ←    (get)
//	               ←    FIN
//
// If the link cannot get, or refuses or fails to, the receiver sends a clear to send
// (CTS) for as many bytes as its buffer holds, and fragment.go moves them:
//
//	RTS            →
//	               ←    CTS
//	data, data...  →
//
// A receiver that wants no bytes answers the RTS with a FIN. In the eager fragments
// protocol the sender pushes the data behind the RTS, and the receiver does not answer.

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/match"
)

// An inbound is the record of an arriving message whose sender is still involved. It
// has a receive, or a message that stands for it in the unmatched queue. It has both if
// the receive matched while the data was moving into the message.
type inbound struct {
	endpoint *endpoint
	op       *fabric.Op
	view     link.View // if not nil, it takes the place of op.Buf
	message  *message
	id       uint64 // the sender's
	size     int
	state    inboundState
	fetchDue uint64 // the poll for which its early fetch was scheduled, if it has one

	pushed    bool // its fragments come without a CTS
	unhurried bool // it has flagUnhurried
	exposed   bool // key is valid
	key       link.Key

	wanted          int    // how much of the data; less than size if it is truncated
	dst             []byte // where that goes, unless it is unpacked
	received, acked int    // bytes that have come in fragments, and that the sender knows of
}

// unpacks reports whether the data goes straight to the receive's view.
func (r *inbound) unpacks() bool { return r.view != nil && r.message == nil }

type inboundState uint8

const (
	awaitsMatch     inboundState = iota // the data stays with the sender until a receive matches
	awaitsGet                           // the link is fetching the data
	awaitsFragments                     // the data is coming in frames
	owesFIN                             // the data came eagerly, and a synchronous sender waits for the match
)

// rtsFlags tells the receiver which protocol the sender has chosen.
var rtsFlags = [protocols]uint64{protocolFragments: flagPush, protocolEagerGet: flagEarly}

// sendRTS starts a send by any protocol but eager. It reports false if the link is busy.
func (ep *endpoint) sendRTS(s *outbound, proto protocol) bool {
	push := proto == protocolFragments
	h := link.Header{Word: kindRTS.word() | rtsFlags[proto] | match.Pack(&s.op.Envelope), ID: s.id}
	if !push && !s.exposed && ep.getter != nil && s.view == nil && s.size > ep.limits.Frame {
		s.key, s.exposed = ep.getter.Expose(s.op.Buf)
	}
	if s.exposed {
		h.Word |= flagExposed
	}
	if proto == protocolEagerGet && ep.engine.fanOut.note(ep) {
		h.Word |= flagFanOut
	}
	if s.op.Flags&link.Unhurried != 0 {
		h.Word |= flagUnhurried
	}
	// An RTS waits only for the data that follows it, or late in a burst. Otherwise the peer
	// can start to fetch this message while we send the next.
	payload := encodeRTS(&ep.engine.rtsPayload, s.size, s.key)
	bundled := !push && s.op.Flags&fabric.More != 0 && ep.bundleRTS(h, payload)
	if !bundled && ep.sendFrame(h, payload, push) == link.Busy {
		return false
	}
	if push {
		ep.pushFragments(s)
	} else {
		s.awaitsPeer = true
	}
	return true
}

func (ep *endpoint) onRTS(h link.Header, payload []byte) error {
	size, getKey, err := decodeRTS(payload)
	if err != nil {
		return err
	}
	if ep.recvs[h.ID] != nil {
		return fmt.Errorf("a second RTS for message %d", h.ID)
	}
	pushed := h.Word&flagPush != 0
	if pushed && (size == 0 || size > ep.limits.Push) {
		return fmt.Errorf("a message of %d bytes unasked", size)
	}
	if pushed && !ep.charge(creditFor(size)) {
		return nil
	}

	e, k := ep.engine, match.From(ep.peer, h.Word)
	r := e.spareRecvs.Get()
	*r = inbound{endpoint: ep, op: e.match(k), id: h.ID, size: size, pushed: pushed, exposed: h.Word&flagExposed != 0, key: getKey}
	r.unhurried = h.Word&flagUnhurried != 0
	if r.op != nil {
		r.view = e.views.take(r.op)
		e.matched(r.op, size)
		ep.fetch(r, r.op.Buf)
		return nil
	}
	r.message = e.addUnmatched(k, size)
	r.message.Body.transfer = r
	switch {
	case pushed:
		ep.fetch(r, e.allocate(r.message))
	case h.Word&flagEarly != 0 && size <= e.cfg.EagerLimit:
		ep.scheduleEarlyFetch(r, h.Word&flagFanOut != 0)
	}
	return nil
}

// matchInbound gives r the receive that has just taken r's unmatched message. If the
// data is already moving into that message, op completes when all of it has come.
func (ep *endpoint) matchInbound(r *inbound, op *fabric.Op, v link.View) {
	e := ep.engine
	r.op, r.view = op, v
	if r.state == awaitsMatch {
		ep.refuseRepeated(r.id)
	}
	switch {
	case r.state == owesFIN:
		ep.sendFIN(r)
	case ep.err != nil:
		e.complete(op, ep.err)
		e.freeInbound(r)
	case r.state == awaitsMatch:
		e.freeMessage(r.message)
		r.message = nil
		ep.fetch(r, op.Buf)
	}
}

// refuseRepeated fails the peer, and reports true, if a transfer that is about to begin has the
// id of another. onRTS could not see that, since recvs has only the transfers that have begun.
func (ep *endpoint) refuseRepeated(id uint64) bool {
	if ep.recvs[id] == nil {
		return false
	}
	ep.protocolError(fmt.Errorf("a second RTS for message %d", id))
	return true
}

// fetch starts to move the data into buf or the receive's view, or as much of it as fits.
func (ep *endpoint) fetch(r *inbound, buf []byte) {
	r.dst = buf[:min(len(buf), r.size)]
	r.wanted = len(r.dst)
	if r.unpacks() {
		r.wanted = min(r.view.Size(), r.size)
	}
	if r.wanted == 0 && !r.pushed {
		ep.sendFIN(r)
		return
	}
	if ep.recvs == nil {
		ep.recvs = make(map[uint64]*inbound)
	}
	ep.recvs[r.id] = r
	switch {
	case r.pushed:
		r.state = awaitsFragments
	case r.exposed && !r.unpacks() && ep.getter != nil && ep.getter.Get(r.id, r.dst, r.key):
		r.state = awaitsGet
	default:
		ep.sendCTS(r)
	}
}

// Fetched implements [link.Receiver].
func (ep *endpoint) Fetched(id uint64, err error) {
	switch r := ep.recvs[id]; {
	case r == nil: // the peer has failed meanwhile
	case err != nil:
		ep.sendCTS(r)
	default:
		delete(ep.recvs, id)
		ep.sendFIN(r)
	}
}

func (ep *endpoint) sendCTS(r *inbound) {
	r.state = awaitsFragments
	if r.unpacks() {
		ep.sendControl(kindCTSFrames, r.wanted, r.id)
	} else {
		ep.sendControl(kindCTS, r.wanted, r.id)
	}
}

// onCTS starts to send the first n bytes of a message, in fragments of up to this size.
func (ep *endpoint) onCTS(id uint64, n, fragment int) error {
	s, err := ep.answered(id)
	if err != nil {
		return err
	}
	if n == 0 || n > s.size || s.total != 0 {
		return fmt.Errorf("a request for %d bytes of a message of %d", n, s.size)
	}
	s.total, s.fragment = n, fragment
	if s.view != nil {
		s.fragment = ep.limits.Frame
	}
	ep.scheduleStream(s)
	return nil
}

// sendFIN tells the sender that its buffer is no longer needed, and ends the transfer.
func (ep *endpoint) sendFIN(r *inbound) {
	if !r.unhurried || !ep.sendUnhurriedFIN(r.id) {
		ep.sendControl(kindFIN, 0, r.id)
	}
	ep.engine.endInbound(r)
}

// sendUnhurriedFIN reports false if the link cannot send the FIN that way now, or other frames must go first.
func (ep *endpoint) sendUnhurriedFIN(id uint64) bool {
	conn, ok := ep.conn.(link.UnhurriedSender)
	if !ok || ep.byeSent || ep.bundled+ep.control.Len() > 0 {
		return false
	}
	return conn.SendUnhurried(link.Header{Word: kindFIN.word(), ID: id}) == link.Sent
}

func (ep *endpoint) onFIN(id uint64) error {
	s, err := ep.answered(id)
	if err != nil {
		return err
	}
	early := s.done() && s.op.Flags&link.Unhurried != 0
	ep.completeIfDone(s)
	if early {
		ep.engine.reportLastEarly()
	}
	return nil
}

// answered returns the send that a CTS or a FIN is for, which then awaits no other.
func (ep *endpoint) answered(id uint64) (*outbound, error) {
	s := ep.sends[id]
	if s == nil || !s.awaitsPeer {
		return nil, fmt.Errorf("an answer to message %d, which awaits none", id)
	}
	s.awaitsPeer = false
	return s, nil
}

// endInbound follows the arrival of all the data that is wanted. It completes the
// receive, or if none has matched yet, leaves an ordinary unmatched message.
func (e *Engine) endInbound(r *inbound) {
	switch {
	case r.op == nil:
		r.message.Body.transfer, r.message = nil, nil
	case r.message != nil:
		e.complete(r.op, fill(r.op, r.view, payloadOf(r.message)))
	default:
		e.complete(r.op, truncation(r.op, r.view))
	}
	e.freeInbound(r)
}

func (e *Engine) freeInbound(r *inbound) {
	if r.message != nil {
		e.freeMessage(r.message)
	}
	*r = inbound{}
	e.spareRecvs.Put(r)
}

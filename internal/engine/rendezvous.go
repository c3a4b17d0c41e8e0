package engine

// How a receiver fetches a message that was offered. If the link can get:
//
//	offer  →
//	       ←  (get)
//	       ←  finish
//
// If it cannot, refuses or fails:
//
//	offer          →
//	               ←  clear     for as many bytes as the buffer holds
//	data, data...  →            at most a window ahead of the last ack
//	               ←  ack       every half window, while the sender needs it
//
// A receiver that wants no bytes answers the offer with a finish.

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// An inbound is an arriving message whose sender is still involved. It has a
// receive, or a message record that stands for it in the unmatched queue, or
// both if it matched while its data was moving into the message.
type inbound struct {
	endpoint *endpoint
	op       *fabric.Op
	message  *message
	id       uint64
	size     int
	state    inboundState

	exposed    bool // key is valid
	key        link.Key
	pushed     bool // its data comes unasked
	owesFinish bool // it came whole, and its sender waits for the match

	dst        []byte // where the data goes; a prefix if it is truncated
	got, acked int
}

type inboundState uint8

const (
	offered   inboundState = iota // the data is still with the sender
	getting                       // the link is fetching it
	streaming                     // it is coming in frames
	held                          // it is all in the message
)

func (ep *endpoint) onOffer(h link.Header, payload []byte) error {
	size, getKey, err := decodeOffer(payload)
	if err != nil {
		return err
	}
	if ep.recvs[h.ID] != nil {
		return fmt.Errorf("a second offer of message %d", h.ID)
	}
	pushed := h.Word&flagPush != 0
	if pushed {
		if size == 0 || size > ep.limits.Push {
			return fmt.Errorf("a message of %d bytes unasked", size)
		}
		if ep.spend(creditFor(size)) && !ep.replenish() {
			return nil
		}
	}

	e, k := ep.engine, ep.keyOf(h)
	r := e.spareRecvs.Get()
	*r = inbound{endpoint: ep, id: h.ID, size: size, pushed: pushed, exposed: h.Word&flagExposed != 0, key: getKey}
	if r.op = e.match(k); r.op != nil {
		e.matched(r.op, size)
		ep.fetch(r, r.op.Buf)
		return nil
	}
	r.message = e.enqueue(k, size)
	r.message.transfer = r
	early := h.Word&flagEarly != 0 && size <= e.cfg.EagerLimit && e.flow.hasRoom(size)
	if pushed || early {
		e.provide(r.message)
		ep.fetch(r, r.message.payload())
	}
	return nil
}

// bind gives a transfer the receive that has just matched its message.
func (ep *endpoint) bind(r *inbound, op *fabric.Op) {
	e := ep.engine
	r.op = op
	if r.state == offered && ep.recvs[r.id] != nil {
		// onOffer sees only the ids of transfers that have begun.
		ep.violation(fmt.Errorf("a second offer of message %d", r.id))
	}
	switch {
	case r.state == held:
		if r.owesFinish {
			ep.sendControl(kindFinish, 0, r.id)
		}
		ep.arrived(r)
	case ep.err != nil:
		e.complete(op, ep.err)
		e.freeTransfer(r)
	case r.state == offered:
		e.freeMessage(r.message)
		r.message = nil
		ep.fetch(r, op.Buf)
	}
}

// fetch starts to move the data into buf, or as much as fits.
func (ep *endpoint) fetch(r *inbound, buf []byte) {
	r.dst = buf[:min(len(buf), r.size)]
	if len(r.dst) == 0 && !r.pushed {
		ep.sendControl(kindFinish, 0, r.id)
		ep.arrived(r)
		return
	}
	if ep.recvs == nil {
		ep.recvs = make(map[uint64]*inbound)
	}
	ep.recvs[r.id] = r
	switch {
	case r.pushed:
		r.state = streaming
	case r.exposed && ep.getter != nil && ep.getter.Get(r.id, r.dst, r.key):
		r.state = getting
	default:
		ep.askForFrames(r)
	}
}

func (ep *endpoint) askForFrames(r *inbound) {
	r.state = streaming
	ep.sendControl(kindClear, len(r.dst), r.id)
}

// Fetched implements [link.Receiver].
func (ep *endpoint) Fetched(id uint64, err error) {
	r := ep.recvs[id]
	if r == nil {
		return
	}
	if err != nil {
		ep.askForFrames(r)
		return
	}
	ep.sendControl(kindFinish, 0, id)
	delete(ep.recvs, id)
	ep.arrived(r)
}

// expected returns how many bytes come in frames. A sender that pushes does
// not know of a truncation.
func (r *inbound) expected() int {
	if r.pushed {
		return r.size
	}
	return len(r.dst)
}

// Landing implements [link.Receiver].
func (ep *endpoint) Landing(h link.Header, n int) []byte {
	if kindOf(h) != kindData {
		return nil
	}
	r := ep.recvs[h.ID]
	if r == nil || r.state != streaming || n > len(r.dst)-r.got {
		return nil
	}
	return r.dst[r.got : r.got+n]
}

func (ep *endpoint) onData(id uint64, payload []byte) error {
	r := ep.recvs[id]
	if r == nil || r.state != streaming || len(payload) > r.expected()-r.got {
		return fmt.Errorf("%d bytes of message %d that were not expected", len(payload), id)
	}
	if r.got < len(r.dst) {
		copy(r.dst[r.got:], payload) // free when the payload has landed there
	}
	r.got += len(payload)
	window := ep.limits.Window
	switch {
	case r.got == r.expected():
		delete(ep.recvs, id)
		ep.arrived(r)
	case !r.pushed && r.got-r.acked >= window/2 && r.acked+window < len(r.dst):
		r.acked = r.got
		ep.sendControl(kindAck, r.got, id)
	}
	return nil
}

// arrived handles a transfer whose data has stopped moving.
func (ep *endpoint) arrived(r *inbound) {
	e := ep.engine
	if r.op == nil {
		r.message.transfer, r.message = nil, nil // now an ordinary message
	} else {
		if r.message != nil {
			copy(r.op.Buf, r.message.payload())
		}
		e.complete(r.op, truncation(r.op))
	}
	e.freeTransfer(r)
}

func (e *Engine) freeTransfer(r *inbound) {
	if r.message != nil {
		e.freeMessage(r.message)
	}
	*r = inbound{}
	e.spareRecvs.Put(r)
}

// What follows is the sender's side.

// awaiting returns the send that a clear or a finish answers.
func (ep *endpoint) awaiting(id uint64) (*outbound, error) {
	s := ep.sends[id]
	if s == nil || !s.awaitsPeer {
		return nil, fmt.Errorf("an answer to message %d, which awaits none", id)
	}
	s.awaitsPeer = false
	return s, nil
}

func (ep *endpoint) onFinish(id uint64) error {
	s, err := ep.awaiting(id)
	if err != nil {
		return err
	}
	ep.settle(s)
	return nil
}

func (ep *endpoint) onClear(id uint64, n int) error {
	s, err := ep.awaiting(id)
	if err != nil {
		return err
	}
	if n == 0 || n > len(s.op.Buf) || s.total != 0 {
		return fmt.Errorf("a request for %d bytes of a message of %d", n, len(s.op.Buf))
	}
	s.total = n
	ep.resume(s)
	return nil
}

func (ep *endpoint) onAck(id uint64, n int) error {
	s := ep.sends[id]
	if s == nil {
		return nil // the send was able to finish without it
	}
	if n < s.acked || n > s.scheduled {
		return fmt.Errorf("an acknowledgement of %d bytes when %d were sent", n, s.scheduled)
	}
	s.acked = n
	ep.resume(s)
	return nil
}

// nextFragment returns the bytes of s that may go now, if any.
func (ep *endpoint) nextFragment(s *outbound) []byte {
	end := min(s.total, s.scheduled+ep.limits.Frame)
	if !s.pushed {
		end = min(s.total, s.scheduled+ep.limits.Fragment, s.acked+ep.limits.Window)
	}
	return s.op.Buf[s.scheduled:end]
}

// resume puts s among the streams if it has data that may go.
func (ep *endpoint) resume(s *outbound) {
	if !s.streaming && len(ep.nextFragment(s)) > 0 {
		s.streaming = true
		ep.streams.Push(s)
		ep.schedule()
	}
}

// sendFragment sends the next fragment, unless the link is busy.
func (ep *endpoint) sendFragment(s *outbound) bool {
	data := ep.nextFragment(s)
	switch ep.sendFrame(link.Header{Word: kindData.word(), ID: s.id}, data, false) {
	case link.Busy:
		return false
	case link.Sent:
		s.sent += len(data)
	}
	s.scheduled += len(data)
	return true
}

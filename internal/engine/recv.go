package engine

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Recv implements [fabric.Fabric].
func (e *Engine) Recv(op *fabric.Op) bool {
	channel := op.Channel % fabric.Channels
	q := &e.posted[channel]
	if !fastpath.On || e.unmatched[channel].count > 0 || e.anyGone || q.crowded() || op.Err != nil {
		return e.recvSlowly(op)
	}
	e.post(q, op)
	return false
}

func (e *Engine) post(q *postedQueue, op *fabric.Op) {
	op.Handle = handlePosted
	e.stats.posted.add(1)
	q.add(op)
}

// recvSlowly is apart from Recv so that the usual case makes no call.
func (e *Engine) recvSlowly(op *fabric.Op) bool {
	if m := e.unmatched[op.Channel].take(selector(&op.Envelope)); m != nil {
		e.stats.unmatched.now--
		return e.receive(m, op)
	}
	if ep := e.endpoints.get(op.Peer); ep != nil && ep.err != nil {
		op.Err = ep.err
		return true
	}
	q := &e.posted[op.Channel]
	if op.Err = nil; q.crowded() {
		q.makeRoom(op)
	}
	e.post(q, op)
	return false
}

// Probe implements [fabric.Fabric].
func (e *Engine) Probe(want fabric.Envelope) (fabric.Message, bool) {
	m := e.unmatched[want.Channel].first(selector(&want))
	if m == nil {
		return fabric.Message{}, false
	}
	return fabric.Message{Envelope: m.key.envelope(), Size: m.size}, true
}

// Claim implements [fabric.Fabric].
func (e *Engine) Claim(want fabric.Envelope) (fabric.Message, bool) {
	m := e.unmatched[want.Channel].take(selector(&want))
	if m == nil {
		return fabric.Message{}, false
	}
	e.stats.unmatched.now--
	e.lastClaim++
	e.claimed[e.lastClaim] = m
	return fabric.Message{Envelope: m.key.envelope(), Size: m.size, Handle: e.lastClaim}, true
}

// RecvClaimed implements [fabric.Fabric].
func (e *Engine) RecvClaimed(claim fabric.Message, op *fabric.Op) bool {
	m := e.claimed[claim.Handle]
	delete(e.claimed, claim.Handle)
	return e.receive(m, op)
}

// keyOf returns the key of the message that a frame starts.
func (ep *endpoint) keyOf(h link.Header) key {
	return key(ep.peer)<<sourceShift | key(h.Word&envelopeMask)
}

// match returns the receive that takes a message, with that message's envelope, or
// nil.
func (e *Engine) match(k key) *fabric.Op {
	op := e.posted[k.channel()].match(k)
	if op != nil {
		op.Peer, op.Tag = k.source(), int(k&tagMask)
	}
	return op
}

// matched follows a receive's leaving the posted queue.
func (e *Engine) matched(op *fabric.Op, size int) {
	e.stats.posted.now--
	op.Size, op.Handle = size, handleFixed
}

// completeReceive completes a receive that has just matched a whole message.
func (e *Engine) completeReceive(op *fabric.Op, size int) {
	e.matched(op, size)
	if size > len(op.Buf) {
		op.Err = fabric.ErrTruncated
	}
	e.done = append(e.done, op)
}

// Deliver implements [link.Receiver]. It trusts nothing in the frame.
//
// Once a waiter has what it wanted, it asks the link to pause: later messages
// may then find their receives posted, and the waiter is spared a look at
// memory that the peer may be writing.
func (ep *endpoint) Deliver(h link.Header, payload []byte) (more bool) {
	if !fastpath.On || h.Word&^envelopeMask != kindEager.word() || ep.err != nil || ep.lowAfter(creditFor(len(payload))) {
		return ep.dispatch(h, payload)
	}
	// This is onEager for a message that is awaited, with nothing else to see to.
	e, k := ep.engine, ep.keyOf(h)
	q := &e.posted[k.channel()]
	op := q.matchOldest(k)
	if op == nil {
		return ep.onEager(h, payload)
	}
	ep.lent -= creditFor(len(payload))
	copy(op.Buf, payload)
	e.completeReceive(op, len(payload))
	return !q.empty()
}

func (ep *endpoint) onEager(h link.Header, payload []byte) (more bool) {
	if ep.spend(creditFor(len(payload))) && !ep.replenish() {
		return false
	}
	e, k := ep.engine, ep.keyOf(h)
	op := e.match(k)
	if op == nil {
		ep.keep(h, payload)
		return len(e.done) == 0
	}
	e.completeReceive(op, len(payload))
	copy(op.Buf, payload)
	if h.Word&flagSync != 0 {
		ep.sendControl(kindFinish, 0, h.ID)
	}
	return !e.posted[k.channel()].empty()
}

// keep copies a whole message that no receive has matched.
func (ep *endpoint) keep(h link.Header, payload []byte) {
	e := ep.engine
	m := e.enqueue(ep.keyOf(h), len(payload))
	e.provide(m)
	copy(m.payload(), payload)
	if h.Word&flagSync != 0 {
		m.transfer = e.spareRecvs.Get()
		*m.transfer = inbound{endpoint: ep, message: m, id: h.ID, size: m.size, state: held, owesFinish: true}
	}
}

func truncation(op *fabric.Op) error {
	if op.Size > len(op.Buf) {
		return fabric.ErrTruncated
	}
	return nil
}

// enqueue records a message that no receive has matched.
func (e *Engine) enqueue(k key, size int) *message {
	m := e.spareMessages.Get()
	m.key, m.size = k, size
	e.unmatched[k.channel()].add(m)
	e.stats.unmatched.add(1)
	e.flow.held.add(messageCost)
	return m
}

// provide gives a message room for its payload.
func (e *Engine) provide(m *message) {
	if m.size > len(m.small) {
		m.data = bufpool.Get(m.size)
		e.flow.held.add(cap(m.data.Bytes))
	}
}

func (e *Engine) freeMessage(m *message) {
	cost := messageCost
	if m.data != nil {
		cost += cap(m.data.Bytes)
		m.data.Free()
	}
	m.data, m.transfer = nil, nil
	e.spareMessages.Put(m)
	e.flow.release(cost)
}

// receive gives op a message that has left the unmatched queue, and reports
// whether that completes it.
func (e *Engine) receive(m *message, op *fabric.Op) bool {
	op.Envelope, op.Size, op.Handle = m.key.envelope(), m.size, handleFixed
	if r := m.transfer; r != nil {
		r.endpoint.bind(r, op)
		return e.completedInline(op)
	}
	copy(op.Buf, m.payload())
	e.freeMessage(m)
	op.Err = truncation(op)
	return true
}

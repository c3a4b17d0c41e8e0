package engine

// A receive takes the earliest message in the unmatched queue that it selects. If there
// is none, it waits in the posted queue, where each message that arrives looks for the
// earliest receive that selects it.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Recv implements [fabric.Fabric]. Its fast path, which makes no call, is for a receive
// that can only be posted.
func (e *Engine) Recv(op *fabric.Op) bool {
	channel := op.Channel % fabric.Channels
	q := &e.posted[channel]
	if !fastpath.On || e.unmatched[channel].count > 0 || e.anyFailed || q.full() || op.Err != nil {
		return e.matchOrPost(op)
	}
	e.post(q, op)
	return false
}

// matchOrPost is the general path of Recv.
func (e *Engine) matchOrPost(op *fabric.Op) bool {
	if m := e.unmatched[op.Channel].take(selector(&op.Envelope)); m != nil {
		e.stats.unmatched.now--
		return e.receive(m, op)
	}
	if ep := e.endpoints.get(op.Peer); ep != nil && ep.err != nil {
		op.Err = ep.err
		return true
	}
	op.Err = nil
	q := &e.posted[op.Channel]
	if q.full() {
		q.makeRoom(op)
	}
	e.post(q, op)
	return false
}

func (e *Engine) post(q *postedQueue, op *fabric.Op) {
	op.Handle = handlePosted
	e.stats.posted.add(1)
	q.add(op)
}

// match takes the posted receive for a message, and fills in its wildcards. It returns
// nil if there is none. Otherwise the caller goes on to call matched.
func (e *Engine) match(k key) *fabric.Op {
	op := e.posted[k.channel()].match(k)
	if op != nil {
		op.Peer, op.Tag = k.source(), k.tag()
	}
	return op
}

// matched notes that a receive has left the posted queue, for a message of this size.
func (e *Engine) matched(op *fabric.Op, size int) {
	e.stats.posted.now--
	op.Size, op.Handle = size, handleFixed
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

// receive gives op a message that has left the unmatched queue, and reports whether
// that completes op.
func (e *Engine) receive(m *message, op *fabric.Op) bool {
	v := e.views.take(op)
	op.Envelope, op.Size, op.Handle = m.key.envelope(), m.size, handleFixed
	if r := m.transfer; r != nil {
		r.endpoint.matchInbound(r, op, v)
		return e.completedInline(op)
	}
	op.Err = fill(op, v, m.payload())
	e.freeMessage(m)
	return true
}

// truncation returns the error of a receive whose buffer is too short, or nil.
func truncation(op *fabric.Op, v link.View) error {
	if op.Size > sizeOf(op, v) {
		return fabric.ErrTruncated
	}
	return nil
}

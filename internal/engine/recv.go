package engine

// A receive takes the earliest message in the unmatched queue that it selects. If there
// is none, it waits in the posted queue, where each message that arrives looks for the
// earliest receive that selects it.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/match"
)

// Recv implements [fabric.Fabric]. Its fast path, which makes no call, is for a receive
// that can only be posted.
func (e *Engine) Recv(op *fabric.Op) bool {
	channel := op.Channel % fabric.Channels
	q := &e.posted[channel]
	if !fastpath.On || e.unmatched[channel].Len() > 0 || e.anyFailed || q.Full() || op.Err != nil {
		return e.matchOrPost(op)
	}
	e.stats.posted.add(1)
	q.Append(op)
	return false
}

// matchOrPost is the general path of Recv.
func (e *Engine) matchOrPost(op *fabric.Op) bool {
	if q := &e.unmatched[op.Channel]; q.Len() > 0 {
		if m := q.Take(&op.Envelope); m != nil {
			e.stats.unmatched.now--
			return e.receive(m, op)
		}
	}
	if ep := e.endpoints.get(op.Peer); ep != nil && ep.err != nil {
		op.Err = ep.err
		return true
	}
	op.Err = nil
	e.stats.posted.add(1)
	e.posted[op.Channel].Post(op)
	return false
}

// match takes the posted receive for a message, and fills in its wildcards. It returns
// nil if there is none. Otherwise the caller goes on to call matched.
func (e *Engine) match(k match.Key) *fabric.Op {
	op := e.posted[k.Channel()].Match(k)
	if op != nil {
		op.Peer, op.Tag = k.Source(), k.Tag()
	}
	return op
}

// matched notes that a receive has left the posted queue, for a message of this size.
func (e *Engine) matched(op *fabric.Op, size int) {
	e.stats.posted.now--
	op.Size = size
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
	op.Envelope, op.Size = m.Key.Envelope(), m.Size
	if r := m.Body.transfer; r != nil {
		r.endpoint.matchInbound(r, op, v)
		return e.completedInline(op)
	}
	if payload := payloadOf(m); fits(op, payload) {
		copy(op.Buf, payload)
		op.Err = nil
	} else {
		op.Err = fill(op, v, payload)
	}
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

//go:build mxm && linux && cgo

package mxm

// A flush ends with a fence, which is a round trip behind all that the connection
// has carried. A fence waits for no send, so a flush of sends first waits for
// those itself.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// A group is the sends to one peer between two flushes.
type group struct {
	pending int
	flush   *fabric.Op // that closed it
	covers  uint64     // lane.started at that time
}

type groups struct {
	open   *group
	closed fifo.Queue[*group]
}

// join counts a send as pending in the open group.
func (gs *groups) join() *group {
	g := gs.current()
	g.pending++
	return g
}

func (gs *groups) current() *group {
	if gs.open == nil {
		gs.open = new(group)
	}
	return gs.open
}

// Flush implements [fabric.Fabric].
func (r *rank) Flush(op *fabric.Op) bool { return r.flush(libmxm.Messages, op) }

func (r *rank) flush(e libmxm.Endpoint, op *fabric.Op) (done bool) {
	op.Err = nil
	if op.Peer == fabric.AllPeers {
		return r.flushAll(e, op)
	}
	p := &r.peers[op.Peer]
	l, gs := &p.lanes[e], &p.sends
	if e == libmxm.Accesses || p.err != nil || gs.closed.Len() == 0 && gs.current().pending == 0 {
		return r.fence(op, p, l, l.started)
	}
	g := gs.current()
	g.flush, g.covers, gs.open = op, l.started, nil
	gs.closed.Push(g)
	return false
}

func (r *rank) flushAll(e libmxm.Endpoint, whole *fabric.Op) (done bool) {
	pending := 0
	note := func(part *fabric.Op) {
		if part.Err != nil {
			whole.Err = part.Err
		}
	}
	finished := func(part *fabric.Op) {
		note(part)
		if pending--; pending == 0 {
			whole.Done(whole)
		}
	}
	for id := range r.peers {
		if p := &r.peers[id]; p.err != nil || p.lanes[e].fenced == p.lanes[e].started {
			continue
		}
		part := &fabric.Op{Envelope: fabric.Envelope{Peer: id}, Done: finished}
		if r.flush(e, part) {
			note(part)
		} else {
			pending++
		}
	}
	return pending == 0
}

// fence starts the last step of a flush, unless an earlier one has covered it.
func (r *rank) fence(op *fabric.Op, p *peer, l *lane, covers uint64) (done bool) {
	switch {
	case l.fenced >= covers && (p.err == nil || p.orderly):
		return true
	case p.err != nil:
		return refuse(op, p)
	}
	q := r.newRequest(kindFence, op, p)
	q.lane, q.covers = l, covers
	return r.started(q, q.slot.Fence(l.conn))
}

// releaseFlushes goes on with the flushes that no longer wait for a send.
func (r *rank) releaseFlushes(p *peer) {
	closed := &p.sends.closed
	for !r.closing && closed.Len() > 0 && closed.Front().pending == 0 {
		if g := closed.Pop(); r.fence(g.flush, p, &p.lanes[libmxm.Messages], g.covers) {
			r.tell(g.flush, g.flush.Err)
		}
	}
}

//go:build mxm && linux && cgo

package mxm

// A flush ends with a fence, which is a round trip behind all that the connection has carried.
// A fence does not wait for a send to complete, so a flush of sends waits for those first.
//
// Over self and shm there is no fence: no other client of MXM is known to send one there, and
// a send that has completed is already in memory that the receiver reads.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// Flush implements [fabric.Fabric].
func (r *rank) Flush(op *fabric.Op) bool { return r.flush(libmxm.Messages, op) }

func (r *rank) flush(e libmxm.Endpoint, op *fabric.Op) (done bool) {
	call := r.Flushes.Begin(op)
	if op.Peer == fabric.AllPeers {
		for i := range r.peers {
			if p := &r.peers[i]; p.Err == nil {
				r.flushPeer(e, p, call)
			}
		}
	} else {
		r.flushPeer(e, &r.peers[op.Peer], call)
	}
	return call.End(nil) != nil
}

func (r *rank) flushPeer(e libmxm.Endpoint, p *peer, call *flush.Call) {
	backlog := &p.Sends
	if e == libmxm.Accesses {
		backlog = &p.Accesses
	}
	if f, start := p.AddFlush(call, backlog); start {
		r.fence(e, p, f)
	}
}

// startFlushes starts the flushes that no longer wait for a send.
func (r *rank) startFlushes(p *peer) {
	for !r.Closing && p.Sends.Ready() {
		r.fence(libmxm.Messages, p, p.Sends.Pop())
	}
}

func (r *rank) fence(e libmxm.Endpoint, p *peer, f scaffold.Flush) {
	q := r.newRequest(kindFence, nil, p)
	q.Flush = f
	switch {
	case p.Err != nil:
		r.finish(q, p.Err)
	case e == libmxm.Messages && p.local:
		r.finish(q, nil)
	default:
		if status := q.slot.Fence(p.conns[e]); status != libmxm.Pending {
			r.finish(q, r.outcome(q, status))
		}
	}
}

//go:build ucx && linux && cgo

package ucx

// UCX's flush empties an endpoint's transports, but does not wait for a send that needs a
// match. So a flush of sends goes to UCX only when the sends before it have completed.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/scaffold"
)

// Flush implements [fabric.Fabric].
func (r *rank) Flush(op *fabric.Op) bool { return r.flush(kindFlush, op) }

// FlushRemote implements [fabric.RMA].
func (r *rank) FlushRemote(op *fabric.Op) bool { return r.flush(kindFlushRemote, op) }

func (r *rank) flush(k kind, op *fabric.Op) (done bool) {
	call := r.Flushes.Begin(op)
	if op.Peer == fabric.AllPeers {
		for _, p := range r.peers {
			if p.Err == nil {
				r.flushPeer(k, p, call)
			}
		}
	} else if p := r.peers[op.Peer]; p != nil {
		r.flushPeer(k, p, call)
	}
	return call.End(nil) != nil
}

func (r *rank) flushPeer(k kind, p *peer, call *flush.Call) {
	backlog := &p.Sends
	if k == kindFlushRemote {
		backlog = &p.Accesses
	}
	if f, start := p.AddFlush(call, backlog); start {
		r.startFlush(k, p, f)
	}
}

// startFlushes starts the flushes that no longer wait for a send.
func (r *rank) startFlushes(p *peer) {
	for p.Sends.Ready() {
		r.startFlush(kindFlush, p, p.Sends.Pop())
	}
}

func (r *rank) startFlush(k kind, p *peer, f scaffold.Flush) {
	q := r.newRequest(k, nil, p)
	q.Flush = f
	r.submitOrFinish(q)
}

//go:build ugni && linux && cgo

package ugni

// uGNI has no flush, but the completion of a post says that it has taken effect. So a flush
// only waits until the puts and atomics before it have ended.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/flush"
)

// FlushRemote implements [fabric.RMA].
func (r *rank) FlushRemote(op *fabric.Op) bool {
	op.Handle = 0 // which tells the engine's Cancel that op cannot be cancelled
	call := r.flushCalls.Begin(op)
	if op.Peer == fabric.AllPeers {
		for _, p := range r.nic.all {
			if p.unflushed || !p.flushes.Idle() {
				p.startFlush(call)
			}
		}
	} else if p := r.nic.peers[op.Peer]; p != nil {
		p.startFlush(call)
	}
	return call.End(nil) != nil
}

func (p *peer) startFlush(call *flush.Call) {
	p.unflushed = false
	call.Add()
	p.flushes.Push(call)
	p.endFlushes()
}

// endFlushes ends the flushes that no longer wait for a put or an atomic.
func (p *peer) endFlushes() {
	for p.flushes.Ready() {
		if op := p.flushes.Pop().End(p.err); op != nil {
			p.nic.done.Push(op)
		}
	}
}

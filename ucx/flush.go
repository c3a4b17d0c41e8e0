//go:build ucx && linux && cgo

package ucx

// UCX's flush empties an endpoint's transports, but does not wait for a send
// that needs a match. So a flush of sends first takes its place in the list of
// its peer's unfinished ones, and goes to UCX when it reaches the front.

import "github.com/weft-hpc/weft/fabric"

// flushing is the part of a request that flushes use.
type flushing struct {
	covers uint64   // backlog.started, when the flush began
	whole  *request // the kindFlushAll of which this is a part

	parts int   // of a kindFlushAll: how many are pending
	err   error // and the failure of any
}

// A backlog counts operations, so that a peer with nothing to flush is not
// asked, and need not be polling.
type backlog struct {
	started, settled uint64
}

func (b *backlog) settle(upTo uint64) { b.settled = max(b.settled, upTo) }

func (p *peer) backlog(flush kind) *backlog {
	if flush == kindFlush {
		return &p.sends
	}
	return &p.accesses
}

// Flush implements [fabric.Fabric].
func (r *rank) Flush(op *fabric.Op) bool { return r.flush(kindFlush, op) }

// FlushRemote implements [fabric.RMA].
func (r *rank) FlushRemote(op *fabric.Op) bool { return r.flush(kindFlushRemote, op) }

func (r *rank) flush(k kind, op *fabric.Op) (done bool) {
	if op.Peer != fabric.AllPeers {
		done, op.Err = true, nil
		if p := r.peers[op.Peer]; p != nil {
			done, op.Err = r.flushPeer(r.newRequest(k, op, p))
		}
		return done
	}

	whole := r.newRequest(kindFlushAll, op, nil)
	whole.err = nil
	for _, p := range r.peers {
		if p.err != nil {
			continue
		}
		part := r.newRequest(k, nil, p)
		if done, err := r.flushPeer(part); !done {
			part.whole = whole
			whole.parts++
		} else if err != nil {
			whole.err = err
		}
	}
	if whole.parts > 0 {
		return false
	}
	op.Err = whole.err
	r.recycle(whole)
	return true
}

// flushPeer is like submit, and recycles a request that has completed.
func (r *rank) flushPeer(q *request) (done bool, err error) {
	p := q.peer
	b := p.backlog(q.kind)
	switch q.covers = b.started; {
	case b.settled == b.started && (p.err == nil || p.orderly):
		done = true
	case q.kind == kindFlush && p.err == nil && p.unfinished.first != nil:
		p.unfinished.add(q)
	default:
		done, err = r.submit(q)
	}
	if done {
		r.recycle(q)
	}
	return done, err
}

// startFlushes submits the flushes that no longer wait for a send.
func (r *rank) startFlushes(p *peer) {
	for q := p.unfinished.first; q != nil && q.kind == kindFlush; q = p.unfinished.first {
		p.unfinished.remove(q)
		if done, err := r.submit(q); done {
			r.finish(q, err)
		}
	}
}

// finishPart returns the Op of a flush of all peers, if this was its last part.
func (r *rank) finishPart(part *request, err error) *fabric.Op {
	whole := part.whole
	if part.whole = nil; err != nil {
		whole.err = err
	}
	if whole.parts--; whole.parts > 0 {
		return nil
	}
	op := r.detach(whole, whole.err)
	r.recycle(whole)
	return op
}

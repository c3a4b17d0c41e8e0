//go:build ucx && linux && cgo

package ucx

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

type kind uint8

const (
	kindSpare kind = iota
	kindSend
	kindRecv
	kindPut
	kindGet
	kindAtomic
	kindFlush       // of one peer's sends
	kindFlushRemote // of one peer's puts and atomics
	kindFlushAll    // waits for flushes of single peers, and never reaches UCX
	kindHandshake   // a flush of a new endpoint
	kindWatch       // completes if its peer's endpoint fails
	kindOrphan      // has been reported as failed, but UCX has not let go of it
)

// A request is an operation and the slot that carries it. Requests are used
// again, so that an operation allocates nothing.
type request struct {
	slot *ucp.Slot
	kind kind
	op   *fabric.Op // nil for a part of a kindFlushAll, a handshake and a watch
	peer *peer      // nil for a receive whose source is unknown, and a kindFlushAll

	started    bool     // UCX has been given it
	prev, next *request // among its peer's unfinished sends and flushes

	flushing
	accessing
}

func (r *rank) newRequest(k kind, op *fabric.Op, p *peer) *request {
	var q *request
	if n := len(r.spare) - 1; n >= 0 {
		q, r.spare = r.spare[n], r.spare[:n]
	} else {
		q = &request{slot: r.worker.NewSlot()}
		r.requests = append(r.requests, q)
	}
	q.kind, q.op, q.peer, q.started = k, op, p, false
	if op != nil {
		op.Handle = uintptr(q.slot.ID())
	}
	return q
}

// recycle takes back a request that UCX does not have.
func (r *rank) recycle(q *request) {
	q.slot.Release()
	q.kind, q.op = kindSpare, nil
	r.spare = append(r.spare, q)
}

// submit starts a request that needs an endpoint, or queues it until there is
// one. It reports whether the request has completed, and with what.
func (r *rank) submit(q *request) (done bool, err error) {
	switch p := q.peer; {
	case p.err != nil:
		return true, p.err
	case !p.ready:
		p.waiting = append(p.waiting, q)
		return false, nil
	}
	var status ucp.Status
	switch op := q.op; q.kind {
	case kindSend:
		status = q.slot.Send(q.peer.ep, op.Buf, packTag(op.Envelope, r.cfg.Rank), op.Flags&fabric.Sync != 0)
	case kindFlush:
		status = q.slot.Flush(q.peer.ep)
	default:
		if err := r.prepareAccess(q); err != nil {
			return true, r.lose(q.peer, err)
		}
		status = q.access()
	}
	if q.started = true; status == ucp.InProgress {
		return false, nil
	}
	return true, r.outcome(q)
}

// begin is submit for a method of the Fabric, and returns what that does.
func (r *rank) begin(q *request) bool {
	done, err := r.submit(q)
	if done {
		q.op.Err = err
		r.recycle(q)
	}
	return done
}

// outcome gathers the results of a request that UCX has completed.
func (r *rank) outcome(q *request) error {
	status := q.slot.Status()
	switch {
	case q.kind == kindOrphan:
		return nil
	case q.kind == kindRecv:
		return r.received(q, status)
	case q.kind == kindWatch:
		return r.lose(q.peer, status)
	case q.kind == kindHandshake && status == ucp.OK:
		r.invite(q.peer)
	case q.kind == kindHandshake:
		return r.lose(q.peer, status)
	case status != ucp.OK:
		return r.blame(q.peer, status)
	case q.kind == kindGet, q.kind == kindAtomic:
		q.slot.Collect(q.op.Buf, len(q.op.Buf))
	case q.kind == kindFlush, q.kind == kindFlushRemote:
		q.peer.backlog(q.kind).settle(q.covers)
	}
	return nil
}

// finish ends a request that was pending, and tells the caller.
func (r *rank) finish(q *request, err error) {
	k, p := q.kind, q.peer
	op := r.detach(q, err)
	r.recycle(q)
	r.tell(op)
	if k == kindSend {
		r.startFlushes(p)
	}
}

// detach takes a request out of the rank's books, and returns the Op that is
// thereby complete, if any.
func (r *rank) detach(q *request, err error) *fabric.Op {
	if q.kind == kindSend || q.kind == kindFlush {
		q.peer.unfinished.remove(q)
	}
	if q.whole != nil {
		return r.finishPart(q, err)
	}
	op := q.op
	if q.op = nil; op != nil {
		op.Err = err
	}
	return op
}

func (r *rank) tell(op *fabric.Op) {
	if op != nil && !r.closing {
		op.Done(op)
	}
}

// A list holds requests in the order in which they were added.
type list struct {
	first, last *request
}

func (l *list) add(q *request) {
	if q.prev = l.last; q.prev != nil {
		q.prev.next = q
	} else {
		l.first = q
	}
	l.last = q
}

// remove does nothing to a request that is in no list.
func (l *list) remove(q *request) {
	if q.prev != nil {
		q.prev.next = q.next
	} else if l.first == q {
		l.first = q.next
	}
	if q.next != nil {
		q.next.prev = q.prev
	} else if l.last == q {
		l.last = q.prev
	}
	q.prev, q.next = nil, nil
}

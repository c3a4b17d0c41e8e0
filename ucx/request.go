//go:build ucx && linux && cgo

package ucx

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/scaffold"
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
	kindFlush        // of one peer's sends
	kindFlushRemote  // of one peer's puts and atomics
	kindHandshake    // the first flush of a new endpoint
	kindErrorHandler // completes only if its peer's endpoint fails
	kindOrphan       // has been reported as failed, but UCX has not let go of it
)

// A request is an operation and the slot that carries it.
type request struct {
	scaffold.Request
	slot    *ucp.Slot
	kind    kind
	started bool  // UCX has been given it
	peer    *peer // nil for a receive whose source is unknown

	// Of a receive that is pending in UCX.
	seq       uint64 // its place in the order of posting
	wildcards *int   // the count of libraryLists that it is in, or nil

	// Of a put, a get or an atomic.
	remote *remote
	offset int
	atomic fabric.Atomic
}

func (r *rank) newRequest(k kind, op *fabric.Op, p *peer) *request {
	q := r.requests.Get()
	q.kind, q.Op, q.peer, q.started = k, op, p, false
	if op != nil {
		op.Handle = q.slot.ID()
	}
	return q
}

// recycle takes back a request that UCX does not have.
func (r *rank) recycle(q *request) {
	q.slot.Release()
	if q.wildcards != nil {
		*q.wildcards--
		q.wildcards = nil
	}
	q.kind, q.Op = kindSpare, nil
	r.requests.Put(q)
}

// submit starts a request that needs an endpoint, or queues it until there is
// one. It reports whether the request has completed, and with what.
func (r *rank) submit(q *request) (done bool, err error) {
	op, p := q.Op, q.peer
	r.noteFailedEndpoint(p)
	switch {
	case p.Err != nil:
		return true, p.Err
	case !p.ready:
		p.waiting = append(p.waiting, q)
		return false, nil
	}
	var status ucp.Status
	switch q.kind {
	case kindSend:
		status = q.slot.Send(p.ep, op.Buf, packTag(op.Envelope, r.Config.Rank), op.Flags&fabric.Sync != 0)
	case kindFlush:
		status = q.slot.Flush(p.ep)
	default:
		if err := r.prepareAccess(q); err != nil {
			return true, r.MarkFailed(&p.Peer, err)
		}
		status = q.access()
	}
	q.started = true
	if status == ucp.InProgress {
		return false, nil
	}
	return true, r.outcome(q)
}

// begin submits the request of a Fabric's method, and reports whether its Op has completed.
func (r *rank) begin(q *request) bool {
	done, err := r.submit(q)
	if done {
		q.Op.Err = err
		r.recycle(q)
	}
	return done
}

// submitOrFinish submits a flush, which ends in the same way whether it completes now or later.
func (r *rank) submitOrFinish(q *request) {
	if done, err := r.submit(q); done {
		r.finish(q, err)
	}
}

// outcome gathers the results of a request that UCX has completed.
func (r *rank) outcome(q *request) error {
	status := q.slot.Status()
	switch {
	case q.kind == kindOrphan:
	case q.kind == kindRecv:
		return r.received(q, status)
	case q.kind == kindErrorHandler, q.kind == kindHandshake && status != ucp.OK:
		return r.MarkFailed(&q.peer.Peer, status)
	case q.kind == kindHandshake:
		r.requestConnect(q.peer)
	case status != ucp.OK:
		if err := q.slot.LocalError(); err != nil && q.peer.Err == nil {
			return err
		}
		return r.MarkFailed(&q.peer.Peer, status)
	case q.kind == kindGet, q.kind == kindAtomic:
		q.slot.Collect(q.Op.Buf, len(q.Op.Buf))
	}
	return nil
}

// finish ends a request, and tells the caller if that completes an Op.
func (r *rank) finish(q *request, err error) {
	k, p := q.kind, q.peer
	op := q.Detach(err)
	r.recycle(q)
	r.Complete(op)
	if k == kindSend {
		r.startFlushes(p)
	}
}

//go:build mxm && linux && cgo

package mxm

import (
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

type kind uint8

const (
	kindSpare kind = iota
	kindSend
	kindRecv
	kindPut
	kindLazyPut // its Op has completed, since the slot has a copy of the data
	kindFetch   // a get or an atomic
	kindFence
	kindOrphan // has been reported as failed, but MXM has not let go of it
)

// A request is an operation and the slot that carries it.
type request struct {
	scaffold.Request
	slot     *libmxm.Slot
	kind     kind
	peer     *peer     // nil for a receive from any source
	deadline time.Time // when it becomes an orphan; zero while its peer lives
}

func (r *rank) newRequest(k kind, op *fabric.Op, p *peer) *request {
	q := r.requests.Get()
	q.kind, q.Op, q.peer = k, op, p
	if op != nil {
		op.Handle = q.slot.ID()
	}
	return q
}

// recycle takes back a request that MXM does not have.
func (r *rank) recycle(q *request) {
	if q.kind == kindLazyPut {
		r.lazyPuts--
	}
	q.slot.Release()
	*q = request{slot: q.slot}
	r.requests.Put(q)
}

// submitted takes the status with which MXM has accepted a request, and reports
// whether its Op has completed.
func (r *rank) submitted(q *request, status libmxm.Status) (done bool) {
	if status == libmxm.Pending {
		return false
	}
	q.Op.Err = r.outcome(q, status)
	r.recycle(q)
	return true
}

// refuse completes an Op whose peer has gone.
func refuse(op *fabric.Op, p *peer) (done bool) {
	op.Err = p.Err
	return true
}

// outcome gathers the results of a request that MXM has completed.
func (r *rank) outcome(q *request, status libmxm.Status) error {
	switch {
	case status != libmxm.OK && (status != libmxm.Truncated || q.kind != kindRecv):
		return r.errorFor(q, status)
	case q.Op == nil || r.Closing:
	case q.kind == kindRecv:
		return r.received(q, status)
	case q.kind == kindFetch:
		q.slot.Collect(q.Op.Buf, len(q.Op.Buf))
	}
	return nil
}

// errorFor returns the error for a request that MXM has failed, and marks its peer failed if
// the fault lies there.
func (r *rank) errorFor(q *request, status libmxm.Status) error {
	p := r.peerOf(q)
	// A lazy put has no Op left to fail. Only a failed peer keeps the next flush from succeeding.
	unreported := q.kind == kindLazyPut && q.Op == nil
	if p != nil && (status.Remote() || p.Err != nil || unreported) {
		return r.MarkFailed(&p.Peer, status)
	}
	return status
}

// peerOf returns the other side of a request. For a receive from any source, it
// returns nil until MXM names one.
func (r *rank) peerOf(q *request) *peer {
	if q.peer != nil {
		return q.peer
	}
	return r.sources[q.slot.Matched()]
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

//go:build mxm && linux && cgo

package mxm

import (
	"time"

	"github.com/weft-hpc/weft/fabric"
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

// A request is an operation and the slot that carries it. Requests are used
// again, so that an operation allocates nothing.
type request struct {
	slot *libmxm.Slot
	kind kind
	op   *fabric.Op // nil if nobody is to be told
	peer *peer      // nil for a receive from any source

	group *group // of a send

	lane   *lane  // of a fence
	covers uint64 // and lane.started, when its flush began

	deadline time.Time // when it becomes an orphan; zero while its peer lives
}

func (r *rank) newRequest(k kind, op *fabric.Op, p *peer) *request {
	var q *request
	if n := len(r.spare) - 1; n >= 0 {
		q, r.spare = r.spare[n], r.spare[:n]
	} else {
		q = &request{slot: r.lib.NewSlot()}
		r.requests = append(r.requests, q)
	}
	q.kind, q.op, q.peer = k, op, p
	if op != nil {
		op.Handle = uintptr(q.slot.ID())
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
	r.spare = append(r.spare, q)
}

// idle reports whether no request is pending.
func (r *rank) idle() bool { return len(r.spare) == len(r.requests)-1 }

// started takes the status with which MXM has accepted a request, and returns
// what the Fabric's method does.
func (r *rank) started(q *request, status libmxm.Status) (done bool) {
	if status == libmxm.Pending {
		return false
	}
	q.op.Err = r.outcome(q, status)
	r.recycle(q)
	return true
}

// refuse completes an Op whose peer has gone.
func refuse(op *fabric.Op, p *peer) (done bool) {
	op.Err = p.err
	return true
}

// outcome gathers the results of a request that MXM has completed.
func (r *rank) outcome(q *request, status libmxm.Status) error {
	switch {
	case status != libmxm.OK && (status != libmxm.Truncated || q.kind != kindRecv):
		return r.blame(q, status)
	case q.kind == kindFence:
		q.lane.fenced = max(q.lane.fenced, q.covers)
	case q.op == nil || r.closing:
	case q.kind == kindRecv:
		return r.received(q, status)
	case q.kind == kindFetch:
		q.slot.Collect(q.op.Buf, len(q.op.Buf))
	}
	return nil
}

// blame returns the error for a request that MXM has failed.
func (r *rank) blame(q *request, status libmxm.Status) error {
	p := r.peerOf(q)
	// With no Op left to fail, only the peer's loss keeps a flush from succeeding.
	unheard := q.kind == kindLazyPut && q.op == nil
	if p != nil && (status.Remote() || p.err != nil || unheard) {
		return r.lose(p, status)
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

// finish ends a request that was pending.
func (r *rank) finish(q *request, err error) {
	op, p, g := q.op, q.peer, q.group
	r.recycle(q)
	r.report(op, p, g, err)
}

// report tells the caller of an Op, and then any flush that waited for it.
func (r *rank) report(op *fabric.Op, p *peer, g *group, err error) {
	r.tell(op, err)
	if g != nil {
		g.pending--
		r.releaseFlushes(p)
	}
}

func (r *rank) tell(op *fabric.Op, err error) {
	if op != nil && !r.closing {
		op.Err = err
		op.Done(op)
	}
}

//go:build ucx && linux && cgo

package ucx

// A peer goes in two steps. It is lost as soon as UCX or its lifeline says so,
// and nothing more is sent to it. Progress then takes in what it had sent, and
// buries it: the endpoint is dropped, and all that still waits for it fails.

import (
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A fate is what is known of how a peer went.
type fate struct {
	err    error // a *fabric.PeerError once it is lost
	buried bool

	// What its lifeline said.
	parted    bool
	orderly   bool // it closed, and has not failed
	finished  bool // and had passed the closing barrier
	abandoned bool // it took back buffers that it had offered
}

// lose notes that a peer has gone, and returns the error for what needed it.
func (r *rank) lose(p *peer, cause error) error {
	if p.err == nil {
		p.err = &fabric.PeerError{Rank: p.rank, Err: cause}
		r.lost = append(r.lost, p)
	}
	return p.err
}

// blame returns the error for an operation on a peer that UCX has failed.
func (r *rank) blame(p *peer, status ucp.Status) error {
	if status.Local() && p.err == nil {
		return status
	}
	return r.lose(p, status)
}

func (r *rank) readPartings() {
	for _, news := range r.inbox.takePartings() {
		p := r.record(news.rank) // there is no point in calling back
		p.parted, p.orderly = true, !news.how.Failed()
		p.finished, p.abandoned = news.how == liveness.Finished, news.how == liveness.Abandoned
		if p.err != nil {
			r.lost = append(r.lost, p) // it may have written to our queue since
		}
		_ = r.lose(p, r.monitor.Cause(news.rank))
		delete(r.roll.absent, p.rank)
	}
}

// drain polls until UCX is idle. Since other ranks may keep it busy, it stops
// after far more polls than its queues and the pending transfers can need.
func (r *rank) drain() {
	const forQueues, bytesPerPoll = 4096, 64 << 10
	r.worker.Hush(true)
	defer r.worker.Hush(false)
	polls := forQueues
	for _, q := range r.requests[1:] {
		if q.op != nil && q.started {
			polls += len(q.op.Buf) / bytesPerPoll
		}
	}
	for ; polls > 0 && r.poll(); polls-- {
	}
}

// buryLost deals with the peers that have been lost, unless it must wait for a
// roll call.
func (r *rank) buryLost() (worked bool) {
	if r.roll.lost == nil && len(r.lost) > 0 {
		r.callRoll()
	}
	lost := r.endRoll()
	if lost != nil {
		r.bury(lost)
	}
	return lost != nil
}

func (r *rank) bury(lost []*peer) {
	r.bereaved = true
	r.drain()
	// A peer that closes says so before its connections break.
	r.readPartings()
	for _, p := range lost {
		r.disconnect(p)
		if !p.buried {
			if !p.parted { // it may be alive, and waiting for this rank
				r.sendNote(p.rank, noteDropped, []byte(errors.Unwrap(p.err).Error()))
			}
			if p.buried = true; !p.orderly && !r.closing {
				r.cfg.Failed(p.err.(*fabric.PeerError)) //nolint:errorlint // lose made it
			}
		}
	}
	r.drain() // in which UCX gives back most of what it held

	var ops []*fabric.Op
	for _, q := range r.requests[1:] {
		if q.kind == kindSpare || q.kind == kindOrphan || q.kind == kindWatch || q.peer == nil || !q.peer.buried {
			continue
		}
		if q.started && q.slot.Status() != ucp.InProgress {
			continue // it has completed, for the next poll to report
		}
		ops = append(ops, r.detach(q, q.peer.err))
		if !q.started || q.slot.Cancel() {
			r.recycle(q)
		} else {
			q.kind = kindOrphan
		}
	}
	for _, op := range ops {
		r.tell(op)
	}
}

func (r *rank) disconnect(p *peer) {
	if p.ep != 0 && p.guarded {
		p.ep.Disconnect()
	}
	p.ep, p.waiting = 0, nil
}

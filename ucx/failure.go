//go:build ucx && linux && cgo

package ucx

// Purging a failed peer: take in what it had sent, drop its endpoint, and fail every request
// that still waits for it. Package scaffold has the states of a peer.

import (
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// onDisconnect returns the state of a rank that the Monitor has reported gone.
func (r *rank) onDisconnect(rank int) *scaffold.Peer {
	delete(r.quiescence.awaited, rank)
	return &r.record(rank).Peer
}

// drain polls until UCX is idle. Since other ranks may keep it busy, it stops
// after far more polls than its queues and the pending transfers can need.
func (r *rank) drain() {
	const pollsForQueues, bytesPerPoll = 4096, 64 << 10
	r.worker.SuppressLog(true)
	defer r.worker.SuppressLog(false)
	polls := pollsForQueues
	for _, q := range r.requests.All {
		if q.Op != nil && q.started {
			polls += len(q.Op.Buf) / bytesPerPoll
		}
	}
	for polls > 0 && r.poll() {
		polls--
	}
}

// canPurge reports whether there are failed peers, and no quiescence probe is still waiting.
func (r *rank) canPurge() bool {
	if r.quiescence.toPurge != nil {
		return r.quiescence.over()
	}
	return len(r.ToPurge) > 0
}

// purgeFailed purges the peers that have been marked failed, after a quiescence probe.
func (r *rank) purgeFailed() {
	if r.quiescence.toPurge == nil {
		r.startQuiescenceProbe()
	}
	if r.quiescence.over() {
		r.purge(r.quiescence.end())
	}
}

func (r *rank) purge(failed []*scaffold.Peer) {
	r.drain()
	r.ReadDisconnects() // a peer that closes says so before its connections break
	for _, p := range failed {
		r.peers[p.Rank].dropEndpoint()
		// The peer may be alive, and waiting for this rank. A closing rank soon tells it anyway.
		if !p.Purged && !p.Disconnected && !r.Closing {
			r.sendControl(p.Rank, controlDropped, []byte(errors.Unwrap(p.Err).Error()))
		}
		r.MarkPurged(p)
	}
	r.drain() // UCX now fails most of the requests that it had on the dropped endpoints

	// A Done may start new requests, so none is called until the table has been searched.
	var ops []*fabric.Op
	for _, p := range failed {
		ops = append(ops, r.overflow.failReceives(p.Rank, p.Err)...)
	}
	for _, q := range r.requests.All {
		if q.kind == kindSpare || q.kind == kindOrphan || q.kind == kindErrorHandler || q.peer == nil || !q.peer.Purged {
			continue
		}
		if q.started && q.slot.Status() != ucp.InProgress {
			continue // it has completed, for the next poll to report
		}
		ops = append(ops, q.Detach(q.peer.Err))
		if !q.started || q.slot.Cancel() {
			r.recycle(q)
		} else {
			q.kind = kindOrphan
		}
	}
	for _, op := range ops {
		r.Complete(op)
	}
	for _, p := range failed {
		r.startFlushes(r.peers[p.Rank])
	}
}

// dropEndpoint closes the peer's endpoint without the peer's help. One that does not handle
// errors cannot be closed so, and stays until the worker is destroyed.
func (p *peer) dropEndpoint() {
	if p.ep != 0 && p.handlesErrors {
		p.ep.Disconnect()
	}
	p.ep, p.waiting = 0, nil
}

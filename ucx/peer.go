//go:build ucx && linux && cgo

package ucx

// Connecting. UCX ends the process if its request to connect reaches an endpoint that has
// failed, or whose peer has since died. It also does if the program adopts an endpoint that a
// dead peer has left half made. So only the lower of two ranks has its UCX send that request.
// The higher rank adopts the endpoint that its UCX has made in answer, once that is known to be
// whole:
//
//	lower                    higher
//	      →  controlAskAddress    if the lower rank needs more than the published address
//	      ←  controlConnect       in answer, or if the higher rank is the first to need the other
//	      →  UCX's request
//	      ←  UCX's reply          which completes the lower rank's first flush
//	      →  controlConnect
//	      ←  controlConnected
//
// The lower rank sends nothing until the end, since only an adopted endpoint can be dropped,
// and UCX 1.13 aborts if it closes with a transfer on any other. A controlConnect carries the
// sender's whole address, also because a rank in the closing barrier cannot ask the launcher.
//
// Endpoints that do not handle errors need only the address, and each side then makes its own.
// So do two ranks that cannot wake each other.
//
// Over shared memory and TCP, UCX 1.13 sends its request only with the first message that needs an
// answer, from either side. docs/ucx.md has the abort that this allows.

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A peer is a rank, perhaps this one, that this rank has dealt with.
type peer struct {
	scaffold.Peer
	address       []byte
	ep            ucp.Endpoint // zero until it is connected, and once it is purged
	accessEP      ucp.Endpoint // for one-sided requests: ep, unless that has no atomics
	errorHandler  *request     // that of ep, if it handles errors; valid until the peer has failed
	handlesErrors bool         // ep does: see useErrorHandling
	onThisHost    bool         // is known to be
	ready         bool         // requests may use ep
	waiting       []*request   // until it is ready, in order
}

// peer returns the record of a rank, and starts to connect if it is new.
func (r *rank) peer(rank int) *peer {
	if r.recent == nil || r.recent.Rank != rank {
		r.recent = r.findPeer(rank)
	}
	return r.recent
}

func (r *rank) findPeer(rank int) *peer {
	if p := r.peers[rank]; p != nil {
		return p
	}
	p := r.record(rank)
	if rank == r.Config.Rank {
		r.connect(p, r.address, false)
		return p
	}
	r.pendingLookups++
	r.lookups.Go(func(ctx context.Context) {
		a, err := r.lookUp(ctx, rank)
		r.Post(func() { r.onLookup(p, a, err) })
	})
	return p
}

// MayHaveSentTo implements link.PeerTracker.
func (r *rank) MayHaveSentTo(peer int) bool { return r.peers[peer] != nil }

// record returns the record of a rank, and does not connect.
func (r *rank) record(rank int) *peer {
	p := r.peers[rank]
	if p == nil {
		p = &peer{Peer: scaffold.Peer{Rank: rank}}
		r.peers[rank] = p
	}
	return p
}

// lookUp fetches a peer's address, and has the Monitor watch it. It runs on a
// goroutine of its own, and so reads only what never changes.
func (r *rank) lookUp(ctx context.Context, rank int) (a address, err error) {
	a, err = r.fetchAddress(ctx, rank)
	if err != nil {
		return a, err
	}
	err = r.Monitor.Watch(ctx, rank, a.Liveness)
	if err != nil && ctx.Err() == nil && !useErrorHandling(r.address, a) {
		// UCX reaches this peer through an adapter, which works with no IP route between the two.
		r.Config.Logger.Warn("a peer's death may go unnoticed", "peer", rank, "error", err)
		return a, nil
	}
	return a, err
}

func (r *rank) onLookup(p *peer, a address, err error) {
	r.pendingLookups--
	handleErrors := useErrorHandling(r.address, a)
	switch {
	case err != nil:
		_ = r.MarkFailed(&p.Peer, err)
	case handleErrors && p.Rank < r.Config.Rank:
		r.requestConnect(p)
	case len(a.Worker) == 0 && !r.usesNetworkAddress(a):
		r.sendControl(p.Rank, controlAskAddress, nil)
	default:
		r.connect(p, a, handleErrors)
	}
}

// requestConnect asks a peer to make its endpoint, if it has none.
func (r *rank) requestConnect(p *peer) { r.sendControl(p.Rank, controlConnect, r.address.encode()) }

func (r *rank) onConnectRequest(p *peer, encoded []byte) {
	a, err := decodeAddress(encoded)
	if err != nil {
		_ = r.MarkFailed(&p.Peer, fmt.Errorf("protocol error: it sent an address that cannot be read: %w", err))
		return
	}
	r.connect(p, a, useErrorHandling(r.address, a))
}

// useErrorHandling decides whether the endpoints between two ranks have UCX's peer error
// handling. Both ranks get the same answer. Across an adapter they go without, as MPI's do: UCX
// would give up zero-copy rendezvous, or make a revocable key for each message. Tests replace it.
var useErrorHandling = func(a, b address) bool {
	return a.Liveness.Host == b.Liveness.Host || !a.Adapter || !b.Adapter
}

func (r *rank) newEndpoint(p *peer, handleErrors bool) (ucp.Endpoint, error) {
	q := r.newRequest(kindErrorHandler, nil, p)
	ep, err := q.slot.Connect(p.address, handleErrors)
	if err != nil {
		r.recycle(q)
	} else if handleErrors {
		p.errorHandler = q
	}
	return ep, err
}

// noteFailedEndpoint marks a peer failed if UCX has failed its endpoint, which the poll under way may
// have yet to report. UCX 1.13 never completes a synchronous send that starts on such an endpoint,
// and a build with assertions then aborts as that is closed.
func (r *rank) noteFailedEndpoint(p *peer) {
	if p.Err != nil || p.errorHandler == nil {
		return
	}
	if status := p.errorHandler.slot.Status(); status != ucp.InProgress {
		_ = r.MarkFailed(&p.Peer, status)
	}
}

// connect makes a peer's endpoint, unless the peer has one or has failed.
func (r *rank) connect(p *peer, a address, handleErrors bool) {
	if p.ep != 0 || p.Err != nil {
		return
	}
	p.address, p.handlesErrors = r.workerAddress(a), handleErrors
	p.onThisHost = a.Liveness.Host == r.address.Liveness.Host
	if r.cannotWake(a) {
		// The peer would never see UCX's request: it polls shared memory only once it has been
		// woken through that, or has an endpoint there. So it must make its own at once.
		r.requestConnect(p)
		r.worker.PollWhileArmed()
	}
	ep, err := r.newEndpoint(p, handleErrors)
	if err != nil {
		_ = r.MarkFailed(&p.Peer, err)
		return
	}
	p.ep = ep
	switch {
	case !handleErrors:
		r.markReady(p)
	case p.Rank < r.Config.Rank:
		r.sendControl(p.Rank, controlConnected, nil)
		r.markReady(p)
	default:
		q := r.newRequest(kindHandshake, nil, p)
		q.started = true
		if q.slot.Flush(ep) != ucp.InProgress {
			r.finish(q, r.outcome(q))
		}
	}
}

// markReady lets requests use a peer's endpoint, and submits those that were waiting for it.
func (r *rank) markReady(p *peer) {
	if p.ep == 0 {
		return
	}
	waiting := p.waiting
	p.ready, p.waiting = true, nil

	// All start before any is reported, since a send from a Done must not overtake them.
	type result struct {
		q   *request
		err error
	}
	var results []result
	for _, q := range waiting {
		if done, err := r.submit(q); done {
			results = append(results, result{q, err})
		}
	}
	for _, res := range results {
		r.finish(res.q, res.err)
	}
}

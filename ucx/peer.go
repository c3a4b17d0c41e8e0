//go:build ucx && linux && cgo

package ucx

// UCX ends the process if a request to connect meets an endpoint that has failed,
// or whose peer has since died, and if the program takes over an endpoint that a
// dead caller has left half made. So two ranks never both call. The lower calls,
// and the higher takes the endpoint that its UCX has made in answer, once that is
// known to be whole:
//
//	lower                    higher
//	      ←  noteConnect          on the lifeline, if the higher has the need
//	      →  UCX's request
//	      ←  UCX's reply          which completes the lower's first flush
//	      →  noteConnect
//	      ←  noteTaken
//
// The lower sends nothing until then, since only an endpoint that has been taken
// can be dropped, and UCX 1.13 aborts if it closes with a transfer on any other.
// A noteConnect carries the sender's address, as a rank that is in the closing
// barrier cannot ask the launcher.

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A peer is a rank, perhaps this one, that this rank has dealt with.
type peer struct {
	rank    int
	ep      ucp.Endpoint // zero until it is connected, and once it is buried
	guarded bool         // ep handles errors: see guard
	ready   bool         // requests may use ep
	address []byte
	waiting []*request // until it is ready, in order

	accessEP ucp.Endpoint // for one-sided requests: ep, unless that has no atomics

	unfinished      list // sends, and the flushes that wait for them
	sends, accesses backlog

	fate
}

// peer returns the record of a rank, and starts to connect if it is new.
func (r *rank) peer(rank int) *peer {
	if r.recent == nil || r.recent.rank != rank {
		r.recent = r.findPeer(rank)
	}
	return r.recent
}

func (r *rank) findPeer(rank int) *peer {
	if p := r.peers[rank]; p != nil {
		return p
	}
	p := r.record(rank)
	if rank == r.cfg.Rank {
		r.connect(p, r.address, false)
		return p
	}
	// The launcher may take its time, and no method of a Fabric may block.
	r.lookups.pending++
	r.lookups.running.Go(func() {
		l := lookup{peer: p}
		l.address, l.err = r.lookUp(r.lookups.ctx, rank)
		r.inbox.postLookup(l)
	})
	return p
}

// record returns the record of a rank, and does not connect.
func (r *rank) record(rank int) *peer {
	p := r.peers[rank]
	if p == nil {
		p = &peer{rank: rank}
		r.peers[rank] = p
	}
	return p
}

// lookUp fetches a peer's address, and makes a lifeline to it.
func (r *rank) lookUp(ctx context.Context, rank int) (a address, err error) {
	text, err := r.cfg.Bootstrap.Get(ctx, rank, addressKey)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	if err != nil {
		return a, fmt.Errorf("fetching its UCX address: %w", err)
	}
	err = r.monitor.Watch(ctx, rank, a.Liveness)
	if err != nil && ctx.Err() == nil && !guard(r.address, a) { // an adapter needs no IP
		r.cfg.Logger.Warn("a peer's death may go unnoticed", "peer", rank, "error", err)
		return a, nil
	}
	return a, err
}

func (r *rank) readLookups() {
	found := r.inbox.takeLookups()
	r.readPartings() // UCX should not be sent after a peer that has gone
	for _, l := range found {
		r.lookups.pending--
		switch p, guarded := l.peer, guard(r.address, l.address); {
		case l.err != nil:
			_ = r.lose(p, l.err)
		case guarded && p.rank < r.cfg.Rank:
			r.invite(p)
		default:
			r.connect(p, l.address, guarded)
		}
	}
}

// invite has a peer make its endpoint, unless it has.
func (r *rank) invite(p *peer) { r.sendNote(p.rank, noteConnect, r.published) }

// accept answers a peer's invite.
func (r *rank) accept(p *peer, published []byte) {
	var a address
	if err := json.Unmarshal(published, &a); err != nil {
		_ = r.lose(p, fmt.Errorf("protocol error: it sent an address that cannot be read: %w", err))
		return
	}
	r.connect(p, a, true)
}

// guard decides, as the peer does too, whether the endpoints between two ranks
// handle errors. Across an adapter they do not, as MPI's do not: UCX would give
// up zero-copy rendezvous, or make a revocable key for each message. Tests
// replace it.
var guard = func(a, b address) bool {
	return a.Liveness.Host == b.Liveness.Host || !a.Adapter || !b.Adapter
}

func (r *rank) newEndpoint(p *peer, guarded bool) (ucp.Endpoint, error) {
	watch := r.newRequest(kindWatch, nil, p)
	ep, err := watch.slot.Connect(p.address, guarded)
	if err != nil {
		r.recycle(watch)
	}
	return ep, err
}

// connect makes a peer's endpoint, unless it has one or is lost.
func (r *rank) connect(p *peer, a address, guarded bool) {
	if p.ep != 0 || p.err != nil {
		return
	}
	p.address, p.guarded = r.workerAddress(a), guarded
	ep, err := r.newEndpoint(p, p.guarded)
	if err != nil {
		_ = r.lose(p, err)
		return
	}
	switch p.ep = ep; {
	case !guarded:
		r.start(p)
	case p.rank < r.cfg.Rank:
		r.sendNote(p.rank, noteTaken, nil)
		r.start(p)
	default:
		q := r.newRequest(kindHandshake, nil, p)
		if q.started = true; q.slot.Flush(ep) != ucp.InProgress {
			r.finish(q, r.outcome(q))
		}
	}
}

// start submits what was waiting for a peer's endpoint.
func (r *rank) start(p *peer) {
	if p.ep == 0 {
		return
	}
	waiting := p.waiting
	p.ready, p.waiting = true, nil

	// All start before any is reported, as a Done may send again.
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

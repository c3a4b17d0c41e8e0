//go:build ucx && linux && cgo

package ucx

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weft-hpc/weft/internal/ucp"
)

// A peer is a rank, perhaps this one, that this rank has dealt with.
type peer struct {
	rank    int
	ep      ucp.Endpoint // zero until its address is known, and once it is buried
	guarded bool         // ep is
	address []byte
	release func()     // ends our hold on it, if its handshake is under way
	waiting []*request // for that address, in order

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
	p := &peer{rank: rank}
	r.peers[rank] = p
	if rank == r.cfg.Rank {
		r.connect(p, r.address)
		return p
	}
	// The launcher may take its time, and no method of a Fabric may block.
	r.lookups.pending++
	r.lookups.running.Go(func() {
		l := lookup{peer: p, release: func() {}}
		l.err = r.lookUp(r.lookups.ctx, &l)
		r.inbox.postLookup(l)
	})
	return p
}

// lookUp fetches a peer's address, holds the peer, and makes a lifeline to it.
func (r *rank) lookUp(ctx context.Context, l *lookup) error {
	text, err := r.cfg.Bootstrap.Get(ctx, l.peer.rank, addressKey)
	if err == nil {
		err = json.Unmarshal(text, &l.address)
	}
	if err != nil {
		return fmt.Errorf("fetching its UCX address: %w", err)
	}
	release, err := r.lifelines.Hold(ctx, l.address.Lifeline)
	if err != nil {
		return err
	}
	l.release = release
	return r.lifelines.Watch(ctx, l.peer.rank, l.address.Lifeline)
}

func (r *rank) endHandshake(p *peer) {
	if p.release != nil {
		p.release()
		p.release = nil
		r.handshakes--
	}
}

func (r *rank) readLookups() {
	found := r.inbox.takeLookups()
	r.readPartings() // UCX should not be sent after a peer that has gone
	for _, l := range found {
		r.lookups.pending--
		if l.err != nil || l.peer.err != nil {
			l.release()
			_ = r.lose(l.peer, l.err)
		} else {
			l.peer.release = l.release
			r.handshakes++
			r.connect(l.peer, l.address)
		}
	}
}

// guard decides, as the peer does too, whether the endpoints between two ranks
// handle errors. Across an adapter they do not, as MPI's do not: UCX would give
// up zero-copy rendezvous, or make a revocable key for each message. Tests
// replace it.
var guard = func(a, b address) bool {
	return a.Lifeline.Host == b.Lifeline.Host || !a.Adapter || !b.Adapter
}

func (r *rank) newEndpoint(p *peer, guarded bool) (ucp.Endpoint, error) {
	watch := r.newRequest(kindWatch, nil, p)
	ep, err := watch.slot.Connect(p.address, guarded)
	if err != nil {
		r.recycle(watch)
	}
	return ep, err
}

// connect makes a peer's endpoint, and starts what was waiting for it.
func (r *rank) connect(p *peer, a address) {
	p.address, p.guarded = a.Worker, p.rank != r.cfg.Rank && guard(r.address, a)
	ep, err := r.newEndpoint(p, p.guarded)
	if err != nil {
		_ = r.lose(p, err)
		return
	}
	waiting := append([]*request{r.newRequest(kindHandshake, nil, p)}, p.waiting...)
	p.ep, p.waiting = ep, nil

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

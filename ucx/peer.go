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
	address []byte
	waiting []*request // for that address, in order

	accessEP ucp.Endpoint // for one-sided requests: ep, unless that has no atomics

	unfinished      list // sends, and the flushes that wait for them
	sends, accesses backlog

	fate
}

// peer returns the record of a rank, and starts to connect if it is new.
func (r *rank) peer(rank int) *peer {
	if p := r.peers[rank]; p != nil {
		return p
	}
	p := &peer{rank: rank}
	r.peers[rank] = p
	if rank == r.cfg.Rank {
		r.connect(p, r.worker.Address())
		return p
	}
	// The launcher may take its time, and no method of a Fabric may block.
	r.lookups.pending++
	r.lookups.running.Go(func() {
		worker, err := r.lookUp(r.lookups.ctx, rank)
		r.inbox.postLookup(lookup{p, worker, err})
	})
	return p
}

// lookUp fetches a peer's address and makes a lifeline to it.
func (r *rank) lookUp(ctx context.Context, rank int) ([]byte, error) {
	var a address
	text, err := r.cfg.Bootstrap.Get(ctx, rank, addressKey)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	if err != nil {
		return nil, fmt.Errorf("fetching its UCX address: %w", err)
	}
	return a.Worker, r.lifelines.Watch(ctx, rank, a.Lifeline)
}

func (r *rank) readLookups() {
	found := r.inbox.takeLookups()
	r.readPartings() // UCX should not be sent after a peer that has gone
	for _, l := range found {
		r.lookups.pending--
		if l.err != nil {
			r.lose(l.peer, l.err)
		} else if l.peer.err == nil {
			r.connect(l.peer, l.worker)
		}
	}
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
func (r *rank) connect(p *peer, worker []byte) {
	p.address = worker
	ep, err := r.newEndpoint(p, p.rank != r.cfg.Rank)
	if err != nil {
		r.lose(p, err)
		return
	}
	waiting := p.waiting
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

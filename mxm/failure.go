//go:build mxm && linux && cgo

package mxm

// MXM may never say that a peer has died, so on one host a lifeline does. The
// peer is then lost, and nothing more is sent to it. Progress takes in what it
// had sent, and buries it: what waits for it is canceled. What MXM neither
// cancels nor finishes within a grace period fails all the same, and its
// request stays with MXM as an orphan.

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
)

const (
	// grace is for data that was under way, which must not land in a buffer
	// after the caller has it back.
	grace = 200 * time.Millisecond

	// A lost peer's last messages are in once this many polls in a row have
	// found nothing. Others may keep MXM busy, so there is also a limit.
	quietPolls = 16
	drainLimit = 1 << 16
)

// A fate is what is known of how a peer went.
type fate struct {
	err    error // a *fabric.PeerError once it is lost
	buried bool

	// What its lifeline said, which only a peer on this host has.
	orderly   bool // it closed, and has not failed
	finished  bool // and had passed the last barrier
	abandoned bool // MXM still had buffers that it had offered to this rank
}

type losses struct {
	gone     []*peer   // in the order in which they were lost
	buried   int       // how many of those
	nextLook time.Time // the earliest deadline of a request, or zero

	hasNews atomic.Bool
	newsMu  sync.Mutex // guards news, and changes to hasNews
	news    []parting
}

type parting struct {
	rank int
	how  liveness.Reason
}

// parted takes a lifeline's report, on its goroutine.
func (r *rank) parted(id int, how liveness.Reason) {
	r.newsMu.Lock()
	r.news = append(r.news, parting{id, how})
	r.hasNews.Store(true)
	r.newsMu.Unlock()
	r.alarm.ring()
}

func (r *rank) readNews() {
	if !r.hasNews.Load() {
		return
	}
	r.newsMu.Lock()
	defer r.newsMu.Unlock()
	for _, n := range r.news {
		p := &r.peers[n.rank]
		p.orderly, p.finished, p.abandoned = !n.how.Failed(), n.how == liveness.Finished, n.how == liveness.Abandoned
		_ = r.lose(p, r.monitor.Cause(n.rank)) // no Op is at hand to be given it
	}
	r.news = nil
	r.hasNews.Store(false)
}

// lose notes that a peer has gone, and returns the error for what needed it.
func (r *rank) lose(p *peer, cause error) error {
	if p.err == nil {
		p.err = &fabric.PeerError{Rank: p.rank, Err: cause}
		r.gone = append(r.gone, p)
	}
	return p.err
}

func (l *losses) troubled() bool {
	return l.hasNews.Load() || l.buried < len(l.gone) || !l.nextLook.IsZero()
}

// bury deals with lost peers, and reports whether there was anything to do.
func (r *rank) bury() (worked bool) {
	r.readNews()
	fresh := r.gone[r.buried:]
	if len(fresh) == 0 && time.Now().Before(r.nextLook) {
		return false
	}
	r.buried = len(r.gone)
	r.drain()
	for _, p := range fresh {
		if p.buried = true; !p.orderly && !r.closing {
			r.cfg.Failed(p.err.(*fabric.PeerError)) //nolint:errorlint // lose made it
		}
	}
	r.nextLook = time.Time{}
	for _, q := range r.requests[1:] {
		if p := r.buriedPeer(q); p != nil {
			r.end(q, p)
		}
	}
	return true
}

func (r *rank) drain() {
	for polls, quiet := 0, 0; polls < drainLimit && quiet < quietPolls; polls++ {
		if quiet++; r.poll() {
			quiet = 0
		}
	}
}

// buriedPeer returns the peer that a request waits for in vain, if any.
func (r *rank) buriedPeer(q *request) *peer {
	if q.kind == kindSpare || q.kind == kindOrphan {
		return nil
	}
	if p := r.peerOf(q); p != nil && p.buried {
		return p
	}
	return nil
}

// end takes the next step in ending a request whose peer has been buried.
func (r *rank) end(q *request, p *peer) {
	switch {
	case q.slot.Done(): // the next poll reports it
	case q.kind == kindRecv && q.slot.CancelRecv():
		r.finish(q, p.err)
	case !q.slot.Lent() && q.kind != kindRecv, !q.deadline.IsZero() && time.Now().After(q.deadline):
		if q.kind == kindLazyPut {
			r.lazyPuts--
		}
		op, g := q.op, q.group
		q.kind, q.op, q.group = kindOrphan, nil, nil
		r.report(op, p, g, p.err)
	default:
		if q.kind == kindSend && q.deadline.IsZero() {
			q.slot.CancelSend()
		}
		r.doom(q)
	}
}

// doom starts a request's grace period, and has Progress look at it after that.
func (r *rank) doom(q *request) {
	if q.deadline.IsZero() {
		q.deadline = time.Now().Add(grace)
	}
	if r.nextLook.IsZero() || q.deadline.Before(r.nextLook) {
		r.nextLook = q.deadline
	}
}

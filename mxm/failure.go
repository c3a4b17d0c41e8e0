//go:build mxm && linux && cgo

package mxm

// MXM may never say that a peer has died, so the liveness Monitor does. To purge
// the peer, Progress takes in what it had sent, and cancels the requests that wait for it. A
// request that MXM neither cancels nor finishes within a grace period fails all the same, and
// stays with MXM as an orphan. Package scaffold has the states of a peer.

import (
	"context"
	"time"
)

const (
	// grace is for data that was under way, which must not land in a buffer
	// after the caller has it back.
	grace = 200 * time.Millisecond

	// A failed peer's last messages are in once this many polls in a row have
	// found nothing. Other peers may keep MXM busy, so there is also a limit.
	quietPolls = 16
	drainLimit = 1 << 16
)

// watchedPeer returns the record of a rank that an operation needs. Open has the Monitor watch the
// ranks of this host, and any other is watched from its first use.
func (r *rank) watchedPeer(rank int) *peer {
	p := &r.peers[rank]
	if !p.watched {
		r.startWatching(p)
	}
	return p
}

// MayHaveSentTo implements link.PeerTracker.
func (r *rank) MayHaveSentTo(peer int) bool { return r.peers[peer].watched }

func (r *rank) startWatching(p *peer) {
	p.watched = true
	r.lookups.Go(func(ctx context.Context) {
		a, err := r.fetchLivenessAddress(ctx, p.Rank)
		if err == nil {
			err = r.Monitor.Watch(ctx, p.Rank, a)
		}
		hasGone := r.Monitor.Cause(p.Rank) != nil || r.Monitor.AnyFinished()
		if err != nil && ctx.Err() == nil && !hasGone { // MXM needs no IP route
			r.Config.Logger.Warn("a peer's death may go unnoticed", "peer", p.Rank, "error", err)
		}
	})
}

// purgeIsDue reports whether there is a peer to purge, or a grace period has ended.
func (r *rank) purgeIsDue() bool {
	return len(r.ToPurge) > 0 || !r.nextDeadline.IsZero() && !time.Now().Before(r.nextDeadline)
}

func (r *rank) purge() {
	failed := r.ToPurge
	r.ToPurge = nil
	r.drain()
	for _, p := range failed {
		r.MarkPurged(p)
	}
	r.nextDeadline = time.Time{}
	for _, q := range r.requests.All {
		if p := r.purgedPeer(q); p != nil {
			r.purgeRequest(q, p)
		}
	}
}

func (r *rank) drain() {
	for polls, quiet := 0, 0; polls < drainLimit && quiet < quietPolls; polls++ {
		quiet++
		if r.poll() {
			quiet = 0
		}
	}
}

// purgedPeer returns the peer that a request waits for in vain, if any.
func (r *rank) purgedPeer(q *request) *peer {
	if q.kind == kindSpare || q.kind == kindOrphan {
		return nil
	}
	if p := r.peerOf(q); p != nil && p.Purged {
		return p
	}
	return nil
}

// purgeRequest takes the next step in ending a request whose peer has been purged.
func (r *rank) purgeRequest(q *request, p *peer) {
	switch {
	case q.slot.Done(): // the next poll reports it
	case q.kind == kindRecv && q.slot.CancelRecv():
		r.finish(q, p.Err)
	case !q.slot.Pinned() && q.kind != kindRecv, !q.deadline.IsZero() && time.Now().After(q.deadline):
		if q.kind == kindLazyPut {
			r.lazyPuts--
		}
		q.kind = kindOrphan
		r.Complete(q.Detach(p.Err))
		r.startFlushes(p)
	default:
		if q.kind == kindSend && q.deadline.IsZero() {
			q.slot.CancelSend()
		}
		r.startGrace(q)
	}
}

// startGrace starts a request's grace period, unless it has one, and has Progress look at the
// request when that ends.
func (r *rank) startGrace(q *request) {
	if q.deadline.IsZero() {
		q.deadline = time.Now().Add(grace)
	}
	if r.nextDeadline.IsZero() || q.deadline.Before(r.nextDeadline) {
		r.nextDeadline = q.deadline
	}
}

package fabrictest

// The cases that end a job.

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/fabric"
)

// Some ranks close while others still poll, and nobody sees a failure. Pending
// Ops and unreceived messages are abandoned.
func testClose(r *rank) {
	early := r.id <= r.peer
	offer := msg(r.peer, 0, large).with(fabric.Sync)
	if early {
		r.send(offer)
		r.send(offer)
		r.expect(msg(r.peer, 1, 8))
	}
	r.expectBy(selectors(msg(r.peer, 2, 0).Envelope)[2], msg(r.peer, 2, 8))
	r.meet()
	if r.id >= r.peer {
		r.claim(anything, offer)
	}
	r.gather()
	r.gatherIdle() // a rank still polling there would see its offers fail at a peer's Close

	if !early {
		r.linger(20 * time.Millisecond)
	}
	if err := r.close(r.ctx); err != nil {
		r.errorf("Close: %w", err)
	}
}

// lost requires that the requests complete with the victim's failure.
func (r *rank) lost(qs ...*request) {
	r.await(qs...)
	for _, q := range qs {
		if !r.blamesVictim(q) {
			r.errorf("%v succeeded, though rank %d has failed", q, r.victim)
		}
	}
}

// survive waits for the report of the victim's failure, checks that the other
// ranks can still talk, and closes, which must not wait for the victim.
func (r *rank) survive() {
	r.wait("a call of Failed", func() bool { return r.failures > 0 })
	survivors := r.size - 1 // the victim is the last rank
	r.signal((r.id+1)%survivors, (r.id+survivors-1)%survivors, 0)
	r.settle()
	r.linger(2 * time.Millisecond)
	r.gather()
	_ = r.close(r.ctx) // it may report the failure, or not
}

// die leaves the job, and stays for the barrier in survive.
func (r *rank) die() {
	r.leave()
	r.gatherIdle()
}

func testPeerFailure(r *rank) {
	r.victim = r.size - 1
	eager := r.info.EagerLimit >= 0
	whole := func(peer, tag int) message { return msg(peer, tag, min(r.info.EagerLimit, 16)) }
	offered := func(peer, tag int) message { return msg(peer, tag, large).with(fabric.Sync) }
	if r.id == r.victim {
		for peer := range r.victim {
			if eager {
				r.send(whole(peer, 0))
				r.send(whole(peer, 1))
				r.await(r.flush(peer))
			}
			r.send(offered(peer, 2))
			r.send(offered(peer, 3))
			r.signal(peer, peer, 0)
		}
		r.gather()
		r.die()
		return
	}

	v := r.victim
	r.signal(v, v, 0)
	var claimed fabric.Message
	if eager {
		claimed = r.claim(whole(v, 1).Envelope, whole(v, 1))
	}
	claimedOffer := r.claim(offered(v, 3).Envelope, offered(v, 3))
	own := msg(r.id, 9, 8)
	wildcard := r.expectBy(selectors(own.Envelope)[2], own)
	doomed := func() []*request {
		other := msg(v, 4, 8).on(0, 1)
		return []*request{
			r.expect(msg(v, 4, 8)),
			r.expectBy(selectors(other.Envelope)[1], other),
			r.send(msg(v, 5, 8).with(fabric.Sync)),
			r.send(offered(v, 6)),
			r.flush(v),
		}
	}
	pending := append(doomed(), r.flush(fabric.AllPeers))
	r.gather()

	r.lost(pending...)
	r.wait("a call of Failed", func() bool { return r.failures > 0 })
	r.lost(doomed()...)
	r.lost(r.send(msg(v, 7, 0)))

	if eager {
		r.probe(anything, whole(v, 0))
		for _, q := range []*request{r.expect(whole(v, 0)), r.expectClaimed(16, claimed, whole(v, 1))} {
			if r.await(q); q.op.Err != nil {
				r.errorf("%v, which had arrived whole: %w", q, q.op.Err)
			}
		}
	}
	// These may have arrived whole too: they are intact, or they fail.
	r.await(r.expect(offered(v, 2)), r.expectClaimed(large, claimedOffer, offered(v, 3)))

	r.stillPending("when one of its possible senders failed", wildcard)
	r.await(r.send(own), wildcard)
	r.survive()
}

// A rank leaves with matched transfers under way in both directions. Each of
// them completes, with its data or with the failure.
func testFailureInFlight(r *rank) {
	r.victim = r.size - 1
	exchange := func(peer int) (first *request) {
		for i, size := range append(r.mixedSizes(), largest) {
			m := msg(peer, i, size)
			if q := r.expect(m); i == 0 {
				first = q
			}
			r.send(m)
		}
		return first
	}
	if r.id != r.victim {
		r.signal(r.victim, r.victim, 0)
		r.gather()
		exchange(r.victim)
		r.survive()
		return
	}
	for peer := range r.victim {
		r.signal(peer, peer, 0)
	}
	r.gather()
	var firsts []*request
	for peer := range r.victim {
		firsts = append(firsts, exchange(peer))
	}
	r.await(firsts...)
	r.die()
}

// A rank leaves before anyone has connected to it.
func testUnreachable(r *rank) {
	r.victim = r.size - 1
	r.gatherIdle()
	if r.id == r.victim {
		r.leave()
		r.gatherIdle()
		r.gatherIdle()
		return
	}
	r.gatherIdle()
	r.lost(r.send(msg(r.victim, 0, 8).with(fabric.Sync)))
	r.survive()
}

// Close does not wait past its deadline for ranks that never call it.
func testCloseDeadline(r *rank) {
	r.barrier()
	r.gather()
	if r.id == 0 {
		ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
		defer cancel()
		_ = r.close(ctx) // it need not have waited, so nil is right too
	}
	r.gatherIdle()
	r.leave()
}

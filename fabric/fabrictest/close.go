package fabrictest

// The cases that end a job.

import (
	"cmp"
	"context"
	"time"

	"github.com/weft-hpc/weft/fabric"
)

// Some ranks close while others still poll, and nobody sees a failure. Pending
// Ops and unreceived messages are abandoned.
func testClose(r *rank) {
	early := r.id <= r.peer
	largeSync := msg(r.peer, 0, large).with(fabric.Sync)
	if early {
		r.send(largeSync)
		r.send(largeSync)
		r.expect(msg(r.peer, 1, 8))
	}
	r.expectBy(selectors(msg(r.peer, 2, 0).Envelope)[anySource], msg(r.peer, 2, 8))
	r.pairBarrier()
	if r.id >= r.peer {
		r.claim(anything, largeSync)
	}
	r.oobBarrier()
	r.oobBarrierIdle() // a rank still polling there would see its Sync sends fail at a peer's Close

	if !early {
		r.pollFor(20 * time.Millisecond)
	}
	if err := r.close(r.ctx); err != nil {
		r.errorf("Close: %w", err)
	}
}

// awaitVictimErrors requires that the requests complete with the victim's failure.
func (r *rank) awaitVictimErrors(qs ...*request) {
	r.await(qs...)
	for _, q := range qs {
		if !r.blamesVictim(q) {
			r.errorf("%v succeeded, though rank %d has failed", q, r.victim)
		}
	}
}

func (r *rank) awaitFailed() { r.wait("a call of Failed", func() bool { return r.victimFailed }) }

// connectToVictim returns once every rank has exchanged a message with the victim.
func (r *rank) connectToVictim(tag int) {
	if r.id == r.victim {
		for peer := range r.victim {
			r.sendrecvEmpty(peer, peer, tag)
		}
	} else {
		r.sendrecvEmpty(r.victim, r.victim, tag)
	}
	r.oobBarrier()
}

// survive waits for the report of the victim's failure, checks that the other
// ranks can still talk, and closes, which must not wait for the victim.
func (r *rank) survive() {
	r.awaitFailed()
	survivors := r.size - 1 // the victim is the last rank
	r.sendrecvEmpty((r.id+1)%survivors, (r.id+survivors-1)%survivors, 0)
	r.awaitAll()
	r.pollFor(2 * time.Millisecond)
	r.oobBarrier()
	_ = r.close(r.ctx) // it may report the failure, or not
}

// die leaves the job, and stays for the barrier in survive.
func (r *rank) die() {
	r.leave()
	r.oobBarrierIdle()
}

// What needs a failed rank fails, what it had delivered can still be received, and the
// other ranks go on.
func testPeerFailure(r *rank) {
	r.victim = r.size - 1
	eager := r.info.EagerLimit >= 0
	whole := func(peer, tag int) message { return msg(peer, tag, min(r.info.EagerLimit, 16)) }
	largeSync := func(peer, tag int) message { return msg(peer, tag, large).with(fabric.Sync) }
	if r.id == r.victim {
		for peer := range r.victim {
			if eager {
				r.send(whole(peer, 0))
				r.send(whole(peer, 1))
				r.await(r.flush(peer))
			}
			r.send(largeSync(peer, 2))
			r.send(largeSync(peer, 3))
			r.sendrecvEmpty(peer, peer, 0)
		}
		r.oobBarrier()
		r.die()
		return
	}

	v := r.victim
	r.sendrecvEmpty(v, v, 0)
	var claimed fabric.Message
	if eager {
		claimed = r.claim(whole(v, 1).Envelope, whole(v, 1))
	}
	claimedSync := r.claim(largeSync(v, 3).Envelope, largeSync(v, 3))
	own := msg(r.id, 9, 8)
	wildcard := r.expectBy(selectors(own.Envelope)[anySource], own)
	needVictim := func() []*request {
		other := msg(v, 4, 8).on(0, 1)
		return []*request{
			r.expect(msg(v, 4, 8)),
			r.expectBy(selectors(other.Envelope)[anyTag], other),
			r.send(msg(v, 5, 8).with(fabric.Sync)),
			r.send(largeSync(v, 6)),
			r.flush(v),
		}
	}
	pending := append(needVictim(), r.flush(fabric.AllPeers))
	r.oobBarrier()

	r.awaitVictimErrors(pending...)
	r.awaitFailed()
	r.awaitVictimErrors(needVictim()...)
	r.awaitVictimErrors(r.send(msg(v, 7, 0)))

	if eager {
		r.probe(anything, whole(v, 0))
		for _, q := range []*request{r.expect(whole(v, 0)), r.expectClaimed(16, claimed, whole(v, 1))} {
			r.await(q)
			if q.op.Err != nil {
				r.errorf("%v, which had arrived whole: %w", q, q.op.Err)
			}
		}
	}
	// These may have arrived whole too: they are intact, or they fail.
	r.await(r.expect(largeSync(v, 2)), r.expectClaimed(large, claimedSync, largeSync(v, 3)))

	r.checkPending("when one of its possible senders failed", wildcard)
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
			first = cmp.Or(first, r.expect(m))
			r.send(m)
		}
		return first
	}
	r.connectToVictim(0)
	if r.id != r.victim {
		exchange(r.victim)
		r.survive()
		return
	}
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
	r.oobBarrierIdle()
	if r.id == r.victim {
		r.leave()
		r.oobBarrierIdle() // the others now send
		r.oobBarrierIdle() // the barrier in survive
		return
	}
	r.oobBarrierIdle()
	r.awaitVictimErrors(r.send(msg(r.victim, 0, 8).with(fabric.Sync)))
	r.survive()
}

// Close does not wait past its deadline for ranks that never call it.
func testCloseDeadline(r *rank) {
	r.barrier()
	r.oobBarrier()
	r.oobBarrierIdle() // a rank still polling there would see rank 0 fail
	if r.id == 0 {
		ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
		defer cancel()
		_ = r.close(ctx) // it need not have waited, so nil is right too
	}
	r.oobBarrierIdle()
	r.leave()
}

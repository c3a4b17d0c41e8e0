package fabrictest

// The cases that look at a message before they receive it.

import (
	"slices"

	"github.com/weft-hpc/weft/fabric"
)

// sendMixed exchanges messages of mixed sizes and modes under one tag, and
// returns them once they have arrived.
func (r *rank) sendMixed(tag int) []message {
	sizes := r.mixedSizes()
	ms := messages(2*len(sizes), func(i int) message {
		return msg(r.peer, tag, sizes[i/2]).numbered(i).with([]fabric.Flags{0, fabric.Sync}[i%2])
	})
	r.sendAll(ms)
	r.pairBarrier()
	return ms
}

func testProbe(r *rank) {
	r.checkAbsent(anything)
	r.pairBarrier()
	for _, m := range r.sendMixed(4) {
		for _, want := range selectors(m.Envelope) {
			r.probe(want, m)
		}
		r.checkAbsent(msg(r.peer, 5, 0).Envelope)
		r.checkAbsent(m.on(0, 1).Envelope)
		if r.peer != r.id {
			r.checkAbsent(msg(r.id, 4, 0).Envelope)
		}
		// Probe does not find a message that has matched, even if its data has not arrived.
		r.expect(m)
	}
	r.checkAbsent(anything)

	// Nor does it find one that a posted receive took on arrival.
	m := msg(r.peer, 6, large)
	r.expect(m)
	r.pairBarrier()
	r.send(m)
	r.pairBarrier()
	r.checkAbsent(anything)
}

func testClaim(r *rank) {
	if _, ok := r.f.Claim(anything); ok {
		r.errorf("Claim found a message before any was sent")
	}
	r.pairBarrier()
	ms := r.sendMixed(4)
	var claims []fabric.Message
	for i, m := range ms {
		claims = append(claims, r.claim(selectors(m.Envelope)[i%4], m))
	}
	r.checkAbsent(anything)

	// A receive passes over what is claimed.
	later := msg(r.peer, 4, 17)
	q := r.expectBy(anything, later)
	r.pairBarrier()
	r.await(q, r.send(later))

	for i, m := range slices.Backward(ms) {
		room := []int{m.size, m.size + 100, m.size / 2}[i%3]
		r.expectClaimed(room, claims[i], m)
	}
}

// Discarding a message completes its send.
func testDiscard(r *rank) {
	for _, m := range r.sendMixed(4) {
		r.expectClaimed(0, r.claim(anything, m), m)
	}
	r.awaitAll()
}

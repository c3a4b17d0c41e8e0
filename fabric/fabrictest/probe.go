package fabrictest

// The cases that look at a message before they receive it.

import (
	"slices"

	"github.com/weft-hpc/weft/fabric"
)

// sendMixed exchanges messages of mixed sizes and modes under one tag, and
// returns them once they have arrived.
func (r *rank) sendMixed(tag int) []message {
	var ms []message
	for i, size := range r.mixedSizes() {
		for _, flags := range []fabric.Flags{0, fabric.Sync} {
			ms = append(ms, msg(r.peer, tag, size).numbered(2*i+int(flags)).with(flags))
			r.send(ms[len(ms)-1])
		}
	}
	r.meet()
	return ms
}

func testProbe(r *rank) {
	r.absent(anything)
	r.meet()
	for _, m := range r.sendMixed(4) {
		for _, want := range selectors(m.Envelope) {
			r.probe(want, m)
		}
		r.absent(msg(r.peer, 5, 0).Envelope)
		r.absent(m.on(0, 1).Envelope)
		if r.peer != r.id {
			r.absent(msg(r.id, 4, 0).Envelope)
		}
		// A message is out of sight once matched, even if its data is not in.
		r.expect(m)
	}
	r.absent(anything)

	// So is one that a posted receive took on arrival.
	m := msg(r.peer, 6, large)
	r.expect(m)
	r.meet()
	r.send(m)
	r.meet()
	r.absent(anything)
}

func testClaim(r *rank) {
	if _, ok := r.f.Claim(anything); ok {
		r.errorf("Claim found a message before any was sent")
	}
	r.meet()
	ms := r.sendMixed(4)
	var claims []fabric.Message
	for i, m := range ms {
		claims = append(claims, r.claim(selectors(m.Envelope)[i%4], m))
	}
	r.absent(anything)

	// A receive passes over what is claimed.
	later := msg(r.peer, 4, 17)
	q := r.expectBy(anything, later)
	r.meet()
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
	r.settle()
}

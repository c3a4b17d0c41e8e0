package fabrictest

// The cases for Cancel.

import "github.com/weft-hpc/weft/fabric"

// mustCancel cancels a receive that cannot have matched.
func (r *rank) mustCancel(q *request) {
	if !r.cancel(q) {
		r.errorf("%v had not matched, and could not be canceled", q)
	}
}

// checkUnwritten fails the case if a canceled receive has changed its buffer.
func (r *rank) checkUnwritten(q *request) {
	if !allAre(q.into.bytes, 0) || !q.into.guarded() {
		r.errorf("%v was canceled, and wrote to its buffer", q)
	}
}

// Receives are canceled at the head, middle and tail of the queue. They take
// nothing, the others keep their order, and their Ops can be used again.
func testCancelRecv(r *rank) {
	m := msg(r.peer, 2, 32)
	for _, want := range selectors(m.Envelope) {
		var canceled []*request
		for i := range 2 {
			canceled = append(canceled, r.expectBy(want, m))
			r.expectBy(want, m.numbered(i))
		}
		canceled = append(canceled, r.expectBy(want, m))
		for _, i := range []int{1, 0, 2} {
			r.mustCancel(canceled[i])
		}
		r.pairBarrier()
		r.sendAll(messages(3, m.numbered))
		r.pairBarrier()
		for _, q := range canceled {
			r.checkUnwritten(q)
		}
		r.start(r.prepareRecv(canceled[0], m.size, want, m.numbered(2)), r.f.Recv)
		r.awaitAll()
		r.pairBarrier()
	}
}

// Cancel meets a receive at every stage, and the message arrives exactly once.
func testCancelRace(r *rank) {
	for i, size := range append(r.mixedSizes(), large) {
		for polls := range 4 {
			m := msg(r.peer, i, size).numbered(polls)
			q := r.expect(m)
			r.pairBarrier()
			r.send(m)
			for range polls * polls {
				r.progress()
			}
			if r.cancel(q) {
				r.await(r.expect(m))
				r.checkUnwritten(q)
			}
			r.awaitAll()
		}
	}
}

// A send is canceled or delivered, never both. There are enough of them that
// some are likely to be waiting for room.
func testCancelSend(r *rank) {
	const n = 300
	sizes := []int{8, 4000, 16 << 10, 0, 70 << 10}
	nth := func(i int) message { return msg(r.peer, i, sizes[i%len(sizes)]).with(fabric.Flags(i % 4)) }
	sends := r.sendAll(messages(n, nth))
	r.flush(r.peer) // a canceled send must not hold it up
	r.cancel(r.flush(r.peer))

	// The partner hears of each cancellation under a tag of its own.
	marker := func(i int) message { return msg(r.peer, n+i, 0) }
	for i, s := range sends {
		if i%3 != 0 && r.cancel(s) {
			clear(s.op.Buf)
			r.send(marker(i))
		}
	}
	r.pairBarrier()
	for i := range n {
		if _, canceled := r.f.Probe(marker(i).Envelope); canceled {
			r.checkAbsent(nth(i).Envelope)
			r.expect(marker(i))
		} else {
			r.probe(nth(i).Envelope, nth(i))
			r.expect(nth(i))
		}
	}
}

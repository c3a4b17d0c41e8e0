package fabrictest

// The cases for the way in which a fabric is driven.

import (
	"runtime"
	"time"
	"weak"

	"github.com/weft-hpc/weft/fabric"
)

// pingPong has one message under way at a time, so nothing else can wake a rank
// or make up for its missed poll.
func (r *rank) pingPong(rounds int, before func(round int), await func(*request)) {
	sizes := []int{8, 0, 5000, 8, 100 << 10}
	for i := range rounds {
		m := msg(r.peer, i, sizes[i%len(sizes)]).with(fabric.Flags(i % 4))
		q := r.expect(m)
		if r.id > r.peer {
			await(q)
		}
		before(i)
		await(r.send(m))
		await(q)
	}
}

// A message wakes its receiver, whether it comes during the call of Arm or long after.
func testWake(r *rank) {
	r.pingPong(200, func(round int) {
		if round%21 == 0 {
			time.Sleep(time.Millisecond)
		}
	}, func(q *request) { r.await(q) })

	// An unexpected message, too, ends a sleep.
	r.eachWay(func(sender, receiver bool) {
		m := msg(r.peer, 0, 8)
		if sender {
			time.Sleep(2 * time.Millisecond)
			r.send(m)
		}
		if receiver {
			r.awaitArrival(m)
			r.expect(m)
			r.send(msg(r.peer, 1, 0))
		}
		if sender {
			r.expect(msg(r.peer, 1, 0))
		}
	})
}

// A sender that has run out of room sleeps until the receiver makes some.
func testWakeSender(r *rank) {
	for _, size := range []int{1000, 30 << 10} {
		r.eachWay(func(sender, receiver bool) {
			ms := messages(min(2000, 6<<20/size), msg(r.peer, 0, size).numbered)
			if sender {
				r.sendAll(ms)
			}
			if receiver {
				time.Sleep(10 * time.Millisecond)
				for _, m := range ms {
					r.await(r.expect(m))
				}
			}
		})
	}
}

// Calls of Progress alone complete operations, also if the caller has called Arm and
// then not slept.
func testPoll(r *rank) {
	r.pingPong(20, func(round int) {
		if round%2 == 0 {
			r.f.Arm()
		}
	}, func(q *request) { r.poll(q.String(), func() bool { return q.done }) })
}

// One Op carries a stream of sends and one a stream of receives, each started
// from the completion of the last. Done calls the other methods too.
func testReentry(r *rank) {
	const n = 100
	sizes := r.mixedSizes()
	nth := func(i int) message {
		return msg(r.peer, i, sizes[i%len(sizes)]%(128<<10)).with(fabric.Flags(i % 4))
	}
	var out, in request
	var sent, received int
	out.next = func() {
		sent++
		if sent <= n {
			r.start(r.prepareSend(&out, nth(sent)), r.f.Send)
			r.flush(r.peer)
		}
	}
	in.next = func() {
		received++
		if received > n {
			return
		}
		r.f.Stats()
		r.mustCancel(r.expect(msg(r.peer, n+1, 8)))
		m := nth(received)
		r.prepareRecv(&in, m.size, anything, m)
		if received%2 == 0 {
			if c, ok := r.f.Claim(anything); ok {
				r.start(&in, func(op *fabric.Op) bool { return r.f.RecvClaimed(c, op) })
				return
			}
		}
		r.start(&in, r.f.Recv)
	}
	in.next()
	out.next()
	r.awaitAll()
}

// The fabric keeps alive the Ops and buffers that its caller has dropped.
func testCollection(r *rank) {
	var held []weak.Pointer[request]
	drop := func(q *request) {
		if q.pending {
			i := len(held)
			held = append(held, weak.Make(q))
			q.next = func() { held[i] = weak.Pointer[request]{} }
		}
	}
	collect := func() {
		runtime.GC()
		for _, w := range held {
			if w != (weak.Pointer[request]{}) && w.Value() == nil {
				r.errorf("a pending Op was garbage collected")
			}
		}
		r.exitIfFailed("a collection")
	}
	sizes := append(r.mixedSizes(), large)
	for i, size := range sizes {
		drop(r.expect(msg(r.peer, 0, size).numbered(i)))
		drop(r.send(msg(r.peer, 1, size).numbered(i)))
	}
	collect()
	r.pairBarrier()
	for i, size := range sizes {
		drop(r.send(msg(r.peer, 0, size).numbered(i)))
		drop(r.expect(msg(r.peer, 1, size).numbered(i)))
	}
	r.progress()
	collect()
}

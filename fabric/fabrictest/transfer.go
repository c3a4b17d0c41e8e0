package fabrictest

// The cases that move data.

import (
	"slices"

	"github.com/weft-hpc/weft/fabric"
)

// neighbours returns distances around the ring: every one in a small job, and
// the powers of two in any.
func (r *rank) neighbours() []int {
	ds := []int{0}
	for d := 1; d < r.size; {
		ds = append(ds, d)
		if d < 8 {
			d++
		} else {
			d *= 2
		}
	}
	return ds
}

// Partners make first contact at the same moment, and the sends that wait for
// the connection keep their order. Each rank also connects to one
// that sends it nothing.
func testConnect(r *rank) {
	r.oobBarrierIdle()
	sizes := r.mixedSizes()
	ms := messages(len(sizes), func(i int) message { return msg(r.peer, 0, sizes[i]).numbered(i) })
	r.sendAll(ms)
	r.send(msg(r.ahead(1), 1, 8))
	r.expectAll(ms)
	r.expect(msg(r.ahead(-1), 1, 8))
}

func testInfo(r *rank) {
	if r.info.Name == "" || r.info.Contexts < 1 || r.info.Contexts > fabric.MaxContexts {
		r.errorf("Info is %+v, which needs a name and 1 to %d contexts", r.info, fabric.MaxContexts)
	}
	if now := r.f.Info(); now != r.info {
		r.errorf("Info changed from %+v to %+v", r.info, now)
	}
	stats := r.f.Stats()
	if stats.Endpoints < 0 || stats.Endpoints > r.size {
		r.errorf("Stats counts %d endpoints in a job of %d", stats.Endpoints, r.size)
	}
	for _, t := range stats.Sent {
		if t.Messages < 1 || t.Bytes < 0 {
			r.errorf("Stats has an entry that carried no message: %+v", t)
		}
	}
}

// A send up to the eager limit completes with no receive. The receiver holds
// one message at a time, so it has room.
func testEager(r *rank) {
	limit := min(r.info.EagerLimit, largest)
	if limit < 0 {
		return
	}
	for _, size := range []int{limit, 0, limit / 2} {
		m := msg(r.peer, 0, size)
		r.await(r.send(m))
		r.pairBarrier()
		r.await(r.expect(m))
		r.pairBarrier()
	}
}

func testSizes(r *rank) {
	edges := []int{r.info.EagerLimit}
	for n := 1; n < largest; n *= 2 {
		edges = append(edges, n)
	}
	var sizes []int
	for _, n := range edges {
		if n > 0 && n < largest {
			sizes = append(sizes, n-1, n, n+1)
		}
	}
	slices.Sort(sizes)
	for i, size := range slices.Compact(sizes) {
		m := msg(r.peer, i, size)
		receive := func() { r.expectInto(size+i%2*100, m.Envelope, m) }
		if size <= large {
			r.bothOrders([]message{m}, receive)
			continue
		}
		receive()
		r.send(m)
		r.awaitAll()
	}
}

func testSelf(r *rank) {
	for i, size := range append(r.mixedSizes(), large) {
		for _, flags := range []fabric.Flags{0, fabric.Sync, fabric.More} {
			m := msg(r.id, i, size).with(flags)
			r.await(r.expect(m), r.send(m))

			s := r.send(m)
			r.awaitArrival(m)
			if flags == fabric.Sync {
				r.checkPending("before a receive matched it", s)
			}
			r.await(r.expectBy(anything, m), s)
		}
	}
}

// Thousands of operations are pending at once, and match in an order far from
// the one in which they started.
func testOutstanding(r *rank) {
	ms := messages(2000, func(i int) message { return msg(r.peer, i, i%200).with(fabric.Flags(i % 4)) })
	r.exchangeBackward(ms, exact)
}

func testAllToAll(r *rank) {
	for i, size := range []int{16, 100 << 10, 3000} {
		for _, d := range r.neighbours() {
			r.send(msg(r.ahead(d), 0, size).numbered(i))
			r.expect(msg(r.ahead(-d), 0, size).numbered(i))
		}
	}
}

// A synchronous send outlasts its arrival, a probe and a round trip.
func testSync(r *rank) {
	for i, size := range r.mixedSizes() {
		m := msg(r.peer, i, size).with(fabric.Sync)
		s := r.send(m)
		r.awaitArrival(m)
		r.pairBarrier()
		r.checkPending("before a receive matched it", s)
		r.pairBarrier()
		r.await(r.expect(m), s)
	}
}

// A burst goes out though no ordinary send follows it.
func testMore(r *rank) {
	burst := messages(100, func(i int) message { return msg(r.peer, 0, i*i%300).numbered(i).with(fabric.More) })
	r.eachWay(func(sender, receiver bool) {
		if sender {
			r.sendAll(burst)
		}
		if receiver {
			r.expectAll(burst)
			r.awaitAll()
			r.send(msg(r.peer, 1, 0))
		}
		if sender {
			r.expect(msg(r.peer, 1, 0))
		}
	})
}

// A truncated message is consumed, its sender succeeds, and the next is intact.
func testTruncation(r *rank) {
	for i, size := range append(r.mixedSizes(), large) {
		if size == 0 {
			continue
		}
		for j, room := range []int{0, size / 2, size - 1} {
			m := msg(r.peer, i, size).with(fabric.Flags(i+j) & fabric.Sync)
			next := msg(r.peer, i, 24)
			r.bothOrders([]message{m, next}, func() {
				r.expectInto(room, m.Envelope, m)
				r.expect(next)
			})
		}
	}
}

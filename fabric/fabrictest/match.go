package fabrictest

// The cases that decide which receive gets which message.

import (
	"slices"

	"github.com/weft-hpc/weft/fabric"
)

// The kinds of selector, as indexes of what selectors returns.
const (
	exact = iota
	anyTag
	anySource
	anyBoth
)

// selectors returns the four ways to select e.
func selectors(e fabric.Envelope) [4]fabric.Envelope {
	s := [4]fabric.Envelope{e, e, e, e}
	s[anyTag].Tag = fabric.AnyTag
	s[anySource].Peer = fabric.AnySource
	s[anyBoth].Peer, s[anyBoth].Tag = fabric.AnySource, fabric.AnyTag
	return s
}

// exchangeBackward is bothOrders with the receives in reverse, and selectors of one kind.
func (r *rank) exchangeBackward(ms []message, kind int) {
	r.bothOrders(ms, func() {
		for _, m := range slices.Backward(ms) {
			r.expectBy(selectors(m.Envelope)[kind], m)
		}
	})
}

// Every bit of a tag and of a context counts. The receives come in reverse, so
// that any two envelopes which the fabric confuses swap their messages.
func testEnvelopes(r *rank) {
	last := r.info.Contexts - 1
	ms := []message{msg(r.peer, 0, 8), msg(r.peer, fabric.MaxTag, 8), msg(r.peer, fabric.MaxTag, 8).on(last, controlChannel)}
	for bit := 1; bit < fabric.MaxTag; bit *= 2 {
		ms = append(ms, msg(r.peer, bit, 8), msg(r.peer, fabric.MaxTag-bit, 8))
		if bit <= last {
			ms = append(ms, msg(r.peer, 0, 8).on(bit, 0))
		}
	}
	r.exchangeBackward(ms, exact)
}

func testWildcards(r *rank) {
	// The earliest receive wins, however exact a later one is.
	same := msg(r.peer, 7, 16)
	kinds := []int{0, 1, 0, 2, 0, 3, 1, 2, 1, 3, 2, 3, 3, 0} // each kind of selector next to each other
	r.bothOrders(messages(len(kinds), same.numbered), func() {
		for i, kind := range kinds {
			r.expectBy(selectors(same.Envelope)[kind], same.numbered(i))
		}
	})

	// A wildcard in one field leaves the other to select.
	var ms []message
	for i, tag := range []int{5, fabric.MaxTag, 0, 5, 0, 9} {
		ms = append(ms, msg(r.peer, tag, 16).numbered(i))
	}
	r.bothOrders(ms, func() {
		for _, pick := range []struct{ message, kind int }{{2, anySource}, {0, anyTag}, {5, exact}, {1, anyBoth}, {4, anySource}, {3, anyTag}} {
			m := ms[pick.message]
			r.expectBy(selectors(m.Envelope)[pick.kind], m)
		}
	})
}

// Among senders, a wildcard takes the message that arrived first, and a named
// source takes no other's.
func testAnySource(r *rank) {
	if r.peer == r.id {
		return
	}
	own, other := msg(r.id, 3, 16), msg(r.peer, 3, 16)
	for _, order := range [][2]message{{own, other}, {other, own}} {
		for _, kind := range []int{anySource, anyBoth, exact, anyTag} {
			for _, m := range order {
				r.send(m)
				r.awaitArrival(m)
				r.pairBarrier()
			}
			first, second := order[0], order[1]
			if kind == exact || kind == anyTag {
				first, second = second, first
			}
			r.expectBy(selectors(first.Envelope)[kind], first)
			r.expectBy(selectors(second.Envelope)[kind], second)
			r.awaitAll()
			r.pairBarrier()
		}
	}
}

// No wildcard reaches across a context or a channel.
func testIsolation(r *rank) {
	var ms []message
	for _, context := range slices.Compact([]int{0, r.info.Contexts / 2, r.info.Contexts - 1}) {
		for channel := range fabric.Channels {
			if context != 0 || channel != controlChannel {
				ms = append(ms, msg(r.peer, 1, 32).on(context, channel))
			}
		}
	}
	r.exchangeBackward(ms, anyBoth)
}

func testOrder(r *rank) {
	sizes := r.mixedSizes()
	ms := messages(4*len(sizes), func(i int) message {
		return msg(r.peer, i%5, sizes[i%len(sizes)]).numbered(i).with(fabric.Flags(i % 4))
	})
	r.bothOrders(ms, func() {
		for _, m := range ms {
			r.expectBy(anything, m)
		}
	})

	// Across channels, the order shows only in what has arrived.
	for i, size := range sizes {
		first, last := msg(r.peer, i, size).on(0, 1+i%2), msg(r.peer, i, 1)
		r.send(first.with(fabric.Flags(i % 4)))
		r.send(last)
		r.awaitArrival(last)
		r.probe(first.Envelope, first)
		r.await(r.expect(first), r.expect(last))
	}
}

// Messages that nobody receives, more than a fabric is likely to buffer, hold
// up no later one.
func testUnmatched(r *rank) {
	sizes := r.mixedSizes()
	backlog := messages(6*len(sizes), func(i int) message {
		return msg(r.peer, 0, sizes[i%len(sizes)]).numbered(i).with(fabric.Flags(i) & fabric.Sync)
	})
	r.sendAll(backlog)
	for _, size := range sizes {
		m := msg(r.peer, 1, size)
		r.await(r.send(m), r.expect(m))
	}
	r.pairBarrier()
	r.expectAll(backlog)
}

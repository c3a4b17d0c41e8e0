package fabrictest

// The cases for Flush. They use synchronous sends, which stay pending until the
// receiver chooses to match them.

import (
	"time"

	"github.com/weft-hpc/weft/fabric"
)

// Each flush waits for the sends before it, and for none after it or to
// another peer.
func testFlush(r *rank) {
	r.await(r.flush(r.peer), r.flush(r.id), r.flush(r.ahead(r.size/3)), r.flush(fabric.AllPeers))

	own := msg(r.id, 9, 8).with(fabric.Sync)
	if r.peer != r.id {
		r.send(own)
	}
	var ms []message
	var sends, flushes []*request
	for i, size := range []int{8, large, 0, 5000} {
		ms = append(ms, msg(r.peer, i, size).with(fabric.Sync))
		sends = append(sends, r.send(ms[i]))
		flushes = append(flushes, r.flush(r.peer, sends...))
	}
	r.pairBarrier()

	r.expect(ms[1])
	r.await(sends[1])
	r.checkPending("while the first send was unmatched", flushes...)
	r.pairBarrier()

	r.expect(ms[0])
	r.await(flushes[0], flushes[1])
	r.pairBarrier()

	r.expect(ms[2])
	r.await(flushes[2])
	r.pairBarrier()

	r.await(r.expect(ms[3]), flushes[3])
	if r.peer != r.id {
		r.expect(own)
	}
}

// A flush of all peers waits for the sends before it to each of them.
func testFlushAll(r *rank) {
	ds := r.neighbours()
	for _, held := range []int{0, len(ds) - 1} {
		var sends []*request
		for _, d := range ds {
			sends = append(sends, r.send(msg(r.ahead(d), 0, 2000).with(fabric.Sync)))
		}
		f := r.flush(fabric.AllPeers, sends...)
		r.send(msg(r.ahead(1), 1, 8).with(fabric.Sync))

		for i, d := range ds {
			if i != held {
				r.await(r.expect(msg(r.ahead(-d), 0, 2000)), sends[i])
			}
		}
		r.checkPending("while one send was unmatched", f)
		r.barrier()
		r.await(r.expect(msg(r.ahead(-ds[held]), 0, 2000)), f)
		r.barrier()
		r.expect(msg(r.ahead(-1), 1, 8))
		r.awaitAll()
	}
}

// What is flushed arrives though the sender makes no further call.
func testFlushAndStop(r *rank) {
	r.pairBarrier()
	for turn, peer := range []int{r.peer, fabric.AllPeers} {
		// A flush of all peers may need an answer from each, so then only one
		// rank may stop.
		paired := r.peer != r.id && (peer != fabric.AllPeers || min(r.id, r.peer) == 0)
		sender := paired && (r.id < r.peer) == (turn == 0)
		ms := messages(200, func(i int) message { return msg(r.peer, 0, []int{8 << 10, 100}[i%2]).numbered(i).with(fabric.More) })
		r.oobBarrier() // after this, nobody needs the sender for anything else
		if sender {
			r.await(r.flush(peer, r.sendAll(ms)...))
			r.oobBarrierIdle()
			continue
		}
		if paired {
			time.Sleep(2 * time.Millisecond) // so that the sender's queues fill
			r.expectAll(ms)
			r.awaitAll()
		}
		r.oobBarrier()
	}
}

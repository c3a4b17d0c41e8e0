package fabrictest

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
)

// A request is an Op that checks its own completion, so that a case need only
// say what is to happen.
type request struct {
	op      fabric.Op
	kind    string
	m       message
	into    buffer // of a receive
	pending bool
	done    bool
	check   func()
	next    func() // if not nil, called once it has completed
}

func (q *request) String() string {
	if q.kind == "flush" {
		return fmt.Sprintf("the flush of peer %d", q.m.Peer)
	}
	return fmt.Sprintf("the %s of %v", q.kind, q.m)
}

var errUnset = errors.New("the fabric did not set Err")

// start passes q's Op to a method of the fabric, with junk in every field that
// the fabric may not rely on.
func (r *rank) start(q *request, method func(*fabric.Op) bool) *request {
	q.op.Size, q.op.Err, q.op.Handle = -1, errUnset, ^uintptr(0)>>1
	q.op.Done = func(op *fabric.Op) {
		switch {
		case !r.called("Done"):
		case op != &q.op:
			r.errorf("%v: Done was given another Op", q)
		case !q.pending:
			r.errorf("%v: Done was called for an Op that is not pending", q)
		default:
			r.release(q)
			r.complete(q)
		}
	}
	q.done = false
	if method(&q.op) {
		r.complete(q)
	} else {
		q.pending = true
		r.pending++
	}
	return q
}

func (r *rank) release(q *request) {
	q.pending = false
	r.pending--
}

// complete checks the result of a request that has finished.
func (r *rank) complete(q *request) {
	q.done = true
	switch {
	case r.victim != nobody && r.blamesVictim(q) && (q.m.Peer == r.victim || q.m.Peer == fabric.AllPeers):
		// Whether this request should have failed is for the case to check.
	case q.op.Err != nil && (q.kind != "receive" || !errors.Is(q.op.Err, fabric.ErrTruncated)):
		r.errorf("%v: %w", q, q.op.Err)
	case q.check != nil:
		q.check()
	}
	if q.next != nil {
		q.next()
	}
}

// blamesVictim reports whether q ended with the failure of the victim.
func (r *rank) blamesVictim(q *request) bool {
	var pe *fabric.PeerError
	return errors.As(q.op.Err, &pe) && pe.Rank == r.victim
}

func (r *rank) cancel(q *request) bool {
	if !q.pending || !r.f.Cancel(&q.op) {
		return false
	}
	r.release(q)
	return true
}

// send starts to send m, and wipes the buffer as soon as it is allowed to.
func (r *rank) send(m message) *request {
	return r.start(r.prepareSend(new(request), m), r.f.Send)
}

func (r *rank) sendAll(ms []message) (sends []*request) {
	for _, m := range ms {
		sends = append(sends, r.send(m))
	}
	return sends
}

func (r *rank) prepareSend(q *request, m message) *request {
	data := m.contents(r.id, m.Peer)
	var buf []byte
	if m.size > 0 || m.serial%2 == 1 { // nil and empty are both valid
		buf = append(make([]byte, m.misalignment(), m.misalignment()+m.size), data...)[m.misalignment():]
	}
	q.kind, q.m = "send", m
	q.op.Envelope, q.op.Flags, q.op.Buf = m.Envelope, m.flags, buf
	q.check = func() {
		if !bytes.Equal(buf, data) {
			r.errorf("%v changed its buffer", q)
		}
		clear(buf)
	}
	return q
}

// expect posts a receive for exactly m.
func (r *rank) expect(m message) *request { return r.expectBy(m.Envelope, m) }

func (r *rank) expectAll(ms []message) {
	for _, m := range ms {
		r.expect(m)
	}
}

// expectBy posts a receive with the selector want, which is to match m.
func (r *rank) expectBy(want fabric.Envelope, m message) *request {
	return r.expectInto(m.size, want, m)
}

// expectInto is like expectBy, with a buffer of the given size.
func (r *rank) expectInto(size int, want fabric.Envelope, m message) *request {
	return r.start(r.prepareRecv(new(request), size, want, m), r.f.Recv)
}

// expectClaimed receives c, which is to be m, into a buffer of the given size.
func (r *rank) expectClaimed(size int, c fabric.Message, m message) *request {
	ignored := fabric.Envelope{Peer: r.id, Tag: fabric.MaxTag, Channel: 1}
	return r.start(r.prepareRecv(new(request), size, ignored, m), func(op *fabric.Op) bool {
		return r.f.RecvClaimed(c, op)
	})
}

func (r *rank) prepareRecv(q *request, size int, want fabric.Envelope, m message) *request {
	q.kind, q.m, q.into = "receive", m, newBuffer(size, min(size, m.size), m.misalignment()/2)
	q.op.Envelope, q.op.Flags, q.op.Buf = want, 0, q.into.bytes
	if size == 0 && m.serial%2 == 0 {
		q.op.Buf = nil
	}
	q.check = func() { r.checkRecv(q) }
	return q
}

func (r *rank) checkRecv(q *request) {
	m, buf := q.m, q.into.bytes
	switch {
	case q.op.Envelope != m.Envelope || q.op.Size != m.size:
		r.errorf("%v matched %v", q, message{Envelope: q.op.Envelope, size: q.op.Size})
	case (q.op.Err != nil) != (m.size > len(buf)):
		r.errorf("%v into a buffer of %d gave the error %v", q, len(buf), q.op.Err)
	case !q.into.guarded():
		r.errorf("%v into a buffer of %d wrote out of bounds", q, len(buf))
	case q.op.Err == nil:
		if want := m.contents(m.Peer, r.id); !bytes.Equal(buf[:m.size], want) {
			i := 0
			for buf[i] == want[i] {
				i++
			}
			r.errorf("%v has the wrong contents from byte %d", q, i)
		}
	}
}

// flush starts a flush, which is to complete no sooner than the earlier sends.
func (r *rank) flush(peer int, earlier ...*request) *request {
	q := &request{kind: "flush", m: msg(peer, 0, 0)}
	q.op.Peer = peer
	q.check = func() {
		for _, e := range earlier {
			if e.pending {
				r.errorf("%v completed before %v", q, e)
			}
		}
	}
	return r.start(q, r.f.Flush)
}

// checkPending fails the case if any of the requests has completed.
func (r *rank) checkPending(why string, qs ...*request) {
	for _, q := range qs {
		if q.done {
			r.errorf("%v completed %s", q, why)
		}
	}
}

// awaitArrival waits until a probe finds m.
func (r *rank) awaitArrival(m message) {
	r.wait("the arrival of "+m.String(), func() bool {
		_, ok := r.f.Probe(m.Envelope)
		return ok
	})
	r.probe(m.Envelope, m)
}

// probe requires that want selects m now.
func (r *rank) probe(want fabric.Envelope, m message) {
	r.look("Probe", r.f.Probe, want, m)
}

// claim is like probe, but claims m.
func (r *rank) claim(want fabric.Envelope, m message) fabric.Message {
	return r.look("Claim", r.f.Claim, want, m)
}

func (r *rank) look(name string, method func(fabric.Envelope) (fabric.Message, bool), want fabric.Envelope, m message) fabric.Message {
	got, ok := method(want)
	if !ok {
		r.errorf("%s of %+v found nothing, not %v", name, want, m)
	} else if got.Envelope != m.Envelope || got.Size != m.size {
		r.errorf("%s of %+v found %v, not %v", name, want, message{Envelope: got.Envelope, size: got.Size}, m)
	}
	r.exitIfFailed(name)
	return got
}

// checkAbsent requires that want selects nothing now.
func (r *rank) checkAbsent(want fabric.Envelope) {
	if got, ok := r.f.Probe(want); ok {
		r.errorf("Probe of %+v found a stray message of %v", want, message{Envelope: got.Envelope, size: got.Size})
	}
}

// bothOrders exchanges ms between partners twice: to receives that are posted already,
// and then before the receives. The function receive posts the receives.
func (r *rank) bothOrders(ms []message, receive func()) {
	receive()
	r.pairBarrier()
	r.sendAll(ms)
	r.awaitAll()

	r.pairBarrier()
	r.sendAll(ms)
	r.pairBarrier()
	receive()
	r.awaitAll()
	r.pairBarrier()
}

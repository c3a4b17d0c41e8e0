package engine

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/freelist"
)

// A postedQueue holds one channel's receives that wait for a message.
//
// Messages mostly arrive in the order of their receives, so the newest receives
// wait in a plain queue, and are hashed only when a message skips them or newer
// ones push them out. A message can match only the head of one hashed list under each
// pattern, and takes the one that was posted first.
type postedQueue struct {
	// The receives from first to end are newer than all in lists.
	recent     []*fabric.Op // a ring, whose length is a power of two
	first, end uint

	lists     [patterns]table[receive]
	hashed    int // how many are in lists
	wildcards int // how many are under a pattern other than exact
	clock     uint64
	spare     freelist.List[receive]
}

// The plain queue grows past the least only for receives that repeat an envelope, as
// those of a stream do.
const leastRecent, mostRecent = 64, 1 << 13

type receive struct {
	next *receive
	op   *fabric.Op
	when uint64
}

func (q *postedQueue) empty() bool { return q.first == q.end && q.hashed == 0 }

func (q *postedQueue) at(i uint) **fabric.Op { return &q.recent[i&uint(len(q.recent)-1)] }

// crowded reports whether makeRoom must come before add.
func (q *postedQueue) crowded() bool { return q.end-q.first == uint(len(q.recent)) }

func (q *postedQueue) add(op *fabric.Op) {
	*q.at(q.end) = op
	q.end++
}

func (q *postedQueue) makeRoom(op *fabric.Op) {
	if n := len(q.recent); n > 0 && (n == mostRecent || op.Envelope != (*q.at(q.end - 1)).Envelope) {
		q.hashOldest()
		return
	}
	old := q.recent
	q.recent = make([]*fabric.Op, max(2*len(q.recent), leastRecent))
	for i := q.first; i != q.end; i++ {
		*q.at(i) = old[i%uint(len(old))]
	}
}

func (q *postedQueue) hashOldest() {
	q.hashed++
	r := q.spare.Get()
	q.clock++
	r.op, r.when = *q.at(q.first), q.clock
	q.first++
	p, k := selector(&r.op.Envelope)
	if last := q.lists[p].push(k, r); last != nil {
		last.next = r
	}
	if p != exact {
		q.wildcards++
	}
}

func (q *postedQueue) hashAll() {
	for q.first != q.end {
		q.hashOldest()
	}
}

// matchOldest is match for a message that the oldest receive names exactly, as most
// are. For any other it returns nil.
func (q *postedQueue) matchOldest(k key) *fabric.Op {
	if fastpath.On && q.first != q.end && q.hashed == 0 {
		if op := q.recent[q.first&uint(len(q.recent)-1)]; k.namedBy(op) {
			q.first++
			return op
		}
	}
	return nil
}

// match removes and returns the receive that takes a message, or nil.
func (q *postedQueue) match(k key) *fabric.Op {
	if q.hashed > 0 {
		if op := q.matchHashed(k); op != nil {
			return op
		}
	}
	for q.first != q.end {
		if op := *q.at(q.first); k.selectedBy(op) {
			q.first++
			return op
		}
		q.hashOldest()
	}
	return nil
}

func (q *postedQueue) matchHashed(k key) *fabric.Op {
	best, at := exact, q.lists[exact].find(k)
	if q.wildcards > 0 {
		for p := exact + 1; p < patterns; p++ {
			i := q.lists[p].find(k.under(p))
			if i >= 0 && (at < 0 || q.lists[p].slots[i].head.when < q.lists[best].slots[at].head.when) {
				best, at = p, i
			}
		}
	}
	if at < 0 {
		return nil
	}
	return q.pop(best, at)
}

func (q *postedQueue) pop(p pattern, i int) *fabric.Op {
	r := q.lists[p].slots[i].head
	q.lists[p].setHead(i, r.next)
	return q.release(p, r)
}

func (q *postedQueue) release(p pattern, r *receive) *fabric.Op {
	op := r.op
	r.next, r.op = nil, nil
	q.spare.Put(r)
	q.hashed--
	if p != exact {
		q.wildcards--
	}
	return op
}

// remove takes out a receive, and reports whether it was there.
func (q *postedQueue) remove(op *fabric.Op) bool {
	q.hashAll()
	p, k := selector(&op.Envelope)
	i := q.lists[p].find(k)
	if i < 0 {
		return false
	}
	s := &q.lists[p].slots[i]
	if s.head.op == op {
		q.pop(p, i)
		return true
	}
	for prev := s.head; prev.next != nil; prev = prev.next {
		if r := prev.next; r.op == op {
			prev.next = r.next
			if s.tail == r {
				s.tail = prev
			}
			q.release(p, r)
			return true
		}
	}
	return false
}

// from returns the receives that only this peer can satisfy.
func (q *postedQueue) from(peer int) []*fabric.Op {
	q.hashAll()
	var ops []*fabric.Op
	for _, p := range []pattern{exact, anyTag} {
		for _, s := range q.lists[p].slots {
			for r := s.head; r != nil && s.key.source() == peer; r = r.next {
				ops = append(ops, r.op)
			}
		}
	}
	return ops
}

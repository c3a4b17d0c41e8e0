package engine

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/freelist"
)

// A postedQueue holds one channel's receives that wait for a message.
//
// Messages mostly arrive in the order of their receives. So the newest receives wait in a
// ring, and move to the hash tables only when a message skips them or the ring is full.
// In the tables, a message can match only the head of one list under each pattern, and
// takes whichever of those was posted first.
type postedQueue struct {
	// The ring holds the receives from first to end, which are newer than all in lists.
	recent     []*fabric.Op // its length is a power of two
	first, end uint

	lists   [patterns]table[receive]
	hashed  int // how many receives are in lists
	lastSeq uint64
	spare   freelist.List[receive]
}

// The bounds on the length of the ring. It grows only for receives that repeat an
// envelope, since those will surely be matched in order.
const minRecent, maxRecent = 64, 1 << 13

// A receive is an entry in the hash tables.
type receive struct {
	next *receive // the next to have been posted with the same pattern and key
	op   *fabric.Op
	seq  uint64 // its place in the order of posting
}

func (q *postedQueue) empty() bool { return q.first == q.end && q.hashed == 0 }

func (q *postedQueue) at(i uint) **fabric.Op { return &q.recent[i&uint(len(q.recent)-1)] }

// full reports whether makeRoom must come before add.
func (q *postedQueue) full() bool { return q.end-q.first == uint(len(q.recent)) }

func (q *postedQueue) add(op *fabric.Op) {
	*q.at(q.end) = op
	q.end++
}

// makeRoom makes a place for op in a full ring.
func (q *postedQueue) makeRoom(op *fabric.Op) {
	if n := len(q.recent); n > 0 && (n == maxRecent || op.Envelope != (*q.at(q.end - 1)).Envelope) {
		q.hashOldest()
		return
	}
	old := q.recent
	q.recent = make([]*fabric.Op, max(2*len(q.recent), minRecent))
	for i := q.first; i != q.end; i++ {
		*q.at(i) = old[i%uint(len(old))]
	}
}

// hashOldest moves the oldest receive in the ring to the hash tables.
func (q *postedQueue) hashOldest() {
	q.hashed++
	r := q.spare.Get()
	q.lastSeq++
	r.op, r.seq = *q.at(q.first), q.lastSeq
	q.first++
	p, k := selector(&r.op.Envelope)
	if last := q.lists[p].push(k, r); last != nil {
		last.next = r
	}
}

func (q *postedQueue) hashAll() {
	for q.first != q.end {
		q.hashOldest()
	}
}

// matchOldest is the fast path of match, for a message that the oldest receive names
// with no wildcard. For any other message it returns nil.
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
	if q.lists[anySource].used+q.lists[anyTag].used+q.lists[anySource|anyTag].used > 0 {
		for p := exact + 1; p < patterns; p++ {
			i := q.lists[p].find(k.under(p))
			if i >= 0 && (at < 0 || q.lists[p].slots[i].head.seq < q.lists[best].slots[at].head.seq) {
				best, at = p, i
			}
		}
	}
	if at < 0 {
		return nil
	}
	return q.pop(best, at)
}

// pop takes the head of the list in slot i of the table for p.
func (q *postedQueue) pop(p pattern, i int) *fabric.Op {
	r := q.lists[p].slots[i].head
	q.lists[p].setHead(i, r.next)
	return q.release(r)
}

// release recycles an entry that has left its list, and returns its Op.
func (q *postedQueue) release(r *receive) *fabric.Op {
	op := r.op
	r.next, r.op = nil, nil
	q.spare.Put(r)
	q.hashed--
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
			q.release(r)
			return true
		}
	}
	return false
}

// naming returns the receives that name this peer as their source.
func (q *postedQueue) naming(peer int) []*fabric.Op {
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

package match

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// A Posted queue holds one channel's receives that wait for a message. It reads only their
// envelopes, and uses their Handles. Its zero value is empty.
//
// Messages mostly arrive in the order of their receives. So the newest receives wait in a
// ring, and move to the hash tables only when a message skips them or the ring is full.
// In the tables, a message can match only the head of one list under each pattern, and
// takes whichever of those was posted first.
type Posted struct {
	// The ring holds the receives from first to end, which are newer than all in lists.
	recent     []*fabric.Op // its length is a power of two
	first, end uint

	lists             [patterns]table[receive]
	hashed            int // how many receives are in lists
	firstSeq, lastSeq int64
	entries           []*receive // in use or spare, by the Handle that their Ops are given
	spare             *receive   // linked by next
}

// The bounds on the length of the ring. It grows only for receives that repeat an
// envelope, since those will surely be matched in order.
const minRecent, maxRecent = 64, 1 << 13

// keptEntries is the most entries that outlast a burst of receives.
const keptEntries = 1 << 14

// A receive is an entry in the hash tables.
type receive struct {
	next, prev *receive // among those with the same pattern and key; a head's prev is stale
	op         *fabric.Op
	seq        int64 // its place in the order of posting
	handle     uintptr
}

// Empty reports whether no receive waits.
func (q *Posted) Empty() bool { return q.first == q.end && q.hashed == 0 }

func (q *Posted) at(i uint) **fabric.Op { return &q.recent[i&uint(len(q.recent)-1)] }

// Full reports whether a receive needs Post, and not Append.
func (q *Posted) Full() bool { return q.end-q.first == uint(len(q.recent)) }

// Post adds a receive.
func (q *Posted) Post(op *fabric.Op) {
	if q.Full() {
		q.makeRoom(op)
	}
	q.Append(op)
}

// PostFirst adds a receive as though it were older than all the others.
func (q *Posted) PostFirst(op *fabric.Op) {
	q.firstSeq--
	r := q.newEntry(op, q.firstSeq)
	p, k := selector(&op.Envelope)
	i := q.lists[p].find(k)
	if i < 0 {
		q.lists[p].push(k, r)
		return
	}
	r.next = q.lists[p].slots[i].head
	r.next.prev = r
	q.lists[p].setHead(i, r)
}

// Append is Post for a queue that is not Full. It makes no call.
func (q *Posted) Append(op *fabric.Op) {
	*q.at(q.end) = op
	q.end++
}

// makeRoom makes a place for op in a full ring.
func (q *Posted) makeRoom(op *fabric.Op) {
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
func (q *Posted) hashOldest() {
	q.lastSeq++
	r := q.newEntry(*q.at(q.first), q.lastSeq)
	q.first++
	p, k := selector(&r.op.Envelope)
	if last := q.lists[p].push(k, r); last != nil {
		last.next, r.prev = r, last
	}
}

// newEntry returns the entry of a receive that is about to join a list.
func (q *Posted) newEntry(op *fabric.Op, seq int64) *receive {
	r := q.spare
	if r == nil {
		r = &receive{handle: uintptr(len(q.entries))}
		q.entries = append(q.entries, r)
	}
	q.spare, r.next = r.next, nil
	r.op, r.seq, op.Handle = op, seq, r.handle
	q.hashed++
	return r
}

func (q *Posted) hashAll() {
	for q.first != q.end {
		q.hashOldest()
	}
}

// MatchOldest is the fast path of Match, for a message that the oldest receive selects.
// For any other message it returns nil.
func (q *Posted) MatchOldest(k Key) *fabric.Op {
	if fastpath.On && q.first != q.end && q.hashed == 0 {
		if op := q.recent[q.first&uint(len(q.recent)-1)]; k.selectedBy(op) {
			q.first++
			return op
		}
	}
	return nil
}

// Match removes and returns the receive that takes a message, or nil.
func (q *Posted) Match(k Key) *fabric.Op {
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

func (q *Posted) matchHashed(k Key) *fabric.Op {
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

// Selects reports whether Match would find a receive.
func (q *Posted) Selects(k Key) bool {
	if q.first != q.end && k.selectedBy(*q.at(q.first)) {
		return true
	}
	q.hashAll()
	for p := range patterns {
		if q.lists[p].find(k.under(p)) >= 0 {
			return true
		}
	}
	return false
}

// pop takes the head of the list in slot i of the table for p.
func (q *Posted) pop(p pattern, i int) *fabric.Op {
	r := q.lists[p].slots[i].head
	q.lists[p].setHead(i, r.next)
	return q.release(r)
}

// release recycles an entry that has left its list, and returns its Op.
func (q *Posted) release(r *receive) *fabric.Op {
	op := r.op
	r.op = nil
	r.next, q.spare = q.spare, r
	q.hashed--
	if q.hashed == 0 && len(q.entries) > keptEntries {
		q.entries, q.spare = nil, nil
	}
	return op
}

// Remove takes out a receive, and reports whether it was there. It may be given any Op.
func (q *Posted) Remove(op *fabric.Op) bool {
	q.hashAll()
	if op.Handle >= uintptr(len(q.entries)) || q.entries[op.Handle].op != op {
		return false
	}
	r := q.entries[op.Handle]
	p, k := selector(&op.Envelope)
	i := q.lists[p].find(k)
	s := &q.lists[p].slots[i]
	switch r {
	case s.head:
		q.lists[p].setHead(i, r.next)
	case s.tail:
		r.prev.next, s.tail = nil, r.prev
	default:
		r.prev.next, r.next.prev = r.next, r.prev
	}
	q.release(r)
	return true
}

// Naming returns the receives that name this peer as their source.
func (q *Posted) Naming(peer int) []*fabric.Op {
	if q.Empty() {
		return nil
	}
	q.hashAll()
	var ops []*fabric.Op
	for _, p := range []pattern{exact, anyTag} {
		for _, s := range q.lists[p].slots {
			for r := s.head; r != nil && s.key.Source() == peer; r = r.next {
				ops = append(ops, r.op)
			}
		}
	}
	return ops
}

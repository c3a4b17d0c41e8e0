package engine

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/freelist"
)

// wildLinks puts a message in one list under each wildcard pattern.
type wildLinks [patterns - 1]struct{ prev, next *message }

// An unmatchedQueue holds one channel's messages that wait for a receive, in
// order of arrival under each pattern. It keeps the lists for a wildcard pattern only
// from the first time that a receive or a probe uses that pattern.
type unmatchedQueue struct {
	lists   [patterns]table[message]
	indexed []pattern // the wildcard patterns in use
	count   int
	lastSeq uint64
	spare   freelist.List[wildLinks]
}

func (q *unmatchedQueue) add(m *message) {
	q.lastSeq++
	m.seq = q.lastSeq
	if last := q.lists[exact].push(m.key, m); last != nil {
		last.next = m
	}
	for _, p := range q.indexed {
		q.link(p, m)
	}
	q.count++
}

// link appends a message to its list under a wildcard pattern.
func (q *unmatchedQueue) link(p pattern, m *message) {
	if m.wild == nil {
		m.wild = q.spare.Get()
	}
	if last := q.lists[p].push(m.key.under(p), m); last != nil {
		last.wild[p-1].next, m.wild[p-1].prev = m, last
	}
}

// find returns the slot, under its pattern, of the earliest message that a receive
// selects, or -1.
func (q *unmatchedQueue) find(p pattern, k key) int {
	if q.count == 0 {
		return -1
	}
	if p != exact && !slices.Contains(q.indexed, p) {
		q.index(p)
	}
	return q.lists[p].find(k)
}

// first returns the earliest message that a receive selects, or nil.
func (q *unmatchedQueue) first(p pattern, k key) *message {
	if i := q.find(p, k); i >= 0 {
		return q.lists[p].slots[i].head
	}
	return nil
}

// take is like first, and removes the message.
func (q *unmatchedQueue) take(p pattern, k key) *message {
	i := q.find(p, k)
	if i < 0 {
		return nil
	}
	m := q.lists[p].slots[i].head
	if p != exact {
		// No earlier message has its key, so it heads its exact list too.
		i = q.lists[exact].search(m.key)
	}
	q.lists[exact].setHead(i, m.next)
	m.next = nil
	q.count--
	if m.wild != nil {
		q.unlink(m)
	}
	return m
}

// unlink takes a message out of the wildcards' lists.
func (q *unmatchedQueue) unlink(m *message) {
	for _, p := range q.indexed {
		t, l := &q.lists[p], m.wild[p-1]
		i := t.search(m.key.under(p))
		if l.next != nil {
			l.next.wild[p-1].prev = l.prev
		} else {
			t.slots[i].tail = l.prev
		}
		if l.prev != nil {
			l.prev.wild[p-1].next = l.next
		} else {
			t.setHead(i, l.next)
		}
	}
	*m.wild = wildLinks{}
	q.spare.Put(m.wild)
	m.wild = nil
}

// index builds the lists for a wildcard pattern.
func (q *unmatchedQueue) index(p pattern) {
	all := slices.AppendSeq(make([]*message, 0, q.count), q.all)
	slices.SortFunc(all, func(a, b *message) int { return cmp.Compare(a.seq, b.seq) })
	for _, m := range all {
		q.link(p, m)
	}
	q.indexed = append(q.indexed, p)
}

// all yields every message, in no particular order.
func (q *unmatchedQueue) all(yield func(*message) bool) {
	for _, s := range q.lists[exact].slots {
		for m := s.head; m != nil; m = m.next {
			if !yield(m) {
				return
			}
		}
	}
}

// Unmatched implements [fabric.Lister].
func (e *Engine) Unmatched(channel uint8) iter.Seq[fabric.Message] {
	return func(yield func(fabric.Message) bool) {
		e.unmatched[channel].all(func(m *message) bool {
			return yield(fabric.Message{Envelope: m.key.envelope(), Size: m.size})
		})
	}
}

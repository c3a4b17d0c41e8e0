package match

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/freelist"
)

// A Message has arrived and waits for a receive. Body is the rest of its owner's record.
type Message[T any] struct {
	next *Message[T] // the next to have arrived with the same key
	Key  Key
	seq  uint64 // its place in the order of arrival
	wild *wildLinks[T]
	Size int
	Body T
}

// Describe returns what a probe says of the message.
func (m *Message[T]) Describe() fabric.Message {
	return fabric.Message{Envelope: m.Key.Envelope(), Size: m.Size}
}

// wildLinks puts a message in one list under each wildcard pattern.
type wildLinks[T any] [patterns - 1]struct{ prev, next *Message[T] }

// An Unmatched queue holds one channel's messages that wait for a receive, in
// order of arrival under each pattern. It keeps the lists for a wildcard pattern only
// from the first time that a receive or a probe uses that pattern.
type Unmatched[T any] struct {
	lists   [patterns]table[Message[T]]
	indexed []pattern // the wildcard patterns in use
	count   int
	lastSeq uint64
	spare   freelist.List[wildLinks[T]]
}

// Len returns the number of messages.
func (q *Unmatched[T]) Len() int { return q.count }

// Add appends a message, whose Key is set.
func (q *Unmatched[T]) Add(m *Message[T]) {
	q.lastSeq++
	m.seq = q.lastSeq
	if last := q.lists[exact].push(m.Key, m); last != nil {
		last.next = m
	}
	for _, p := range q.indexed {
		q.link(p, m)
	}
	q.count++
}

// link appends a message to its list under a wildcard pattern.
func (q *Unmatched[T]) link(p pattern, m *Message[T]) {
	if m.wild == nil {
		m.wild = q.spare.Get()
	}
	if last := q.lists[p].push(m.Key.under(p), m); last != nil {
		last.wild[p-1].next, m.wild[p-1].prev = m, last
	}
}

// prepare builds the lists for a wildcard pattern, unless they are there or would be empty.
func (q *Unmatched[T]) prepare(p pattern) {
	if q.count > 0 && !slices.Contains(q.indexed, p) {
		q.index(p)
	}
}

// A Place is where Find has found a message. It is valid until the queue next changes.
type Place int

// Find returns the earliest message that a receive selects, or nil.
func (q *Unmatched[T]) Find(want *fabric.Envelope) (*Message[T], Place) {
	p, k := selector(want)
	if p != exact {
		q.prepare(p)
	}
	i := q.lists[p].find(k)
	if i < 0 {
		return nil, 0
	}
	m := q.lists[p].slots[i].head
	if p != exact {
		// No earlier message has its key, so it heads its exact list too.
		i = q.lists[exact].find(m.Key)
	}
	return m, Place(i)
}

// Remove takes out the message that Find has just returned.
func (q *Unmatched[T]) Remove(m *Message[T], at Place) {
	q.lists[exact].setHead(int(at), m.next)
	m.next = nil
	q.count--
	if m.wild != nil {
		q.unlink(m)
	}
}

// First is Find for a probe.
func (q *Unmatched[T]) First(want *fabric.Envelope) *Message[T] {
	m, _ := q.Find(want)
	return m
}

// Take is like First, and removes the message.
func (q *Unmatched[T]) Take(want *fabric.Envelope) *Message[T] {
	m, at := q.Find(want)
	if m != nil {
		q.Remove(m, at)
	}
	return m
}

// unlink takes a message out of the wildcards' lists.
func (q *Unmatched[T]) unlink(m *Message[T]) {
	for _, p := range q.indexed {
		t, l := &q.lists[p], m.wild[p-1]
		i := t.find(m.Key.under(p))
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
	*m.wild = wildLinks[T]{}
	q.spare.Put(m.wild)
	m.wild = nil
}

// index builds the lists for a wildcard pattern.
func (q *Unmatched[T]) index(p pattern) {
	all := slices.AppendSeq(make([]*Message[T], 0, q.count), q.All)
	slices.SortFunc(all, func(a, b *Message[T]) int { return cmp.Compare(a.seq, b.seq) })
	for _, m := range all {
		q.link(p, m)
	}
	q.indexed = append(q.indexed, p)
}

// All yields every message, in no particular order.
func (q *Unmatched[T]) All(yield func(*Message[T]) bool) {
	if q.count == 0 {
		return // however large a burst has made the table
	}
	for _, s := range q.lists[exact].slots {
		for m := s.head; m != nil; m = m.next {
			if !yield(m) {
				return
			}
		}
	}
}

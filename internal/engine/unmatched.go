package engine

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/freelist"
)

// A message has arrived and waits for a receive. A program may leave millions
// waiting, so the record is one cache line, with room for the smallest
// payloads.
type message struct {
	next *message // with the same key
	key  key
	when uint64
	size int
	wild *wildLinks

	// The payload is in small or in data, unless transfer says otherwise.
	data     *bufpool.Buffer
	transfer *inbound // set while the sender is still involved
	small    [8]byte
}

const messageCost = 64 // the size of a message

// payload returns where the engine keeps the message's bytes.
func (m *message) payload() []byte {
	if m.data != nil {
		return m.data.Bytes
	}
	return m.small[:m.size]
}

// wildLinks puts a message in one list under each wildcard pattern.
type wildLinks [patterns - 1]struct{ prev, next *message }

// An unmatchedQueue holds one channel's messages that wait for a receive, in
// order of arrival under each pattern. The lists for a wildcard pattern are
// kept only from the first time that it is asked for.
type unmatchedQueue struct {
	lists   [patterns]table[message]
	indexed []pattern // the wildcard patterns in use
	count   int
	clock   uint64
	spare   freelist.List[wildLinks]
}

func (q *unmatchedQueue) add(m *message) {
	q.clock++
	m.when = q.clock
	if last := q.lists[exact].push(m.key, m); last != nil {
		last.next = m
	}
	for _, p := range q.indexed {
		q.link(p, m)
	}
	q.count++
}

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
	if q.count--; m.wild != nil {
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
	all := make([]*message, 0, q.count)
	for _, s := range q.lists[exact].slots {
		for m := s.head; m != nil; m = m.next {
			all = append(all, m)
		}
	}
	slices.SortFunc(all, func(a, b *message) int { return cmp.Compare(a.when, b.when) })
	for _, m := range all {
		q.link(p, m)
	}
	q.indexed = append(q.indexed, p)
}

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

// first returns the earliest message that a receive selects, or nil.
func (q *unmatchedQueue) first(p pattern, k key) *message {
	if q.count == 0 {
		return nil
	}
	if p != exact && !slices.Contains(q.indexed, p) {
		q.index(p)
	}
	i := q.lists[p].find(k)
	if i < 0 {
		return nil
	}
	return q.lists[p].slots[i].head
}

// remove takes out a message that first returned. Under whatever pattern it
// was found, no earlier message has its key, so it heads its exact list.
func (q *unmatchedQueue) remove(m *message) {
	q.lists[exact].setHead(q.lists[exact].search(m.key), m.next)
	m.next = nil
	q.count--
	if m.wild == nil {
		return
	}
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

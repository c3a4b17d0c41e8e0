package match

import "math/bits"

// A table maps keys to the two ends of a linked list that is not empty.
//
// A matched message inserts and deletes one entry. A Go map takes most of the
// time allowed for a whole message to do that, so this is a plain open-address
// table with linear probing.
type table[T any] struct {
	slots []slot[T] // a power of two, at most half full
	used  int
	shift uint8 // 64 - log2(len(slots))
}

type slot[T any] struct {
	key        Key
	head, tail *T // head is nil in a free slot
}

const (
	minSlots  = 16
	keptSlots = 1 << 16 // a larger table is dropped when it empties
)

// hash returns the slot at which the search for k begins. It keeps four consecutive tags
// together, since programs count through tags and a large table is not in the cache.
func (t *table[T]) hash(k Key) int {
	return int(uint64(k>>2)*0x9e3779b97f4a7c15>>(t.shift%64))&^3 | int(k&3)
}

// search returns the index of k's slot, or of the free one where it belongs.
func (t *table[T]) search(k Key) int {
	i := t.hash(k)
	for t.slots[i].head != nil && t.slots[i].key != k {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// find returns the index of k's slot, or -1. An index is valid until the next
// push or setHead.
func (t *table[T]) find(k Key) int {
	if t.used > 0 {
		if i := t.search(k); t.slots[i].head != nil {
			return i
		}
	}
	return -1
}

// push makes x the tail of k's list, and returns the old tail, which the
// caller links to it, or nil.
func (t *table[T]) push(k Key, x *T) *T {
	if 2*t.used >= len(t.slots) {
		t.grow()
	}
	s := &t.slots[t.search(k)]
	last := s.tail
	if last == nil {
		s.key, s.head = k, x
		t.used++
	}
	s.tail = x
	return last
}

// setHead replaces the head of the list in slot i. Nil frees the slot.
func (t *table[T]) setHead(i int, head *T) {
	if head != nil {
		t.slots[i].head = head
		return
	}
	// Move back each later entry of the run that would be cut off from its
	// hash slot by the hole, so that no tombstones are needed.
	mask := len(t.slots) - 1
	for j := (i + 1) & mask; t.slots[j].head != nil; j = (j + 1) & mask {
		if (j-t.hash(t.slots[j].key))&mask >= (j-i)&mask {
			t.slots[i] = t.slots[j]
			i = j
		}
	}
	t.slots[i] = slot[T]{}
	t.used--
	if t.used == 0 && len(t.slots) > keptSlots {
		t.slots = nil
	}
}

func (t *table[T]) grow() {
	old := t.slots
	t.slots = make([]slot[T], max(2*len(old), minSlots))
	t.shift = uint8(64 - bits.TrailingZeros(uint(len(t.slots))))
	for _, s := range old {
		if s.head != nil {
			t.slots[t.search(s.key)] = s
		}
	}
}

package match

import "math/bits"

// A table maps keys to the two ends of a linked list that is not empty.
//
// A matched message inserts and deletes one entry. A Go map takes most of the
// time allowed for a whole message to do that, so this is a plain hash table with
// chaining. A large one is not in the cache, so it is laid out for programs that count
// through their tags: those get consecutive buckets and, mostly, consecutive slots.
type table[T any] struct {
	buckets []int32   // the first slot of each chain; a power of two, and no fewer than used
	slots   []slot[T] // slot 0 is never used, so that 0 can end a chain
	free    int32     // the chain of the free slots
	used    int
	shift   uint8 // log2(len(buckets))
}

type slot[T any] struct {
	key        Key
	head, tail *T // nil in a free slot
	bucket     int32
	next       int32
}

const (
	minBuckets  = 16
	keptBuckets = 1 << 15 // a larger table is dropped when it empties
)

// hash returns k's bucket. The key's low bits choose it, after a rotation by a hash
// of the rest. So keys that differ only in those bits never collide, and others do so by chance.
func (t *table[T]) hash(k Key) int32 {
	const golden = 0x9e3779b97f4a7c15
	rest := uint64(k) >> (t.shift % 64) * golden
	rotation := (rest ^ rest>>32) * golden >> 32
	return int32((uint64(k) + rotation) & uint64(len(t.buckets)-1))
}

// find returns the index of k's slot, or -1.
func (t *table[T]) find(k Key) int {
	if t.used > 0 {
		for i := t.buckets[t.hash(k)]; i != 0; i = t.slots[i].next {
			if t.slots[i].key == k {
				return int(i)
			}
		}
	}
	return -1
}

// push makes x the tail of k's list, and returns the old tail, which the
// caller links to it, or nil.
func (t *table[T]) push(k Key, x *T) (last *T) {
	if t.used == len(t.buckets) {
		t.grow()
	}
	bucket := t.hash(k)
	first := &t.buckets[bucket]
	for i := *first; i != 0; i = t.slots[i].next {
		if s := &t.slots[i]; s.key == k {
			last, s.tail = s.tail, x
			return last
		}
	}
	i := t.free
	s := &t.slots[i]
	t.free = s.next
	s.key, s.head, s.tail, s.bucket = k, x, x, bucket
	s.next, *first = *first, i
	t.used++
	return nil
}

// setHead replaces the head of the list in slot i. Nil frees the slot.
func (t *table[T]) setHead(i int, head *T) {
	s := &t.slots[i]
	s.head = head
	if head != nil {
		return
	}
	link := &t.buckets[s.bucket]
	for int(*link) != i {
		link = &t.slots[*link].next
	}
	*link = s.next
	s.tail, s.next, t.free = nil, t.free, int32(i)
	t.used--
	if t.used == 0 && len(t.buckets) > keptBuckets {
		*t = table[T]{}
	}
}

// grow doubles a table that has no free slot.
func (t *table[T]) grow() {
	n, old := max(2*len(t.buckets), minBuckets), t.slots
	t.buckets, t.slots, t.shift = make([]int32, n), make([]slot[T], 1+n), uint8(bits.TrailingZeros(uint(n)))
	copy(t.slots, old)
	for i := n; i > 0; i-- {
		s, chain := &t.slots[i], &t.free
		if s.head != nil {
			s.bucket = t.hash(s.key)
			chain = &t.buckets[s.bucket]
		}
		s.next, *chain = *chain, int32(i)
	}
}

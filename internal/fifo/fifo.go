// Package fifo is a first-in, first-out queue that allocates nothing in steady
// use.
package fifo

// A Queue is a ring that grows as needed. Its zero value is empty, and it is
// not safe for concurrent use.
type Queue[T any] struct {
	ring  []T // its length is a power of two
	first int
	count int
}

// keptRing is the largest ring that an empty Queue holds on to.
const keptRing = 1 << 12

// Len returns the number of elements.
func (q *Queue[T]) Len() int { return q.count }

// At returns the place of the i'th element from the front, which is valid
// until the Queue changes.
func (q *Queue[T]) At(i int) *T { return &q.ring[(q.first+i)&(len(q.ring)-1)] }

// Front returns the oldest element.
func (q *Queue[T]) Front() T { return *q.At(0) }

// Back returns the newest element.
func (q *Queue[T]) Back() T { return *q.At(q.count - 1) }

// PopBack removes and returns the newest element.
func (q *Queue[T]) PopBack() T {
	var zero T
	x := q.Back()
	q.count--
	*q.At(q.count) = zero
	return x
}

// Push adds x at the back.
func (q *Queue[T]) Push(x T) {
	if q.count == len(q.ring) {
		q.grow()
	}
	*q.At(q.count) = x
	q.count++
}

func (q *Queue[T]) grow() {
	ring := make([]T, max(2*q.count, 4))
	n := copy(ring, q.ring[q.first:])
	copy(ring[n:], q.ring[:q.first])
	q.ring, q.first = ring, 0
}

// Pop removes and returns the oldest element.
func (q *Queue[T]) Pop() T {
	var zero T
	x := q.ring[q.first]
	q.ring[q.first] = zero
	q.first = (q.first + 1) & (len(q.ring) - 1)
	q.count--
	if q.count == 0 && len(q.ring) > keptRing {
		*q = Queue[T]{}
	}
	return x
}

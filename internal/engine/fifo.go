package engine

// A fifo is a queue in a ring that grows as needed.
type fifo[T any] struct {
	ring  []T // a power of two
	first int
	count int
}

// keptRing is the largest ring that an empty fifo holds on to.
const keptRing = 1 << 12

func (q *fifo[T]) len() int { return q.count }

// at returns the place of the i'th element from the front.
func (q *fifo[T]) at(i int) *T { return &q.ring[(q.first+i)&(len(q.ring)-1)] }

func (q *fifo[T]) front() T { return *q.at(0) }

func (q *fifo[T]) push(x T) {
	if q.count == len(q.ring) {
		ring := make([]T, max(2*q.count, 4))
		n := copy(ring, q.ring[q.first:])
		copy(ring[n:], q.ring[:q.first])
		q.ring, q.first = ring, 0
	}
	*q.at(q.count) = x
	q.count++
}

func (q *fifo[T]) pop() T {
	var zero T
	x := *q.at(0)
	*q.at(0) = zero
	q.first = (q.first + 1) & (len(q.ring) - 1)
	q.count--
	if q.count == 0 && len(q.ring) > keptRing {
		*q = fifo[T]{}
	}
	return x
}

// removeAt takes out the i'th element, in time proportional to i.
func (q *fifo[T]) removeAt(i int) {
	for ; i > 0; i-- {
		*q.at(i) = *q.at(i - 1)
	}
	q.pop()
}

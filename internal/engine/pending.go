package engine

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fifo"
)

// A pendingQueue holds the sends whose first frame has not left, oldest first. Any of them
// can be cancelled in O(1) time: an Op's Handle is its position, and it leaves a hole there.
type pendingQueue struct {
	places fifo.Queue[*outbound] // nil is a hole, which is never at the front
	front  uintptr               // the position of the first place
	count  int                   // of sends
}

func (q *pendingQueue) Len() int { return q.count }

func (q *pendingQueue) Front() *outbound { return q.places.Front() }

func (q *pendingQueue) Push(s *outbound) {
	s.op.Handle = q.front + uintptr(q.places.Len())
	q.places.Push(s)
	q.count++
}

func (q *pendingQueue) Pop() *outbound { return q.take(0) }

// Remove takes out the send of an Op, which may be any. It returns nil if there is none.
func (q *pendingQueue) Remove(op *fabric.Op) *outbound {
	i := op.Handle - q.front
	if i >= uintptr(q.places.Len()) {
		return nil
	}
	if s := *q.places.At(int(i)); s == nil || s.op != op {
		return nil
	}
	s := q.take(int(i))
	if q.places.Len() > 2*q.count {
		q.closeHoles()
	}
	return s
}

func (q *pendingQueue) take(i int) *outbound {
	s := *q.places.At(i)
	*q.places.At(i) = nil
	q.count--
	for q.places.Len() > 0 && q.places.Front() == nil {
		q.places.Pop()
		q.front++
	}
	return s
}

// closeHoles moves every send to the back in turn, and leaves the holes behind.
func (q *pendingQueue) closeHoles() {
	q.count = 0
	for range q.places.Len() {
		s := q.places.Pop()
		q.front++
		if s != nil {
			q.Push(s)
		}
	}
}

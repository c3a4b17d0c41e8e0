// Package flush orders flushes, for the engine and every back end. A flush waits for the
// operations that were started before it, and for no later one.
//
// A [Queue] does that for one peer. A [Call] joins the parts of a flush of several peers.
// Neither is safe for concurrent use, and neither allocates in steady use.
package flush

import "github.com/weft-hpc/weft/internal/fifo"

// A Group names the operations that were started between two flushes.
type Group uint64

// A Queue holds one peer's flushes, of type F, until the operations before each have ended.
// Those may end in any order. The zero Queue is empty.
//
// A pending operation joins the open group. Each flush closes that group and opens the next.
type Queue[F any] struct {
	closed fifo.Queue[closedGroup[F]]
	oldest Group // the front of closed, or the open group if none is closed
	open   int   // operations pending in the open group
}

type closedGroup[F any] struct {
	pending int
	flush   F
}

// Join counts an operation as pending, and returns what to pass to Leave when it ends.
func (q *Queue[F]) Join() Group {
	q.open++
	return q.oldest + Group(q.closed.Len())
}

// Leave counts an operation as ended. The caller then pops the flushes that are ready.
func (q *Queue[F]) Leave(g Group) {
	if i := int(g - q.oldest); i < q.closed.Len() {
		q.closed.At(i).pending--
	} else {
		q.open--
	}
}

// LeaveAll counts every pending operation as ended. None of them may Leave afterwards.
func (q *Queue[F]) LeaveAll() {
	q.open = 0
	for i := range q.closed.Len() {
		q.closed.At(i).pending = 0
	}
}

// Idle reports whether no operation is pending and no flush is queued.
func (q *Queue[F]) Idle() bool { return q.open == 0 && q.closed.Len() == 0 }

// Push queues a flush behind the operations that are pending now. It may be ready at once.
func (q *Queue[F]) Push(flush F) {
	q.closed.Push(closedGroup[F]{q.open, flush})
	q.open = 0
}

// Ready reports whether there is a flush that waits for no operation.
func (q *Queue[F]) Ready() bool { return q.closed.Len() > 0 && q.closed.At(0).pending == 0 }

// Pop removes and returns the oldest flush, which must be ready.
func (q *Queue[F]) Pop() F {
	q.oldest++
	return q.closed.Pop().flush
}

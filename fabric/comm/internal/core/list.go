package core

import (
	"iter"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A List holds unfinished operations, oldest first. An operation is in at most one, and
// leaves it as it finishes. Every operation on the fabric is listed, or is a pooled
// receive, so that Close can find it.
type List struct {
	first, last *Operation
}

// Empty reports whether every operation that was added has finished.
func (l *List) Empty() bool { return l.first == nil }

// Oldest returns the first operation, or nil.
func (l *List) Oldest() *Operation { return l.first }

// Add appends an operation.
func (l *List) Add(op *Operation) {
	op.list, op.prev = l, l.last
	if l.last != nil {
		l.last.next = op
	} else {
		l.first = op
	}
	l.last = op
}

func (l *List) remove(op *Operation) {
	if op.prev != nil {
		op.prev.next = op.next
	} else {
		l.first = op.next
	}
	if op.next != nil {
		op.next.prev = op.prev
	} else {
		l.last = op.prev
	}
	op.list, op.prev, op.next = nil, nil, nil
}

// All yields the operations. The loop's body may finish the one that it is given.
func (l *List) All() iter.Seq[*Operation] {
	return func(yield func(*Operation) bool) {
		for op := l.first; op != nil; {
			next := op.next
			if !yield(op) {
				return
			}
			op = next
		}
	}
}

// Abandon fails every operation, once the fabric has closed and so will finish none.
func (l *List) Abandon() {
	for l.first != nil {
		l.first.Complete(errs.ErrJobClosed)
	}
}

package core

// What WaitAny remembers of its requests. Each pending one is watched, and tells the set when
// it completes, so the wait itself looks at none. A program calls WaitAny over and over on
// much the same slice, so the watches outlast the call. The next call compares its slice with
// the last, at the speed of memory, and visits only the entries that differ.

import (
	"math/bits"
	"weak"

	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
)

// A waitSet serves one call of WaitAny or WaitSome at a time. Every method needs its worker's lock.
type waitSet struct {
	worker  *Worker
	known   []*Request // by index: nil, a request that is watched, or completed
	watches []watch    // by index
	lowest  int        // the lowest index that has completed since the last update
	waiters progress.Queue
	self    weak.Pointer[waitSet]
}

// completed takes the place of a request that has, and differs from any of the program's.
var completed = new(Request)

// A watch is one of a set's entries, in the list of the operation that it waits for.
type watch struct {
	set   *waitSet
	index int
	next  *watch
	link  **watch // the pointer to it in that list, or nil if it is in none
}

func (w *watch) start(op *Operation) {
	w.next, w.link = op.watches, &op.watches
	if w.next != nil {
		w.next.link = &w.next
	}
	op.watches = w
}

func (w *watch) stop() {
	if w.link == nil {
		return
	}
	*w.link = w.next
	if w.next != nil {
		w.next.link = w.link
	}
	w.next, w.link = nil, nil
}

// tellWatches follows the completion of op's request.
func (op *Operation) tellWatches() {
	for op.watches != nil {
		s, index := op.watches.set, op.watches.index
		op.watches.stop()
		s.known[index], s.lowest = completed, min(s.lowest, index)
		op.worker.Broadcast(&s.waiters)
	}
}

// update makes the set watch reqs, from an index on. It stops at a request that is complete or is
// another worker's, and returns its index, or else len(reqs).
func (s *waitSet) update(reqs []*Request, from int) int {
	s.lowest = len(reqs)
	for i := from; ; i++ {
		i += firstDifference(reqs[i:], s.known[i:])
		if i == len(reqs) {
			return i
		}
		r := reqs[i]
		if r != nil && (!r.guardedBy(s.worker) || !r.pendingLocked()) {
			return i
		}
		s.known[i] = r
		s.watches[i].stop()
		if r != nil {
			r.previewLoanLocked()
			s.watches[i].start(r.op)
		}
	}
}

// A block is as many requests as are compared at once, with vector instructions.
type block = [64]*Request

// firstDifference returns the first index at which b differs from a, or else len(a).
// B is at least as long.
func firstDifference(a, b []*Request) int {
	i := 0
	for len(a)-i >= len(block{}) && *(*block)(a[i:]) == *(*block)(b[i:]) {
		i += len(block{})
	}
	for i < len(a) && a[i] == b[i] {
		i++
	}
	return i
}

var allNil block

// firstNotNil returns the index of the first request that is not nil, or else len(reqs).
func firstNotNil(reqs []*Request) int {
	i := 0
	for len(reqs)-i >= len(allNil) && *(*block)(reqs[i:]) == allNil {
		i += len(allNil)
	}
	for i < len(reqs) && reqs[i] == nil {
		i++
	}
	return i
}

// A waitSetPool holds the sets that no call is using, by the logarithm of their size, so that
// a wait for a few requests leaves the set of a wait for many as it is. Its pointers are weak:
// a set that watches nothing is the collector's. The worker's lock guards it.
type waitSetPool [bits.UintSize][]weak.Pointer[waitSet]

// get returns a set with room for n requests: the last to have been put, if it is still there.
func (p *waitSetPool) get(w *Worker, n int) *waitSet {
	class := bits.Len(uint(n - 1))
	for last := len(p[class]) - 1; last >= 0; last-- {
		s := p[class][last].Value()
		p[class] = p[class][:last]
		if s != nil {
			return s
		}
	}
	s := &waitSet{worker: w, known: make([]*Request, 1<<class), watches: make([]watch, 1<<class)}
	s.self = weak.Make(s)
	for i := range s.watches {
		s.watches[i] = watch{set: s, index: i}
	}
	return s
}

func (p *waitSetPool) put(s *waitSet) {
	class := bits.Len(uint(len(s.known) - 1))
	p[class] = append(p[class], s.self)
}

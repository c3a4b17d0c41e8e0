package rma

// Accesses on the timeline. A traced job counts as disturbed, so the fast paths need not look.

import (
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// traceMapped starts the span of an access to mapped memory, and returns what ends it with the
// access's error. Both take the lock, and so must be called outside the window's gate.
func (w *Window) traceMapped(verb *core.Verb, bytes, rank, off int) (end func(error)) {
	worker := w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	endLocked := w.team.Call(verb, rank, off).TraceLocked(trace.Access, bytes)
	return func(err error) {
		worker.Lock()
		defer worker.Unlock()
		endLocked(err)
	}
}

// beginTracedLocked calls begin within a span, which ends when op does.
func (a *access) beginTracedLocked(op *core.Operation, begin func(*core.Operation)) {
	bytes := len(a.buf)
	if a.call.Verb == verbAtomic {
		bytes = a.window.elemSize
	}
	end := a.call.TraceLocked(trace.Access, bytes)
	begin(op)
	op.EndSpanWith(end)
}

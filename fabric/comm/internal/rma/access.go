package rma

// The general path of a one-sided call: it checks the arguments, takes the lock, and
// chooses between the fabric's own operations and messages.

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/word"
)

// The verbs of one-sided calls. A Call's Tag is the offset.
var (
	VerbPut        = &core.Verb{Name: "put", Preposition: "to", TagName: "offset", Irrevocable: true, Needs: core.NeedsNothing}
	VerbGet        = &core.Verb{Name: "get", Preposition: "from", TagName: "offset", Irrevocable: true, Needs: core.NeedsNothing}
	verbAtomic     = &core.Verb{Name: "atomic", Preposition: "at", TagName: "offset", Irrevocable: true, Needs: core.NeedsNothing}
	verbAccumulate = &core.Verb{Name: "accumulate", Preposition: "to", TagName: "offset", Irrevocable: true, Needs: core.NeedsNothing}
	verbFlush      = &core.Verb{Name: "flush", Preposition: "to", Irrevocable: true, Needs: core.NeedsNothing}
)

// An access is the arguments of a one-sided call.
type access struct {
	call   core.Call
	window *Window
	buf    []byte
	target *target // nil for ProcNull
	err    error   // why the arguments are refused
}

// newAccess checks a call on count elements.
func (w *Window) newAccess(verb *core.Verb, buf []byte, count, rank, off int) access {
	if w.unset() {
		return access{err: fmt.Errorf("%s: %w", verb.Name, errNilWindow)}
	}
	a := access{call: w.team.Call(verb, rank, off), window: w, buf: buf}
	switch {
	case w.team.Has(rank):
		a.target = &w.targets[rank]
		if off < 0 || count > a.target.length-off {
			a.err = errs.Invalidf("%d elements do not fit there in an array of %d", count, a.target.length)
		}
	case rank != core.ProcNull:
		a.err = w.team.CheckRank("rank", rank)
	}
	return a
}

// byteOffset returns where the access begins in the target's array.
func (a *access) byteOffset() int { return a.call.Tag * a.window.elemSize }

// peer returns the target's job rank.
func (a *access) peer() int { return a.call.Team.JobRank(a.call.Rank) }

// check returns why a blocking access may not start, or nil.
func (a *access) check(ctx context.Context) error {
	if a.err == nil {
		a.err = errs.CheckContext(ctx)
	}
	return a.call.Wrap(a.err)
}

// run is a blocking access, which begin starts. A put or an accumulate may stay in the fabric until
// the next poll, as an Isend does, so that a burst of them shares a write.
func (a *access) run(ctx context.Context, begin func(*core.Operation)) error {
	if err := a.check(ctx); err != nil {
		return err
	}
	worker := a.call.Team.Worker()
	worker.Lock()
	defer worker.Unlock()
	_, err := a.startLocked(begin).Result(ctx)
	return err
}

// startLocked returns the access's operation, which the caller owns. It calls begin to start
// that, unless the access is refused or has nothing to move.
func (a *access) startLocked(begin func(*core.Operation)) *core.Operation {
	t := a.call.Team
	op := t.Worker().NewOperation(a.call)
	op.Status = core.Status{Source: a.call.Rank, Bytes: len(a.buf)}
	err := a.window.checkOpenLocked()
	if a.target == nil {
		op.Status = core.NullStatus
	} else if err == nil {
		err = t.CheckAliveLocked(a.call.Rank)
	}
	if err != nil || a.target == nil || len(a.buf) == 0 {
		op.Complete(err)
		return op
	}
	if a.window.traced {
		a.beginTracedLocked(op, begin)
	} else {
		begin(op)
	}
	if op.Finished() && (a.call.Verb == VerbGet || a.call.Verb == verbAtomic) {
		f := a.window.feature
		f.immediateReads++
		if f.immediateReads%readsPerPoll == 0 {
			t.Worker().Poll()
		}
	}
	return op
}

// beginCopyLocked starts a put or a get.
func (a *access) beginCopyLocked(op *core.Operation) {
	switch {
	case a.window.native != nil:
		a.copyNativelyLocked(op)
	case a.call.Verb == VerbPut:
		a.sendDataLocked(op, actionPut, 0)
	default:
		op.Buf = a.buf
		a.askLocked(op, accessHeader{action: actionGet, value: uint64(len(a.buf))}, nil)
	}
}

func (w *Window) fetchUnmapped(ctx context.Context, rank, off int, update fabric.Atomic) (uint64, error) {
	old := bufpool.Get(8)
	clear(old.Bytes)
	a := w.newAccess(verbAtomic, old.Bytes, 1, rank, off)
	err := a.run(ctx, func(op *core.Operation) {
		op.Buf = old.Bytes[:w.elemSize]
		if w.hasNativeAtomics() {
			a.fetchNativelyLocked(op, update)
		} else {
			a.askAtomicLocked(op, update)
		}
	})
	if err != nil {
		return 0, err // the operation may still have the buffer
	}
	defer old.Free()
	return word.Load(old.Bytes[:w.elemSize]), nil
}

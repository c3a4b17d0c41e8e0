package rma

// The calls that read and write a window. Each first tries mapped memory, which needs no
// lock. Anything else, bad arguments included, becomes an access.

import (
	"cmp"
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/word"
)

// Copy is a blocking put or get of count elements.
func (w *Window) Copy(ctx context.Context, verb *core.Verb, buf []byte, count, rank, off int) error {
	if !w.isMapped(count, rank, off) {
		return w.copyUnmapped(ctx, verb, buf, count, rank, off)
	}
	memory := w.targets[rank].memory[off*w.elemSize:]
	switch {
	case errs.CheckContext(ctx) != nil || w.disturbed.Load() || !w.gate.Enter():
		return w.copyPatiently(ctx, verb, buf, count, rank, off)
	case verb == VerbPut:
		cacheline.Copy(memory, buf)
		w.gate.Leave()
	default:
		cacheline.Copy(buf, memory)
		w.pollNowAndThen(w.gate.LeaveCounted())
	}
	return nil
}

func (w *Window) copyUnmapped(ctx context.Context, verb *core.Verb, buf []byte, count, rank, off int) error {
	a := w.newAccess(verb, buf, count, rank, off)
	return a.run(ctx, a.beginCopyLocked)
}

// copyPatiently is Copy on mapped memory, for any state of the window and the job.
func (w *Window) copyPatiently(ctx context.Context, verb *core.Verb, buf []byte, count, rank, off int) (err error) {
	if w.traced {
		end := w.traceMapped(verb, len(buf), rank, off)
		defer func() { end(err) }()
	}
	memory := w.enter(ctx, count, rank, off)
	if memory == nil {
		return w.whyRefused(ctx, verb, rank, off)
	}
	if verb == VerbPut {
		cacheline.Copy(memory, buf)
	} else {
		cacheline.Copy(buf, memory)
	}
	w.pollNowAndThen(w.gate.LeaveCounted())
	return nil
}

// StartCopy starts a Copy. Mapped memory is copied or refused at once.
func (w *Window) StartCopy(verb *core.Verb, buf []byte, count, rank, off int) *core.Request {
	if w.isMapped(count, rank, off) {
		err := w.Copy(context.Background(), verb, buf, count, rank, off)
		return core.FinishedRequest(core.Status{Source: rank, Bytes: len(buf)}, err)
	}
	a := w.newAccess(verb, buf, count, rank, off)
	if a.err != nil {
		return core.FailedRequest(a.call.Wrap(a.err))
	}
	worker := w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	return a.startLocked(a.beginCopyLocked).NewRequest()
}

// Fetch applies an atomic to one element, and returns its old value. It has tryWithPermit written
// out, since those calls would add a fifth to its time.
func (w *Window) Fetch(ctx context.Context, rank, off int, update fabric.Atomic) (uint64, error) {
	if errs.CheckContext(ctx) != nil || !w.isMapped(1, rank, off) {
		return w.fetchUnmapped(ctx, rank, off, update)
	}
	target := &w.targets[rank]
	if !w.isUndisturbed() {
		return w.fetchPatiently(ctx, rank, off, update)
	}
	lane := w.permits.TakeLane()
	if lane == nil {
		return w.fetchPatiently(ctx, rank, off, update)
	}
	var old uint64
	switch {
	case !lane.Announce(&target.array):
		lane.Release()
		return w.fetchPatiently(ctx, rank, off, update)
	case update.Kind == fabric.AtomicAdd && w.elemSize == 8:
		old = word.Add64(target.memory[8*off:], update.Operand)
	default:
		old = word.Apply(target.memory[off*w.elemSize:][:w.elemSize], update)
	}
	w.pollNowAndThen(lane.Release())
	return old, nil
}

// fetchPatiently is Fetch on mapped memory, for any state of the array's lock and the job.
func (w *Window) fetchPatiently(ctx context.Context, rank, off int, update fabric.Atomic) (old uint64, err error) {
	if w.traced {
		end := w.traceMapped(verbAtomic, w.elemSize, rank, off)
		defer func() { end(err) }()
	}
	for tries := 0; ; tries++ {
		memory := w.enter(ctx, 1, rank, off)
		if memory == nil {
			return 0, w.whyRefused(ctx, verbAtomic, rank, off)
		}
		done := w.tryAtomics(&w.targets[rank].array, func() { old = word.Apply(memory[:w.elemSize], update) })
		w.pollNowAndThen(w.gate.LeaveCounted())
		if done {
			return old, nil
		}
		w.awaitHolder(tries)
	}
}

// awaitHolder comes between tries of an array's lock. Its poll yields the core, and may learn
// that the holder has died.
func (w *Window) awaitHolder(tries int) {
	w.poll()
	backOff(tries)
}

// whyRefused returns why enter has failed for a range that is mapped.
func (w *Window) whyRefused(ctx context.Context, verb *core.Verb, rank, off int) error {
	a := w.newAccess(verb, nil, 0, rank, off)
	return a.run(ctx, nil)
}

// YieldToHolder follows a compare-and-swap that found another value. The caller is likely
// to be spinning on a lock, whose holder may be waiting for this core.
func (w *Window) YieldToHolder() { w.team.Job().YieldIfOversubscribed() }

// Accumulate implements comm.Accumulate, for count elements. KindErr is why the program's
// operation is refused, if it is.
func (w *Window) Accumulate(ctx context.Context, src []byte, count, rank, off int, kind fabric.AtomicKind, kindErr error) error {
	if kindErr != nil {
		a := w.newAccess(verbAccumulate, src, count, rank, off)
		return a.call.Wrap(cmp.Or(a.err, kindErr))
	}
	if w.isMapped(count, rank, off) {
		target := &w.targets[rank]
		if count <= maxAtomicElements && errs.CheckContext(ctx) == nil && w.isUndisturbed() &&
			w.tryWithPermit(&target.array, func() { word.Accumulate(target.memory[off*w.elemSize:], src, kind, w.elemSize) }) {
			return nil
		}
		return w.accumulatePatiently(ctx, src, rank, off, kind)
	}
	a := w.newAccess(verbAccumulate, src, count, rank, off)
	return a.run(ctx, func(op *core.Operation) {
		if w.hasNativeAtomics() && kind != word.AddFloat {
			a.accumulateNativelyLocked(op, kind)
		} else {
			a.sendDataLocked(op, actionAccumulate, kind)
		}
	})
}

// accumulatePatiently is Accumulate on mapped memory, for any length and any state of the array's lock.
func (w *Window) accumulatePatiently(ctx context.Context, src []byte, rank, off int, kind fabric.AtomicKind) (err error) {
	if w.traced {
		end := w.traceMapped(verbAccumulate, len(src), rank, off)
		defer func() { end(err) }()
	}
	target := &w.targets[rank]
	left := accumulation{target.memory[off*w.elemSize:], src, kind}
	for tries := 0; w.enter(ctx, 0, rank, off) != nil; tries++ {
		before := len(left.src)
		done := w.tryAccumulate(&target.array, &left)
		w.gate.Leave()
		if done {
			return nil
		}
		if len(left.src) < before {
			tries = 0
		}
		w.awaitHolder(tries)
	}
	if len(left.src) < len(src) {
		return w.accumulateInFlight(ctx, src, rank, off, left)
	}
	return w.whyRefused(ctx, verbAccumulate, rank, off)
}

// accumulateInFlight is for an accumulate that has been interrupted after it began. If its context
// is the cause, what is left takes effect in the background.
func (w *Window) accumulateInFlight(ctx context.Context, src []byte, rank, off int, left accumulation) error {
	a, worker := w.newAccess(verbAccumulate, src, 0, rank, off), w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	_, err := a.startLocked(func(op *core.Operation) {
		target := a.target
		w.feature.retryLater(line{array: target}, &w.active, op.Complete, func() bool {
			done := w.tryAccumulate(&target.array, &left)
			if done {
				op.Finish()
			}
			return done
		})
	}).Result(ctx)
	return err
}

// isMapped reports whether count elements of a member's array, from an offset on, are in
// mapped memory.
func (w *Window) isMapped(count, rank, off int) bool {
	if w == nil || uint(rank) >= uint(len(w.targets)) {
		return false
	}
	target := &w.targets[rank]
	return target.memory != nil && off >= 0 && count <= target.length-off
}

// enter returns a member's memory from an offset on, or nil unless count elements may be
// touched there now. The caller must leave the window's gate when it has done so.
func (w *Window) enter(ctx context.Context, count, rank, off int) []byte {
	if !w.isMapped(count, rank, off) {
		return nil
	}
	memory := w.targets[rank].memory[off*w.elemSize:]
	if errs.CheckContext(ctx) != nil || w.disturbed.Load() && !w.mayReach(rank) || !w.gate.Enter() {
		return nil
	}
	return memory
}

// isUndisturbed reports whether the window takes calls, and is not disturbed.
func (w *Window) isUndisturbed() bool { return !w.gate.Closed() && !w.disturbed.Load() }

func (w *Window) mayReach(rank int) bool {
	worker := w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	return w.team.CheckRevokedLocked() == nil && w.team.CheckAliveLocked(rank) == nil
}

// readsPerPoll is how many gets and atomics that complete within their call are made for
// each poll of the fabric. The program may be repeating one until a peer changes the
// word, and that peer may need this rank to serve its access, or to yield the core.
const readsPerPoll = 256

// pollNowAndThen follows a get or an atomic on mapped memory, given the count of those.
func (w *Window) pollNowAndThen(reads uint32) {
	if reads%readsPerPoll == 0 {
		w.poll()
	}
}

func (w *Window) poll() {
	worker := w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	worker.Poll()
}

package comm

import (
	"context"
	"fmt"
	"runtime"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/word"
)

// Word is any integer type of 32 or 64 bits.
type Word interface {
	~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint | ~uintptr
}

// FetchAdd atomically adds v to the element at off in a member's array, and
// returns its old value. It has taken effect when it returns.
func FetchAdd[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.core().fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicAdd, Operand: uint64(v)})
	return T(old), err
}

// FetchAnd is like [FetchAdd], for a bitwise and.
func FetchAnd[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.core().fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicAnd, Operand: uint64(v)})
	return T(old), err
}

// FetchOr is like [FetchAdd], for a bitwise or.
func FetchOr[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.core().fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicOr, Operand: uint64(v)})
	return T(old), err
}

// FetchXor is like [FetchAdd], for a bitwise exclusive or.
func FetchXor[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.core().fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicXor, Operand: uint64(v)})
	return T(old), err
}

// Swap is like [FetchAdd], but stores v.
func Swap[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.core().fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicSwap, Operand: uint64(v)})
	return T(old), err
}

// CompareAndSwap is like [Swap], but stores new only if the element equals old.
// It returns what the element was.
func CompareAndSwap[T Word](ctx context.Context, w *Window[T], rank, off int, old, new T) (T, error) {
	was, err := w.core().fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicCompareSwap, Operand: uint64(new), Compare: uint64(old)})
	if err == nil && T(was) != old {
		w.team.job.letOthersRun()
	}
	return T(was), err
}

// letOthersRun follows a failed compare-and-swap. The caller is likely to spin
// on a lock, whose holder may be waiting for this core.
func (j *Job) letOthersRun() {
	switch j.crowd {
	case progress.OversubscribedProcess:
		runtime.Gosched()
	case progress.OversubscribedHost:
		host.Yield()
	}
}

// oneWord stands for an atomic's buffer, which the caller does not have.
var oneWord [8]byte

// fetch has enter written out, to save a call.
func (w *window) fetch(ctx context.Context, rank, off int, update fabric.Atomic) (uint64, error) {
	if usable(ctx) != nil || !w.maps(1, rank, off) || w.anyDead() && w.isDead(rank) || !w.gate.Enter() {
		return w.fetchRemotely(ctx, rank, off, update)
	}
	old := word.Apply(w.targets[rank].memory[off*w.elem:][:w.elem], update)
	w.afterRead(w.gate.LeaveCounted())
	return old, nil
}

func (w *window) fetchRemotely(ctx context.Context, rank, off int, update fabric.Atomic) (uint64, error) {
	a := w.access(verbAtomic, oneWord[:], 1, rank, off)
	if err := a.refusal(ctx); err != nil {
		return 0, err
	}

	d := w.team.job.driver
	d.Lock()
	defer d.Unlock()
	result := bufpool.Get(w.elem)
	clear(result.Bytes)
	_, err := a.start(func(op *operation) {
		if op.Buf = result.Bytes; w.nativeAtomics() {
			a.updateNatively(op, a.offset(), update)
		} else {
			a.askAtomic(op, update)
		}
	}).await(ctx)
	if err != nil {
		return 0, err // the operation may still have the buffer
	}
	defer result.Free()
	return word.Load(result.Bytes), nil
}

// An Accum is the operation of an [Accumulate].
type Accum uint8

// Only AccumSum applies to floating-point numbers.
const (
	AccumSum Accum = iota
	AccumAnd
	AccumOr
	AccumXor
)

var accums = [...]struct {
	name string
	kind fabric.AtomicKind
}{
	AccumSum: {"AccumSum", fabric.AtomicAdd},
	AccumAnd: {"AccumAnd", fabric.AtomicAnd},
	AccumOr:  {"AccumOr", fabric.AtomicOr},
	AccumXor: {"AccumXor", fabric.AtomicXor},
}

// String returns the operation's name.
func (op Accum) String() string {
	if int(op) >= len(accums) {
		return fmt.Sprintf("Accum(%d)", uint8(op))
	}
	return accums[op].name
}

// Accumulate combines src into a member's array from offset off, each element
// atomically, with no round trip. Like [Window.Put], it returns when src may be
// reused, and has taken effect after [Window.Flush]. An op that does not apply to
// T gives [ErrInvalid].
func Accumulate[T Number](ctx context.Context, w *Window[T], src []T, rank, off int, op Accum) error {
	a := w.core().access(verbAccumulate, bytesOf(src), len(src), rank, off)
	half := T(1)
	half /= 2
	return a.accumulate(ctx, op, half != 0)
}

func (a *access) accumulate(ctx context.Context, how Accum, float bool) error {
	kind := word.AddFloat
	switch {
	case a.err != nil:
	case int(how) >= len(accums):
		a.err = invalidf("there is no %v", how)
	case !float:
		kind = accums[how].kind
	case how != AccumSum:
		a.err = invalidf("%v does not apply to floating-point numbers", how)
	}
	if err := a.refusal(ctx); err != nil {
		return err
	}
	w := a.window
	if memory := w.enter(ctx, len(a.buf)/w.elem, a.peer, a.tag); memory != nil {
		word.Accumulate(memory, a.buf, kind, w.elem)
		w.gate.Leave()
		return nil
	}

	d := w.team.job.driver
	d.Lock()
	defer d.Unlock()
	_, err := a.start(func(op *operation) {
		if w.nativeAtomics() && !float {
			a.accumulateNatively(op, kind)
		} else {
			a.sendData(op, accessAccumulate, kind)
		}
	}).await(ctx)
	d.FlushDeferred()
	return err
}

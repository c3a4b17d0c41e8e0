package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/word"
)

// Word is any integer type of 32 or 64 bits.
type Word interface {
	~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint | ~uintptr
}

// FetchAdd atomically adds v to the element at off in a member's array, and
// returns its old value. It has taken effect when it returns.
func FetchAdd[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.rma().Fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicAdd, Operand: uint64(v)})
	return T(old), err
}

// FetchAnd is like [FetchAdd], for a bitwise and.
func FetchAnd[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.rma().Fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicAnd, Operand: uint64(v)})
	return T(old), err
}

// FetchOr is like [FetchAdd], for a bitwise or.
func FetchOr[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.rma().Fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicOr, Operand: uint64(v)})
	return T(old), err
}

// FetchXor is like [FetchAdd], for a bitwise exclusive or.
func FetchXor[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.rma().Fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicXor, Operand: uint64(v)})
	return T(old), err
}

// Swap is like [FetchAdd], but stores v.
func Swap[T Word](ctx context.Context, w *Window[T], rank, off int, v T) (T, error) {
	old, err := w.rma().Fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicSwap, Operand: uint64(v)})
	return T(old), err
}

// CompareAndSwap is like [Swap], but stores new only if the element equals old.
// It returns what the element was.
func CompareAndSwap[T Word](ctx context.Context, w *Window[T], rank, off int, old, new T) (T, error) {
	was, err := w.rma().Fetch(ctx, rank, off, fabric.Atomic{Kind: fabric.AtomicCompareSwap, Operand: uint64(new), Compare: uint64(old)})
	if err == nil && T(was) != old {
		w.rma().YieldToHolder()
	}
	return T(was), err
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
	isFloat := T(1)/T(2) != 0
	kind, err := op.atomicKind(isFloat)
	return w.rma().Accumulate(ctx, datatype.Bytes(src), len(src), rank, off, kind, err)
}

func (op Accum) atomicKind(isFloat bool) (fabric.AtomicKind, error) {
	switch {
	case int(op) >= len(accums):
		return 0, errs.Invalidf("there is no %v", op)
	case !isFloat:
		return accums[op].kind, nil
	case op != AccumSum:
		return 0, errs.Invalidf("%v does not apply to floating-point numbers", op)
	}
	return word.AddFloat, nil
}

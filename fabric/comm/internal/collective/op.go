package collective

// Ops, and how comm's own are told from a program's. Go cannot compare functions, and in generic
// code even the name of comm.Sum[T] is that of a wrapper which the compiler has made. So an Op that
// may be built in is asked:
//
//  1. probe calls it on empty slices, the first with room for one element.
//  2. A built-in Op writes its identity there if probe is its caller. Stack traces leave out the compiler's
//     wrappers, but not a program's own, which might do more than it does.

import (
	"reflect"
	"runtime"
	"strings"
	"unsafe"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// A Combiner is an [Op] of any element type.
type Combiner interface {
	combine(acc, in []byte)
	onIntegers() bool // or on bools
	code() uintptr    // the address of the function
	key() opKey
	hasKey(*opKey) bool
	elemType() reflect.Type
	probe() BuiltIn
}

// A BuiltIn says which of comm's own an Op is. On integers, each gives the same bits in any order.
type BuiltIn uint8

// Each has the name of its function.
const (
	notBuiltIn BuiltIn = iota
	Sum
	Prod
	Min
	Max
	And
	Or
	Xor
	MinLoc
	MaxLoc
)

// String takes any number, since that may have come from a peer.
func (b BuiltIn) String() string {
	if b < Sum || b > MaxLoc {
		return "another Op"
	}
	return [...]string{"Sum", "Prod", "Min", "Max", "And", "Or", "Xor", "MinLoc", "MaxLoc"}[b-Sum]
}

// An Op is a comm.Op.
type Op[T any] func(acc, in []T)

func (op Op[T]) combine(acc, in []byte) { op(datatype.Elements[T](acc), datatype.Elements[T](in)) }

func (Op[T]) elemType() reflect.Type { return reflect.TypeFor[T]() }

func (op Op[T]) onIntegers() bool {
	kind := op.elemType().Kind()
	return reflect.Bool <= kind && kind <= reflect.Uintptr
}

// code relies on a func value being a pointer to a word that holds the function's address, as it has been since
// Go 1.1. Package reflect would take a tenth of a short reduction's time to read that word. The Op is not nil.
func (op Op[T]) code() uintptr { return **(**uintptr)(unsafe.Pointer(&op)) }

// An opKey tells Ops apart, and does not keep alive what one refers to. Generic code is shared between types, so
// the address is not enough.
type opKey struct {
	code  uintptr
	typed Combiner // a nil Op of the same type, which is faster to compare than a reflect.Type
}

func (op Op[T]) key() opKey { return opKey{op.code(), Op[T](nil)} }

func (op Op[T]) hasKey(k *opKey) bool {
	_, sameType := k.typed.(Op[T])
	return sameType && op.code() == k.code
}

func (op Op[T]) probe() BuiltIn {
	defer func() { _ = recover() }() // a program's Op need not expect empty slices
	answer := make([]T, 1)
	op(answer[:0], nil)
	return BuiltIn(datatype.Bytes(answer)[0])
}

// AnswerProbe is called by each Op that is built in.
func AnswerProbe[T any](acc []T, identity BuiltIn) {
	if len(acc) == 0 && cap(acc) == 1 && opWasCalledByProbe() {
		datatype.Bytes(acc[:1])[0] = byte(identity)
	}
}

func opWasCalledByProbe() bool {
	var caller [1]uintptr
	const skipped = 4 // Callers, this function, AnswerProbe and the Op
	frame, _ := runtime.CallersFrames(caller[:runtime.Callers(skipped, caller[:])]).Next()
	return strings.HasSuffix(frame.Function, "/comm/internal/collective.Op[...].probe")
}

// identify probes each function once, and only if it is generic, as comm's own all are.
func (x *Exchange) identify(op Combiner) BuiltIn {
	answers := x.state.feature.builtInOps
	identity, known := answers[op.code()]
	if known {
		return identity
	}
	if strings.Contains(runtime.FuncForPC(op.code()).Name(), "[...]") {
		x.WithoutLock(func() { identity = op.probe() })
	}
	answers[op.code()] = identity
	return identity
}

package collective

// Ops, and how comm's own are told from a program's. Go cannot compare functions, and in generic
// code even the name of comm.Sum[T] is that of a wrapper which the compiler has made. So an Op that
// may be built in is asked:
//
//  1. probe calls it on empty slices, the first with room for one element.
//  2. A built-in Op sets that element if probe is its caller. Stack traces leave out the compiler's
//     wrappers, but not a program's own, which might do more than it does.

import (
	"reflect"
	"runtime"
	"strings"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// A Combiner is an [Op] of any element type.
type Combiner interface {
	combine(acc, in []byte)
	onIntegers() bool // or on bools
	code() uintptr    // the address of the function
	probe() (builtIn bool)
}

// An Op is a comm.Op.
type Op[T any] func(acc, in []T)

func (op Op[T]) combine(acc, in []byte) { op(datatype.Elements[T](acc), datatype.Elements[T](in)) }

func (Op[T]) onIntegers() bool {
	kind := reflect.TypeFor[T]().Kind()
	return reflect.Bool <= kind && kind <= reflect.Uintptr
}

func (op Op[T]) code() uintptr { return uintptr(reflect.ValueOf(op).UnsafePointer()) }

func (op Op[T]) probe() (builtIn bool) {
	defer func() { _ = recover() }() // a program's Op need not expect empty slices
	answer := make([]T, 1)
	op(answer[:0], nil)
	return datatype.Bytes(answer)[0] != 0
}

// AnswerProbe is called by each Op that is built in, and gives the same bits on integers in any order.
func AnswerProbe[T any](acc []T) {
	if len(acc) == 0 && cap(acc) == 1 && opWasCalledByProbe() {
		datatype.Bytes(acc[:1])[0] = 1
	}
}

func opWasCalledByProbe() bool {
	var caller [1]uintptr
	const skipped = 4 // Callers, this function, AnswerProbe and the Op
	frame, _ := runtime.CallersFrames(caller[:runtime.Callers(skipped, caller[:])]).Next()
	return strings.HasSuffix(frame.Function, "/comm/internal/collective.Op[...].probe")
}

// isKnownBuiltIn reports whether isBuiltIn has found so. It keeps the last, since a program seldom changes its Op.
func (f *feature) isKnownBuiltIn(op Combiner) bool {
	code := op.code()
	if code != f.lastBuiltIn && f.builtInOps[code] {
		f.lastBuiltIn = code
	}
	return code == f.lastBuiltIn
}

// isBuiltIn probes each function once, and only if it is generic, as comm's own all are.
func (x *Exchange) isBuiltIn(op Combiner) bool {
	answers := x.state.feature.builtInOps
	builtIn, known := answers[op.code()]
	if !known && strings.Contains(runtime.FuncForPC(op.code()).Name(), "[...]") {
		x.WithoutLock(func() { builtIn = op.probe() })
	}
	answers[op.code()] = builtIn
	return builtIn
}

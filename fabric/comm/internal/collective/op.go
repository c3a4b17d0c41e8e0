package collective

import (
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// A Combiner is an [Op] of any element type.
type Combiner interface {
	combine(acc, in []byte)
	onIntegers() bool // or on bools
	code() uintptr    // the address of the function
}

// An Op is a comm.Op.
type Op[T any] func(acc, in []T)

func (op Op[T]) combine(acc, in []byte) { op(datatype.Elements[T](acc), datatype.Elements[T](in)) }

func (Op[T]) onIntegers() bool {
	kind := reflect.TypeFor[T]().Kind()
	return reflect.Bool <= kind && kind <= reflect.Uintptr
}

func (op Op[T]) code() uintptr { return reflect.ValueOf(op).Pointer() }

// isBuiltIn reports whether an Op is one of comm's own, which on integers and bools give the same
// bits in any order. It goes by the function's name, since Go cannot compare functions. It misses
// an Op that generic code has instantiated with its own type parameter, which is a closure.
func (f *feature) isBuiltIn(op Combiner) bool {
	builtIn, known := f.builtInOps[op.code()]
	if !known { // looking up a name allocates
		name, isOurs := strings.CutPrefix(runtime.FuncForPC(op.code()).Name(), "github.com/weft-hpc/weft/fabric/comm.")
		builtIn = isOurs && slices.Contains([]string{"Sum", "Prod", "Min", "Max", "And", "Or", "Xor"}, strings.TrimSuffix(name, "[...]"))
		f.builtInOps[op.code()] = builtIn
	}
	return builtIn
}

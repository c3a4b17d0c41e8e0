package vector

import (
	"reflect"
	"unsafe"
)

const (
	// For fewer than minLookedUp bytes, a plain loop is faster than finding a kernel.
	minLookedUp = 128
	// maxRun bounds one call of a kernel, which the scheduler cannot interrupt.
	maxRun = 1 << 20
)

// An Operation selects a [Kernel], together with the elements' kind.
type Operation uint8

// Each has the name of its function.
const (
	OpSum Operation = iota
	OpProd
	OpMin
	OpMax
	OpAnd
	OpOr
	OpXor
)

// A Kernel is a loop in assembly that sets dst[i] = a[i] op b[i]. It takes any number of whole
// elements, at any alignment, and checks no bounds.
type Kernel func(dst, a, b unsafe.Pointer, bytes int)

// Run runs the kernel on len(dst) bytes of whole elements. Dst is a, or b, or overlaps neither.
func (k Kernel) Run(dst, a, b []byte) {
	a, b = a[:len(dst)], b[:len(dst)]
	declareAccess(dst, a, b)
	k.run(startOf(dst), startOf(a), startOf(b), len(dst))
}

func (k Kernel) run(dst, a, b unsafe.Pointer, bytes int) {
	for ; bytes > maxRun; bytes -= maxRun {
		k(dst, a, b, maxRun)
		dst, a, b = unsafe.Add(dst, maxRun), unsafe.Add(a, maxRun), unsafe.Add(b, maxRun)
	}
	k(dst, a, b, bytes)
}

// runKernel runs a kernel on acc, and reports true, if there is one and acc is long enough to gain.
func runKernel[T any](op Operation, acc, in []T) bool {
	bytes := len(acc) * int(unsafe.Sizeof(acc[0]))
	if bytes < minLookedUp {
		return false
	}
	k := KernelFor(op, reflect.TypeFor[T]().Kind())
	if k == nil {
		return false
	}
	k.run(startOf(acc), startOf(acc), startOf(in[:len(acc)]), bytes)
	return true
}

func startOf[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

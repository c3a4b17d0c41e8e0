package vector

import (
	"reflect"
	"unsafe"
)

const (
	// BlockSize is how many bytes a kernel takes at a time.
	BlockSize = 128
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

// A Kernel is a loop in assembly that sets dst[i] = a[i] op b[i]. It takes a positive multiple of
// BlockSize bytes, at any alignment, and checks no bounds.
type Kernel func(dst, a, b unsafe.Pointer, bytes int)

// Run runs the kernel on len(dst) bytes of whole elements. Dst is a, or b, or overlaps neither. The
// last bytes, if they are less than a block, pass through spare.
func (k Kernel) Run(dst, a, b []byte, spare *[2][BlockSize]byte) {
	a, b = a[:len(dst)], b[:len(dst)]
	declareAccess(dst, a, b)
	if n := k.runBlocks(startOf(dst), startOf(a), startOf(b), len(dst)); n < len(dst) {
		*spare = [2][BlockSize]byte{} // what an earlier call has left may be subnormal numbers, which are slow
		copy(spare[0][:], a[n:])
		copy(spare[1][:], b[n:])
		k(unsafe.Pointer(&spare[0]), unsafe.Pointer(&spare[0]), unsafe.Pointer(&spare[1]), BlockSize)
		copy(dst[n:], spare[0][:])
	}
}

// runBlocks runs the kernel on the whole blocks among so many bytes, and returns their length.
func (k Kernel) runBlocks(dst, a, b unsafe.Pointer, bytes int) int {
	bytes &^= BlockSize - 1
	for at := 0; at < bytes; at += maxRun {
		k(unsafe.Add(dst, at), unsafe.Add(a, at), unsafe.Add(b, at), min(bytes-at, maxRun))
	}
	return bytes
}

// runKernel runs a kernel, if there is one, on the whole blocks of acc, and returns the
// elements that are left.
func runKernel[T any](op Operation, acc, in []T) (_, _ []T) {
	size := int(unsafe.Sizeof(acc[0]))
	if len(acc)*size < BlockSize {
		return acc, in
	}
	k := KernelFor(op, reflect.TypeFor[T]().Kind())
	if k == nil {
		return acc, in
	}
	in = in[:len(acc)]
	done := k.runBlocks(startOf(acc), startOf(acc), startOf(in), len(acc)*size) / size
	return acc[done:], in[done:]
}

func startOf[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

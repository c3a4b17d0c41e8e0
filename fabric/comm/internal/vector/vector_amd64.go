package vector

import (
	"reflect"
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// blockSize is how many bytes a kernel takes at a time.
	blockSize = 128
	// maxRun bounds one call of a kernel, which the scheduler cannot interrupt.
	maxRun = 1 << 20
)

// A kernel is a loop in vector_amd64.s. It takes a positive multiple of blockSize bytes, at any alignment.
type kernel func(acc, in unsafe.Pointer, bytes int)

var kernels = [reflect.Float64 + 1][xor + 1]kernel{
	reflect.Float64: {sum: addFloat64, product: mulFloat64, minimum: minFloat64, maximum: maxFloat64},
	reflect.Float32: {sum: addFloat32, product: mulFloat32, minimum: minFloat32, maximum: maxFloat32},
	reflect.Int:     {sum: addInt64, minimum: minInt64, maximum: maxInt64},
	reflect.Int64:   {sum: addInt64, minimum: minInt64, maximum: maxInt64},
	reflect.Int32:   {sum: addInt32, product: mulInt32, minimum: minInt32, maximum: maxInt32},
	reflect.Uint:    {sum: addInt64},
	reflect.Uint64:  {sum: addInt64},
	reflect.Uint32:  {sum: addInt32, product: mulInt32, minimum: minUint32, maximum: maxUint32},
	reflect.Int16:   {sum: addInt16},
	reflect.Uint16:  {sum: addInt16},
	reflect.Int8:    {sum: addInt8},
	reflect.Uint8:   {sum: addInt8, and: andBits, or: orBits, xor: xorBits},
}

// runKernel runs a kernel, if there is one, on the whole blocks of acc, and returns the
// elements that are left. Only types without pointers have kernels.
func runKernel[T any](op operation, acc, in []T) (_, _ []T) {
	size := int(unsafe.Sizeof(acc[0]))
	if len(acc)*size < blockSize || !cpu.X86.HasAVX2 {
		return acc, in
	}
	kind := reflect.TypeFor[T]().Kind()
	in = in[:len(acc)] // the kernels check no bounds
	for int(kind) < len(kernels) && kernels[kind][op] != nil && len(acc)*size >= blockSize {
		bytes := min(len(acc)*size, maxRun) &^ (blockSize - 1)
		kernels[kind][op](unsafe.Pointer(&acc[0]), unsafe.Pointer(&in[0]), bytes)
		acc, in = acc[bytes/size:], in[bytes/size:]
	}
	return acc, in
}

func addFloat64(acc, in unsafe.Pointer, bytes int)
func addFloat32(acc, in unsafe.Pointer, bytes int)
func addInt64(acc, in unsafe.Pointer, bytes int)
func addInt32(acc, in unsafe.Pointer, bytes int)
func addInt16(acc, in unsafe.Pointer, bytes int)
func addInt8(acc, in unsafe.Pointer, bytes int)
func mulFloat64(acc, in unsafe.Pointer, bytes int)
func mulFloat32(acc, in unsafe.Pointer, bytes int)
func mulInt32(acc, in unsafe.Pointer, bytes int)
func minFloat64(acc, in unsafe.Pointer, bytes int)
func minFloat32(acc, in unsafe.Pointer, bytes int)
func minInt64(acc, in unsafe.Pointer, bytes int)
func minInt32(acc, in unsafe.Pointer, bytes int)
func minUint32(acc, in unsafe.Pointer, bytes int)
func maxFloat64(acc, in unsafe.Pointer, bytes int)
func maxFloat32(acc, in unsafe.Pointer, bytes int)
func maxInt64(acc, in unsafe.Pointer, bytes int)
func maxInt32(acc, in unsafe.Pointer, bytes int)
func maxUint32(acc, in unsafe.Pointer, bytes int)
func andBits(acc, in unsafe.Pointer, bytes int)
func orBits(acc, in unsafe.Pointer, bytes int)
func xorBits(acc, in unsafe.Pointer, bytes int)

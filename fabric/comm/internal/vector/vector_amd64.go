package vector

import (
	"reflect"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// These are the loops in vector_amd64.s.
var kernels = [reflect.Float64 + 1][OpXor + 1]Kernel{
	reflect.Float64: {OpSum: addFloat64, OpProd: mulFloat64, OpMin: minFloat64, OpMax: maxFloat64},
	reflect.Float32: {OpSum: addFloat32, OpProd: mulFloat32, OpMin: minFloat32, OpMax: maxFloat32},
	reflect.Int:     {OpSum: addInt64, OpMin: minInt64, OpMax: maxInt64},
	reflect.Int64:   {OpSum: addInt64, OpMin: minInt64, OpMax: maxInt64},
	reflect.Int32:   {OpSum: addInt32, OpProd: mulInt32, OpMin: minInt32, OpMax: maxInt32},
	reflect.Uint:    {OpSum: addInt64},
	reflect.Uint64:  {OpSum: addInt64},
	reflect.Uint32:  {OpSum: addInt32, OpProd: mulInt32, OpMin: minUint32, OpMax: maxUint32},
	reflect.Int16:   {OpSum: addInt16},
	reflect.Uint16:  {OpSum: addInt16},
	reflect.Int8:    {OpSum: addInt8},
	reflect.Uint8:   {OpSum: addInt8, OpAnd: andBits, OpOr: orBits, OpXor: xorBits},
}

// KernelFor returns the kernel of an operation on a kind of element, or nil if there is none. The
// bitwise operations are on [reflect.Uint8]. Only types without pointers have kernels.
func KernelFor(op Operation, kind reflect.Kind) Kernel {
	if int(kind) >= len(kernels) || !cpu.X86.HasAVX2 {
		return nil
	}
	return kernels[kind][op]
}

func addFloat64(dst, a, b unsafe.Pointer, bytes int)
func addFloat32(dst, a, b unsafe.Pointer, bytes int)
func addInt64(dst, a, b unsafe.Pointer, bytes int)
func addInt32(dst, a, b unsafe.Pointer, bytes int)
func addInt16(dst, a, b unsafe.Pointer, bytes int)
func addInt8(dst, a, b unsafe.Pointer, bytes int)
func mulFloat64(dst, a, b unsafe.Pointer, bytes int)
func mulFloat32(dst, a, b unsafe.Pointer, bytes int)
func mulInt32(dst, a, b unsafe.Pointer, bytes int)
func minFloat64(dst, a, b unsafe.Pointer, bytes int)
func minFloat32(dst, a, b unsafe.Pointer, bytes int)
func minInt64(dst, a, b unsafe.Pointer, bytes int)
func minInt32(dst, a, b unsafe.Pointer, bytes int)
func minUint32(dst, a, b unsafe.Pointer, bytes int)
func maxFloat64(dst, a, b unsafe.Pointer, bytes int)
func maxFloat32(dst, a, b unsafe.Pointer, bytes int)
func maxInt64(dst, a, b unsafe.Pointer, bytes int)
func maxInt32(dst, a, b unsafe.Pointer, bytes int)
func maxUint32(dst, a, b unsafe.Pointer, bytes int)
func andBits(dst, a, b unsafe.Pointer, bytes int)
func orBits(dst, a, b unsafe.Pointer, bytes int)
func xorBits(dst, a, b unsafe.Pointer, bytes int)

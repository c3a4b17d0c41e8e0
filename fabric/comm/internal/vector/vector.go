// Package vector has the loops of the built-in reductions, in AVX2 where the
// processor has it. Each element is computed alone, so the bits are those of the
// plain loop.
//
// Each function that is named for a reduction sets acc[i] = acc[i] op in[i], and
// needs in to be at least as long as acc.
package vector

import (
	"cmp"
	"encoding/binary"
)

// Arithmetic is any type with + and *.
type Arithmetic interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64 | ~complex64 | ~complex128
}

// Sum adds.
func Sum[T Arithmetic](acc, in []T) {
	if runKernel(OpSum, acc, in) {
		return
	}
	for i, x := range in[:len(acc)] {
		acc[i] += x
	}
}

// Prod multiplies.
func Prod[T Arithmetic](acc, in []T) {
	if runKernel(OpProd, acc, in) {
		return
	}
	for i, x := range in[:len(acc)] {
		acc[i] *= x
	}
}

// Min applies the built-in min.
func Min[T cmp.Ordered](acc, in []T) {
	if runKernel(OpMin, acc, in) {
		return
	}
	for i, x := range in[:len(acc)] {
		acc[i] = min(acc[i], x)
	}
}

// Max applies the built-in max.
func Max[T cmp.Ordered](acc, in []T) {
	if runKernel(OpMax, acc, in) {
		return
	}
	for i, x := range in[:len(acc)] {
		acc[i] = max(acc[i], x)
	}
}

// And keeps the bits that both have.
func And(acc, in []byte) { bitwise(OpAnd, acc, in, 0, ones) }

// Or keeps the bits that either has.
func Or(acc, in []byte) { bitwise(OpOr, acc, in, ones, ones) }

// Xor keeps the bits that just one has.
func Xor(acc, in []byte) { bitwise(OpXor, acc, in, ones, 0) }

const ones = ^uint64(0)

// bitwise applies And, Or or Xor, a word at a time. Without a branch, the mask one keeps
// the bits that just one operand has, and the mask both those that both have.
func bitwise(op Operation, acc, in []byte, one, both uint64) {
	if runKernel(op, acc, in) {
		return
	}
	i := 0
	for ; i+8 <= len(acc); i += 8 {
		a, b := binary.NativeEndian.Uint64(acc[i:]), binary.NativeEndian.Uint64(in[i:])
		binary.NativeEndian.PutUint64(acc[i:], (a^b)&one|a&b&both)
	}
	for ; i < len(acc); i++ {
		acc[i] = (acc[i]^in[i])&byte(one) | acc[i]&in[i]&byte(both)
	}
}

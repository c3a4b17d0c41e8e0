// Package vector has the loops of the commonest reductions, in AVX2 where the
// processor has it. Each element is computed alone, so the bits are those of the
// plain loop. It imports only the standard library and x/sys.
//
// Every function sets acc[i] = acc[i] op in[i], and needs in to be at least as
// long as acc.
package vector

import "encoding/binary"

// AddFloat64 adds.
func AddFloat64(acc, in []float64) { add(acc, in, wide(addFloat64, acc, in)) }

// AddFloat32 adds.
func AddFloat32(acc, in []float32) { add(acc, in, wide(addFloat32, acc, in)) }

// AddInt64 adds.
func AddInt64(acc, in []int64) { add(acc, in, wide(addInt64, acc, in)) }

// AddInt32 adds.
func AddInt32(acc, in []int32) { add(acc, in, wide(addInt32, acc, in)) }

func add[T float64 | float32 | int64 | int32](acc, in []T, done int) {
	acc, in = acc[done:], in[done:len(acc)]
	for i, x := range in {
		acc[i] += x
	}
}

// And keeps the bits that both have.
func And(acc, in []byte) { bitwise(acc, in, wide(and, acc, in), 0, ones) }

// Or keeps the bits that either has.
func Or(acc, in []byte) { bitwise(acc, in, wide(or, acc, in), ones, ones) }

// Xor keeps the bits that just one has.
func Xor(acc, in []byte) { bitwise(acc, in, wide(xor, acc, in), ones, 0) }

const ones = ^uint64(0)

// bitwise keeps, by its masks, the bits that just one has and those that both
// have.
func bitwise(acc, in []byte, done int, one, both uint64) {
	i := done
	for ; i+8 <= len(acc); i += 8 {
		a, b := binary.NativeEndian.Uint64(acc[i:]), binary.NativeEndian.Uint64(in[i:])
		binary.NativeEndian.PutUint64(acc[i:], (a^b)&one|a&b&both)
	}
	for ; i < len(acc); i++ {
		acc[i] = (acc[i]^in[i])&byte(one) | acc[i]&in[i]&byte(both)
	}
}

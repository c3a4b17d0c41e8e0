package vector_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/vector"
)

// agrees compares a function on whole vectors with the same on single elements,
// bit for bit: at every short length and alignment, and past the length at which
// a kernel is called twice. The single elements must obey the definition.
func agrees[T cmp.Ordered](t *testing.T, f func(acc, in []T), random func() T, op func(a, b T) T) {
	t.Helper()
	lengths := []int{1<<20/binary.Size(random()) + 131}
	for n := range 300 {
		lengths = append(lengths, n)
	}
	for _, n := range lengths {
		skip := n % 5
		acc, in := make([]T, skip+n+1), make([]T, n+2)
		for _, s := range [][]T{acc, in} {
			for i := range s {
				s[i] = random()
			}
		}
		want := slices.Clone(acc)
		for i := range n {
			f(want[skip+i:][:1], in[1+i:])
			if cmp.Compare(want[skip+i], op(acc[skip+i], in[1+i])) != 0 {
				t.Fatalf("%T: %v and %v give %v", f, acc[skip+i], in[1+i], want[skip+i])
			}
		}
		f(acc[skip:skip+n], in[1:])
		require.True(t, bytes.Equal(bitsOf(want), bitsOf(acc)), "%T, %d elements", acc, n)
	}
}

func bitsOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
}

func arithmeticAgrees[T ~float64 | ~float32 | ~int64 | ~int32 | ~uint64 | ~uint32 | ~int16 | ~int8](t *testing.T, random func() T) {
	agrees(t, vector.Sum, random, func(a, b T) T { return a + b })
	agrees(t, vector.Prod, random, func(a, b T) T { return a * b })
	agrees(t, vector.Min, random, func(a, b T) T { return min(a, b) })
	agrees(t, vector.Max, random, func(a, b T) T { return max(a, b) })
}

type celsius float64

func TestAgreesWithPlainLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	wild := func() float64 {
		odd := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), -math.NaN(), math.Float64frombits(r.Uint64() | 0x7ff8<<48)}
		if i := r.IntN(2 * len(odd)); i < len(odd) {
			return odd[i]
		}
		return math.Ldexp(r.NormFloat64(), r.IntN(60)-30)
	}
	arithmeticAgrees(t, wild)
	arithmeticAgrees(t, func() celsius { return celsius(wild()) })
	arithmeticAgrees(t, func() float32 { return float32(wild()) })
	arithmeticAgrees(t, func() int64 { return int64(r.Uint64()) })
	arithmeticAgrees(t, r.Uint64)
	arithmeticAgrees(t, func() int32 { return int32(r.Uint32()) })
	arithmeticAgrees(t, r.Uint32)
	arithmeticAgrees(t, func() int8 { return int8(r.Uint32()) })
	arithmeticAgrees(t, func() int16 { return int16(r.Uint32()) })

	randomByte := func() byte { return byte(r.Uint32()) }
	agrees(t, vector.And, randomByte, func(a, b byte) byte { return a & b })
	agrees(t, vector.Or, randomByte, func(a, b byte) byte { return a | b })
	agrees(t, vector.Xor, randomByte, func(a, b byte) byte { return a ^ b })
}

func kernelsAgree[T vector.Arithmetic](t *testing.T, r *rand.Rand, plain map[vector.Operation]func(acc, in []T)) {
	t.Helper()
	for op, f := range plain {
		kernel := vector.KernelFor(op, reflect.TypeFor[T]().Kind())
		for n := 0; kernel != nil && n < 300; n++ {
			dst, a, b := make([]T, n+2), make([]T, n+1), make([]T, n+1)
			for _, s := range [][]byte{bitsOf(dst), bitsOf(a), bitsOf(b)} {
				for i := range s {
					s[i] = byte(r.Uint32())
				}
			}
			want := slices.Clone(dst)
			for i := range n {
				want[1+i] = a[i]
				f(want[1+i:][:1], b[i:])
			}
			size := binary.Size(dst[0])
			kernel.Run(bitsOf(dst)[size:][:n*size], bitsOf(a), bitsOf(b))
			require.Equal(t, bitsOf(want), bitsOf(dst), "operation %d on %d of %T", op, n, dst[0])
		}
	}
}

func arithmeticKernelsAgree[T float64 | float32 | int64 | int32 | uint32 | int16 | int8](t *testing.T, r *rand.Rand) {
	kernelsAgree(t, r, map[vector.Operation]func(acc, in []T){
		vector.OpSum: vector.Sum[T], vector.OpProd: vector.Prod[T], vector.OpMin: vector.Min[T], vector.OpMax: vector.Max[T],
	})
}

// The functions on single elements are plain loops. A kernel must also leave the elements beside dst alone.
func TestKernelsTakeAnyLength(t *testing.T) {
	if vector.KernelFor(vector.OpSum, reflect.Float64) == nil {
		t.Skip("this processor has no kernels")
	}
	r := rand.New(rand.NewPCG(3, 4))
	arithmeticKernelsAgree[float64](t, r)
	arithmeticKernelsAgree[float32](t, r)
	arithmeticKernelsAgree[int64](t, r)
	arithmeticKernelsAgree[int32](t, r)
	arithmeticKernelsAgree[uint32](t, r)
	arithmeticKernelsAgree[int16](t, r)
	arithmeticKernelsAgree[int8](t, r)
	kernelsAgree(t, r, map[vector.Operation]func(acc, in []byte){vector.OpAnd: vector.And, vector.OpOr: vector.Or, vector.OpXor: vector.Xor})
}

func BenchmarkSum(b *testing.B) {
	acc, in := make([]float64, 1<<16), make([]float64, 1<<16)
	b.SetBytes(8 << 16)
	for b.Loop() {
		vector.Sum(acc, in)
	}
}

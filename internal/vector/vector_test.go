package vector_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/vector"
)

// agrees compares a function with its definition at every short length and
// alignment, and past the length at which a kernel is called twice.
func agrees[T comparable](t *testing.T, f func(acc, in []T), random func() T, op func(a, b T) T) {
	t.Helper()
	lengths := []int{1<<20 + 131}
	for n := range 300 {
		lengths = append(lengths, n)
	}
	for _, n := range lengths {
		skip := n % 5
		acc, in := make([]T, skip+n+1), make([]T, n+2)
		for i := range acc {
			acc[i] = random()
		}
		for i := range in {
			in[i] = random()
		}
		want := slices.Clone(acc)
		for i := range n {
			want[skip+i] = op(want[skip+i], in[1+i])
		}
		f(acc[skip:skip+n], in[1:])
		require.True(t, slices.Equal(want, acc), "%d elements", n)
	}
}

func plus[T float64 | float32 | int64 | int32](a, b T) T { return a + b }

func TestAgreesWithPlainLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	wild := func(exponents int) float64 { return math.Ldexp(r.NormFloat64(), r.IntN(2*exponents)-exponents) }
	randomByte := func() byte { return byte(r.Uint32()) }

	agrees(t, vector.AddFloat64, func() float64 { return wild(60) }, plus)
	agrees(t, vector.AddFloat32, func() float32 { return float32(wild(30)) }, plus)
	agrees(t, vector.AddInt64, func() int64 { return int64(r.Uint64()) }, plus)
	agrees(t, vector.AddInt32, func() int32 { return int32(r.Uint32()) }, plus)
	agrees(t, vector.And, randomByte, func(a, b byte) byte { return a & b })
	agrees(t, vector.Or, randomByte, func(a, b byte) byte { return a | b })
	agrees(t, vector.Xor, randomByte, func(a, b byte) byte { return a ^ b })
}

func BenchmarkAddFloat64(b *testing.B) {
	acc, in := make([]float64, 1<<16), make([]float64, 1<<16)
	b.SetBytes(8 << 16)
	for b.Loop() {
		vector.AddFloat64(acc, in)
	}
}

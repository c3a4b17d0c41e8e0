package comm_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/fabric/comm"
)

// opGives checks an Op on one pair of operands, alone and as a long vector.
func opGives[T comparable](t *testing.T, op comm.Op[T], a, b, want T) {
	t.Helper()
	for _, n := range []int{0, 1, 333} {
		acc := slices.Repeat([]T{a}, n)
		op(acc, slices.Repeat([]T{b}, n))
		assert.Equal(t, slices.Repeat([]T{want}, n), acc)
	}
}

func TestBuiltInOps(t *testing.T) {
	type celsius float64
	opGives(t, comm.Sum, 1.5, 2.25, 3.75)
	opGives(t, comm.Sum, float32(1.5), 2.25, 3.75)
	opGives(t, comm.Sum, celsius(1.5), 2.25, 3.75)
	opGives(t, comm.Sum, -7, 3, -4)
	opGives(t, comm.Sum, uint32(math.MaxUint32), 2, 1)
	opGives(t, comm.Sum, int8(100), 100, -56)
	opGives(t, comm.Sum, 1+2i, 3-1i, 4+1i)
	opGives(t, comm.Prod, 6, -7, -42)
	opGives(t, comm.Min, 6, -7, -7)
	opGives(t, comm.Max, 6, -7, 6)
	opGives(t, comm.And, uint16(0b1100), 0b1010, 0b1000)
	opGives(t, comm.Or, int64(0b1100), 0b1010, 0b1110)
	opGives(t, comm.Xor, -1, 0b1010, ^0b1010)
	opGives(t, comm.And, true, false, false)
	opGives(t, comm.Or, true, false, true)
	opGives(t, comm.Xor, true, true, false)
}

func TestMinAndMaxFollowTheBuiltins(t *testing.T) {
	negativeZero := math.Copysign(0, -1)
	low, high := []float64{1, math.NaN(), 0}, []float64{1, math.NaN(), negativeZero}
	comm.Min(low, []float64{math.NaN(), 1, negativeZero})
	comm.Max(high, []float64{math.NaN(), 1, 0})
	for _, got := range [][]float64{low, high} {
		assert.True(t, math.IsNaN(got[0]) && math.IsNaN(got[1]), "%v", got)
	}
	assert.True(t, math.Signbit(low[2]))
	assert.False(t, math.Signbit(high[2]))
}

func TestMinLocAndMaxLoc(t *testing.T) {
	at := func(v float64, i int) comm.Located[float64] { return comm.Located[float64]{Value: v, Index: i} }
	opGives(t, comm.MinLoc, at(2, 0), at(1, 5), at(1, 5))
	opGives(t, comm.MaxLoc, at(2, 9), at(1, 5), at(2, 9))
	for _, op := range []comm.Op[comm.Located[float64]]{comm.MinLoc[float64], comm.MaxLoc[float64]} {
		opGives(t, op, at(1, 7), at(1, 3), at(1, 3))
		opGives(t, op, at(1, 3), at(1, 7), at(1, 3))

		nan := math.NaN()
		acc := []comm.Located[float64]{at(nan, 4), at(1, 2), at(nan, 8)}
		op(acc, []comm.Located[float64]{at(1, 2), at(nan, 4), at(nan, 4)})
		for _, got := range acc {
			assert.Equal(t, 4, got.Index, "a NaN wins, and of two the lower index")
		}
	}
}

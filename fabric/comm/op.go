package comm

import (
	"cmp"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/vector"
)

// An Op is a reduction. It sets acc[i] to acc[i] op in[i] for every i, where acc
// holds the operand from the lower ranks. It must be associative, and need not
// be commutative. It may be called on any part of the vectors, even an empty one,
// from any goroutine, and must neither change in nor keep either slice.
type Op[T any] func(acc, in []T)

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Number is any integer or floating-point type.
type Number interface {
	Integer | ~float32 | ~float64
}

// Arithmetic is any type for [Sum] and [Prod].
type Arithmetic interface {
	Number | ~complex64 | ~complex128
}

// Bits is any type for [And], [Or] and [Xor], which on bools are logical.
type Bits interface {
	Integer | ~bool
}

// Sum is the [Op] that adds.
func Sum[T Arithmetic](acc, in []T) {
	collective.AnswerProbe(acc, collective.Sum)
	vector.Sum(acc, in)
}

// Prod is the [Op] that multiplies.
func Prod[T Arithmetic](acc, in []T) {
	collective.AnswerProbe(acc, collective.Prod)
	vector.Prod(acc, in)
}

// Min is the [Op] that applies the built-in min, so a NaN wins.
func Min[T cmp.Ordered](acc, in []T) {
	collective.AnswerProbe(acc, collective.Min)
	vector.Min(acc, in)
}

// Max is the [Op] that applies the built-in max, so a NaN wins.
func Max[T cmp.Ordered](acc, in []T) {
	collective.AnswerProbe(acc, collective.Max)
	vector.Max(acc, in)
}

// And is the [Op] that keeps the bits that both operands have.
func And[T Bits](acc, in []T) {
	collective.AnswerProbe(acc, collective.And)
	vector.And(datatype.Bytes(acc), datatype.Bytes(in))
}

// Or is the [Op] that keeps the bits that either operand has.
func Or[T Bits](acc, in []T) {
	collective.AnswerProbe(acc, collective.Or)
	vector.Or(datatype.Bytes(acc), datatype.Bytes(in))
}

// Xor is the [Op] that keeps the bits that just one operand has.
func Xor[T Bits](acc, in []T) {
	collective.AnswerProbe(acc, collective.Xor)
	vector.Xor(datatype.Bytes(acc), datatype.Bytes(in))
}

// Located is a value and where it came from, for [MinLoc] and [MaxLoc].
type Located[T cmp.Ordered] struct {
	Value T
	Index int
}

// MinLoc is the [Op] that keeps the lesser Value, and of equal ones the lower
// Index. As in [Min], a NaN wins.
func MinLoc[T cmp.Ordered](acc, in []Located[T]) {
	collective.AnswerProbe(acc, collective.MinLoc)
	for i, x := range in[:len(acc)] {
		if x.beats(acc[i], x.Value < acc[i].Value) {
			acc[i] = x
		}
	}
}

// MaxLoc is the [Op] that keeps the greater Value, and of equal ones the lower
// Index. As in [Max], a NaN wins.
func MaxLoc[T cmp.Ordered](acc, in []Located[T]) {
	collective.AnswerProbe(acc, collective.MaxLoc)
	for i, x := range in[:len(acc)] {
		if x.beats(acc[i], x.Value > acc[i].Value) {
			acc[i] = x
		}
	}
}

func (x Located[T]) beats(y Located[T], better bool) bool {
	if cmp.Compare(x.Value, y.Value) == 0 { // which two NaNs are
		return x.Index < y.Index
	}
	return better || x.Value != x.Value //nolint:gocritic // true of a NaN alone
}

package datatype

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Layout selects elements of a buffer, in an order. It never changes.
type Layout struct {
	// If there are loops there is one run, which is repeated at every combination of their steps.
	runs  []run
	loops []loop // outermost first

	elements int // how many it selects
	extent   int // the length of buffer that it needs
	overlaps bool
	err      error // why its arguments are bad, which is reported where it is used
}

// A run is consecutive elements.
type run struct {
	offset, length int
	before         int // how many elements the earlier runs have
}

// in returns the run's bytes in a buffer whose elements have this size.
func (r run) in(buf []byte, elem int) []byte { return buf[r.offset*elem:][:r.length*elem] }

// A loop repeats all that is inside it.
type loop struct {
	count, stride int
	elements      int // how many each step selects
}

func badLayout(format string, args ...any) *Layout {
	return &Layout{err: errs.Invalidf(format, args...)}
}

// MulAdd returns a*b+c for operands that are not negative, or if that overflows,
// a number that is too large for any buffer.
func MulAdd(a, b, c int) int {
	high, low := bits.Mul(uint(a), uint(b))
	if high != 0 || low > uint(math.MaxInt-c) {
		return math.MaxInt
	}
	return a*b + c
}

// Strided selects count blocks of block elements, whose starts are stride
// elements apart. The first starts the buffer.
func Strided(count, block, stride int) *Layout {
	switch {
	case count < 0 || block < 0 || stride < 0:
		return badLayout("Strided(%d, %d, %d) has a negative argument", count, block, stride)
	case count == 0 || block == 0:
		return new(Layout)
	}
	l := &Layout{
		runs:     []run{{length: block}},
		elements: block,
		extent:   MulAdd(count-1, stride, block),
		overlaps: count > 1 && stride < block,
	}
	l.repeat(count, stride)
	return l
}

// repeat puts a loop around a layout of one run. If each repetition would only continue the
// last, it lengthens the run or the outermost loop instead.
func (l *Layout) repeat(count, stride int) {
	switch r := &l.runs[0]; {
	case count == 1:
	case len(l.loops) == 0 && stride == r.length:
		r.length = MulAdd(r.length, count, 0)
	case len(l.loops) > 0 && stride == MulAdd(l.loops[0].count, l.loops[0].stride, 0):
		l.loops[0].count = MulAdd(l.loops[0].count, count, 0)
	default:
		l.loops = slices.Insert(l.loops, 0, loop{count, stride, l.elements})
	}
	l.elements = MulAdd(l.elements, count, 0)
}

// Indexed selects lengths[i] elements from offsets[i], for each i in turn.
func Indexed(offsets, lengths []int) *Layout {
	if len(offsets) != len(lengths) {
		return badLayout("Indexed has %d offsets and %d lengths", len(offsets), len(lengths))
	}
	l := new(Layout)
	for i, offset := range offsets {
		length := lengths[i]
		if offset < 0 || length < 0 {
			return badLayout("Indexed has offset %d and length %d at index %d", offset, length, i)
		}
		if length > 0 {
			l.add(offset, length)
		}
	}
	sorted := slices.SortedFunc(slices.Values(l.runs), func(a, b run) int { return cmp.Compare(a.offset, b.offset) })
	for i := 1; i < len(sorted); i++ {
		l.overlaps = l.overlaps || sorted[i].offset-sorted[i-1].offset < sorted[i-1].length
	}
	return l
}

// add appends a run, or lengthens the last if the two touch.
func (l *Layout) add(offset, length int) {
	if last := len(l.runs) - 1; last >= 0 && offset-l.runs[last].offset == l.runs[last].length {
		l.runs[last].length = MulAdd(1, length, l.runs[last].length)
	} else {
		l.runs = append(l.runs, run{offset, length, l.elements})
	}
	l.elements = MulAdd(1, length, l.elements)
	l.extent = max(l.extent, MulAdd(1, offset, length))
}

// Subarray selects a box of subsizes elements, whose corner is at starts, from a
// row-major array of sizes elements.
func Subarray(sizes, subsizes, starts []int) *Layout {
	if len(sizes) == 0 || len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return badLayout("Subarray has %d sizes, %d subsizes and %d starts", len(sizes), len(subsizes), len(starts))
	}
	for i, size := range sizes {
		switch start, length := starts[i], subsizes[i]; {
		case start < 0 || length < 0 || size < 0:
			return badLayout("Subarray, in dimension %d: start %d, length %d or size %d is negative", i, start, length, size)
		case start > size-length:
			return badLayout("Subarray, in dimension %d: start %d + length %d exceeds size %d", i, start, length, size)
		}
	}
	if slices.Contains(subsizes, 0) {
		return new(Layout)
	}
	l := &Layout{runs: []run{{length: 1}}, elements: 1, extent: 1}
	stride := 1
	for i, size := range slices.Backward(sizes) {
		l.repeat(subsizes[i], stride)
		l.runs[0].offset = MulAdd(starts[i], stride, l.runs[0].offset)
		l.extent = MulAdd(starts[i]+subsizes[i]-1, stride, l.extent)
		stride = MulAdd(stride, size, 0)
	}
	return l
}

// Len implements comm.Layout.Len.
func (l *Layout) Len() int {
	if l == nil {
		return 0
	}
	return l.elements
}

// Runs is the iterator of comm.Layout.Runs. The constructors have joined the runs that touch.
func (l *Layout) Runs(yield func(offset, length int) bool) {
	if l == nil {
		return
	}
	for _, r := range l.runs {
		if !yieldRepeated(r.offset, r.length, l.loops, yield) {
			return
		}
	}
}

// yieldRepeated yields a run at every combination of the loops' steps, and reports whether to go on.
func yieldRepeated(offset, length int, loops []loop, yield func(offset, length int) bool) bool {
	if len(loops) == 0 {
		return yield(offset, length)
	}
	for step := range loops[0].count {
		if !yieldRepeated(MulAdd(step, loops[0].stride, offset), length, loops[1:], yield) {
			return false
		}
	}
	return true
}

package comm

import (
	"cmp"
	"math"
	"slices"
)

// A Layout selects elements of a buffer, in an order. They travel packed, so
// the two sides' layouts may differ, and only they are the library's during the
// call. A Layout never changes, and may be used for any element type.
//
// A layout with a negative argument, one that leaves its buffer, and on a
// receive one that overlaps itself, give [ErrInvalid] where they are used.
type Layout struct {
	// The runs are repeated at every combination of the loops' steps.
	runs  []run
	loops []loop // outermost first

	elements int // how many it selects
	extent   int // the length of buffer that it needs
	overlaps bool
	err      error
}

type run struct{ offset, length int }

type loop struct{ count, stride int }

// maxRepeated is the most bytes that a layout which repeats elements may make
// of a shorter buffer.
const maxRepeated = 16 << 30

func badLayout(format string, args ...any) *Layout { return &Layout{err: invalidf(format, args...)} }

// mulAdd returns a*b+c for operands that are not negative, or if that overflows,
// a number that is too large for any buffer.
func mulAdd(a, b, c int) int {
	if b != 0 && a > (math.MaxInt-c)/b {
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
		runs:     []run{{0, block}},
		elements: mulAdd(count, block, 0),
		extent:   mulAdd(count-1, stride, block),
		overlaps: count > 1 && stride < block,
	}
	l.repeat(count, stride)
	return l
}

// repeat puts a loop around a layout of one run, or where it can, lengthens it.
func (l *Layout) repeat(count, stride int) {
	if r := &l.runs[0]; len(l.loops) == 0 && stride == r.length {
		r.length = mulAdd(r.length, count, 0)
	} else if count > 1 {
		l.loops = slices.Insert(l.loops, 0, loop{count, stride})
	}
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
			l.runs = append(l.runs, run{offset, length})
			l.elements, l.extent = mulAdd(1, length, l.elements), max(l.extent, mulAdd(1, offset, length))
		}
	}
	sorted := slices.SortedFunc(slices.Values(l.runs), func(a, b run) int { return cmp.Compare(a.offset, b.offset) })
	for i := 1; i < len(sorted); i++ {
		l.overlaps = l.overlaps || sorted[i].offset-sorted[i-1].offset < sorted[i-1].length
	}
	return l
}

// Subarray selects a box of subsizes elements, whose corner is at starts, from a
// row-major array of sizes elements.
func Subarray(sizes, subsizes, starts []int) *Layout {
	if len(sizes) == 0 || len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return badLayout("Subarray has %d sizes, %d subsizes and %d starts", len(sizes), len(subsizes), len(starts))
	}
	for i, size := range sizes {
		if subsizes[i] < 0 || starts[i] < 0 || size < subsizes[i] || starts[i] > size-subsizes[i] {
			return badLayout("Subarray takes %d from %d in dimension %d, of size %d", subsizes[i], starts[i], i, size)
		}
	}
	if slices.Contains(subsizes, 0) {
		return new(Layout)
	}
	l := &Layout{runs: []run{{0, 1}}, elements: 1, extent: 1}
	stride := 1
	for i, size := range slices.Backward(sizes) {
		l.repeat(subsizes[i], stride)
		l.runs[0].offset = mulAdd(starts[i], stride, l.runs[0].offset)
		l.elements = mulAdd(l.elements, subsizes[i], 0)
		l.extent = mulAdd(starts[i]+subsizes[i]-1, stride, l.extent)
		stride = mulAdd(stride, size, 0)
	}
	return l
}

// A view is the memory that a call sends or receives into.
type view struct {
	bytes  []byte
	layout *Layout // nil if it is all of bytes
	elem   int     // the size of the layout's elements
}

// choose narrows a view of count elements to a layout.
func (v *view) choose(l *Layout, count, elem int, receiving bool) error {
	switch {
	case l.err != nil:
		return l.err
	case l.extent > count:
		return invalidf("the layout reaches element %d of a buffer of %d", l.extent-1, count)
	case l.overlaps && receiving:
		return invalidf("the layout of a receive overlaps itself")
	case mulAdd(l.elements, elem, 0) > max(len(v.bytes), maxRepeated):
		return invalidf("the layout repeats elements to make more than %d bytes", maxRepeated)
	case len(l.runs) == 0 || elem == 0:
		v.bytes = nil
	case len(l.runs) == 1 && len(l.loops) == 0:
		v.bytes = v.bytes[l.runs[0].offset*elem : l.extent*elem]
	default:
		v.layout, v.elem = l, elem
	}
	return nil
}

// size returns the number of bytes that travel.
func (v *view) size() int {
	if v.layout == nil {
		return len(v.bytes)
	}
	return v.layout.elements * v.elem
}

// gather fills packed from the view.
func (v *view) gather(packed []byte) {
	if v.layout == nil {
		copy(packed, v.bytes)
		return
	}
	v.move(packed, 0, v.layout.loops, true)
}

// scatter fills as much of a view with a layout as packed has.
func (v *view) scatter(packed []byte) { v.move(packed, 0, v.layout.loops, false) }

// move copies between packed and the part of the view that loops describe,
// starting base elements in. It returns what is left of packed.
func (v *view) move(packed []byte, base int, loops []loop, packing bool) []byte {
	runs := v.layout.runs
	if len(loops) == 1 && runs[0].length*v.elem == 8 {
		return moveWords(packed, v.bytes[(base+runs[0].offset)*v.elem:], loops[0].count, loops[0].stride*v.elem, packing)
	}
	if len(loops) > 0 {
		for i := 0; i < loops[0].count && len(packed) > 0; i++ {
			packed = v.move(packed, base+i*loops[0].stride, loops[1:], packing)
		}
		return packed
	}
	for _, r := range runs {
		part := v.bytes[(base+r.offset)*v.elem:][:r.length*v.elem]
		if packing {
			packed = packed[copy(packed, part):]
		} else {
			packed = packed[copy(part, packed):]
		}
	}
	return packed
}

// moveWords is move for a column of 8-byte values, the commonest layout.
func moveWords(packed, column []byte, count, stride int, packing bool) []byte {
	for i := range count {
		word := (*[8]byte)(column[i*stride:])
		switch {
		case packing:
			*(*[8]byte)(packed) = *word
		case len(packed) < len(word):
			return packed[copy(word[:], packed):]
		default:
			*word = [8]byte(packed)
		}
		packed = packed[len(word):]
	}
	return packed
}

package comm

import (
	"iter"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// A Layout selects elements of a buffer, in an order. They travel packed, so
// the two sides' layouts may differ, and only they are the library's during the
// call. A Layout never changes, and may be used for any element type.
//
// A layout with a negative argument, one that leaves its buffer, and on a
// receive one that overlaps itself, give [ErrInvalid] where they are used.
type Layout datatype.Layout

// Strided selects count blocks of block elements, whose starts are stride
// elements apart. The first starts the buffer.
func Strided(count, block, stride int) *Layout {
	return (*Layout)(datatype.Strided(count, block, stride))
}

// Indexed selects lengths[i] elements from offsets[i], for each i in turn.
func Indexed(offsets, lengths []int) *Layout { return (*Layout)(datatype.Indexed(offsets, lengths)) }

// Subarray selects a box of subsizes elements, whose corner is at starts, from a
// row-major array of sizes elements.
func Subarray(sizes, subsizes, starts []int) *Layout {
	return (*Layout)(datatype.Subarray(sizes, subsizes, starts))
}

// Len returns how many elements the layout selects: 0 if it is nil, or its
// arguments were bad.
func (l *Layout) Len() int { return (*datatype.Layout)(l).Len() }

// Runs yields the offset and length of each run of consecutive elements, in the
// layout's order. A run that continues the one before is joined to it.
func (l *Layout) Runs() iter.Seq2[int, int] { return (*datatype.Layout)(l).Runs }

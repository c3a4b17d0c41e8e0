package datatype

import "github.com/weft-hpc/weft/fabric/comm/internal/errs"

// maxRepeated is the most bytes that a layout which repeats elements may make
// of a shorter buffer.
const maxRepeated = 16 << 30

// A View is the memory that a call sends or receives into.
type View struct {
	hiding
	Bytes  []byte
	layout *Layout // nil if it is all of Bytes
	elem   int     // the size of the layout's elements
}

// Select narrows a view of count elements to a layout.
func (v *View) Select(l *Layout, count, elem int, receiving bool) error {
	if err := l.check(count, elem, receiving); err != nil {
		return err
	}
	v.narrow(l, elem)
	return nil
}

// check returns why the layout does not suit a buffer of count elements, or nil.
func (l *Layout) check(count, elem int, receiving bool) error {
	switch {
	case l.err != nil:
		return l.err
	case l.extent > count:
		return errs.Invalidf("the layout reaches element %d of a buffer of %d", l.extent-1, count)
	case l.overlaps && receiving:
		return errs.Invalidf("the layout of a destination overlaps itself")
	case MulAdd(l.elements, elem, 0) > max(count*elem, maxRepeated):
		return errs.Invalidf("the layout repeats elements to make more than %d bytes", maxRepeated)
	}
	return nil
}

// narrow is Select for a layout that has been checked.
func (v *View) narrow(l *Layout, elem int) {
	switch {
	case len(l.runs) == 0 || elem == 0:
		v.Bytes = nil
	case len(l.runs) == 1 && len(l.loops) == 0:
		v.Bytes = v.Bytes[l.runs[0].offset*elem : l.extent*elem]
	default:
		v.layout, v.elem = l, elem
	}
}

// Contiguous reports whether the view is all of Bytes, and so can travel with no copy.
func (v *View) Contiguous() bool { return v.layout == nil && !v.hidesWrites() }

// Size returns the number of bytes that travel.
func (v *View) Size() int {
	if v.layout == nil {
		return len(v.Bytes)
	}
	return v.layout.elements * v.elem
}

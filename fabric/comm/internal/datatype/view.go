package datatype

import "github.com/weft-hpc/weft/fabric/comm/internal/errs"

// maxRepeated is the most bytes that a layout which repeats elements may make
// of a shorter buffer.
const maxRepeated = 16 << 30

// A View is the memory that a call sends or receives into.
type View struct {
	Bytes  []byte
	layout *Layout // nil if it is all of Bytes
	elem   int     // the size of the layout's elements
}

// Select narrows a view of count elements to a layout.
func (v *View) Select(l *Layout, count, elem int, receiving bool) error {
	switch {
	case l.err != nil:
		return l.err
	case l.extent > count:
		return errs.Invalidf("the layout reaches element %d of a buffer of %d", l.extent-1, count)
	case l.overlaps && receiving:
		return errs.Invalidf("the layout of a receive overlaps itself")
	case MulAdd(l.elements, elem, 0) > max(len(v.Bytes), maxRepeated):
		return errs.Invalidf("the layout repeats elements to make more than %d bytes", maxRepeated)
	case len(l.runs) == 0 || elem == 0:
		v.Bytes = nil
	case len(l.runs) == 1 && len(l.loops) == 0:
		v.Bytes = v.Bytes[l.runs[0].offset*elem : l.extent*elem]
	default:
		v.layout, v.elem = l, elem
	}
	return nil
}

// Contiguous reports whether the view is all of Bytes, and so can travel with no copy.
func (v *View) Contiguous() bool { return v.layout == nil }

// Size returns the number of bytes that travel.
func (v *View) Size() int {
	if v.layout == nil {
		return len(v.Bytes)
	}
	return v.layout.elements * v.elem
}

// Pack fills packed from the view.
func (v *View) Pack(packed []byte) {
	if v.layout == nil {
		copy(packed, v.Bytes)
		return
	}
	v.move(packed, 0, v.layout.loops, true)
}

// Unpack fills a view that is not contiguous, as far as packed goes.
func (v *View) Unpack(packed []byte) { v.move(packed, 0, v.layout.loops, false) }

// move copies between packed and the part of the view that loops describe,
// starting base elements in. It returns what is left of packed.
func (v *View) move(packed []byte, base int, loops []loop, packing bool) []byte {
	runs := v.layout.runs
	if len(loops) == 1 && runs[0].length*v.elem == 8 {
		return moveWords(packed, v.Bytes[(base+runs[0].offset)*v.elem:], loops[0].count, loops[0].stride*v.elem, packing)
	}
	if len(loops) > 0 {
		for i := 0; i < loops[0].count && len(packed) > 0; i++ {
			packed = v.move(packed, base+i*loops[0].stride, loops[1:], packing)
		}
		return packed
	}
	for _, r := range runs {
		part := v.Bytes[(base+r.offset)*v.elem:][:r.length*v.elem]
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

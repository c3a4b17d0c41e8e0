package datatype

// Packing and unpacking. Either may start at any byte of the packed form, so a message
// can move a frame at a time with no state between frames.

import (
	"sort"

	"github.com/weft-hpc/weft/internal/bufpool"
)

// Pack fills packed with the view's bytes, from this offset in their packed form on. The
// view must have that many.
func (v *View) Pack(packed []byte, offset int) { v.move(packed, offset, packing) }

// Unpack is the reverse of Pack.
func (v *View) Unpack(packed []byte, offset int) {
	if v.hidesWrites() {
		v.unpackHidden(packed, offset)
		return
	}
	v.move(packed, offset, unpacking)
}

// PackAll is Pack for the whole view, into memory that may overlap it.
func (v *View) PackAll(packed []byte) {
	if _, overlap := Overlap(packed, v.Bytes); !overlap {
		v.Pack(packed, 0)
		return
	}
	staging := bufpool.Get(len(packed))
	v.Pack(staging.Bytes, 0)
	copy(packed, staging.Bytes)
	staging.Free()
}

// UnpackAll is the reverse of PackAll.
func (v *View) UnpackAll(packed []byte) {
	if _, overlap := Overlap(packed, v.Bytes); !overlap {
		v.Unpack(packed, 0)
		return
	}
	staging := bufpool.Copy(packed)
	v.Unpack(staging.Bytes, 0)
	staging.Free()
}

// copyPieceSize is how much CopyFrom packs at once, which stays in the cache until it is unpacked.
const copyPieceSize = 16 << 10

// CopyFrom fills the view from another of the same size, which does not overlap it.
func (v *View) CopyFrom(from *View) {
	switch {
	case from.Contiguous():
		v.Unpack(from.Bytes, 0)
	case v.Contiguous():
		from.Pack(v.Bytes, 0)
	default:
		room := bufpool.Get(copyPieceSize)
		for at, size := 0, from.Size(); at < size; at += copyPieceSize {
			piece := room.Bytes[:min(copyPieceSize, size-at)]
			from.Pack(piece, at)
			v.Unpack(piece, at)
		}
		room.Free()
	}
}

type direction bool

const packing, unpacking direction = true, false

// copy moves as many bytes as the shorter of the two has, and returns their number.
func (d direction) copy(packed, spread []byte) int {
	if d == packing {
		return copy(packed, spread)
	}
	return copy(spread, packed)
}

func (v *View) move(packed []byte, offset int, d direction) {
	switch l := v.layout; {
	case l == nil:
		d.copy(packed, v.Bytes[offset:])
	case len(l.loops) == 0:
		v.moveRuns(packed, offset, d)
	default:
		v.moveLoops(packed, offset, d, l.runs[0].offset*v.elem, l.loops)
	}
}

// moveLoops is move for the part of the view that starts at the byte base, and that loops
// repeat. The offset counts from the start of that part.
func (v *View) moveLoops(packed []byte, offset int, d direction, base int, loops []loop) {
	step, stride := loops[0].elements*v.elem, loops[0].stride*v.elem
	if offset >= step {
		base += offset / step * stride
		offset %= step
	}
	if len(loops) == 1 {
		moveRow(packed, v.Bytes[base:], offset, step, stride, d)
		return
	}
	for len(packed) > 0 {
		n, steps := min(len(packed), step-offset), 1
		if n == step && len(loops) == 2 { // whole rows, which are too short to be worth a call each
			size := loops[1].elements * v.elem
			steps = len(packed) / step
			n = steps * step
			moveBlocks(packed, v.Bytes[base:], &grid{rows: steps, rowStride: stride, count: step / size, stride: loops[1].stride * v.elem, size: size}, d)
		} else {
			v.moveLoops(packed[:n], offset, d, base, loops[1:])
		}
		packed, offset, base = packed[n:], 0, base+steps*stride
	}
}

// moveRow is move for blocks of size bytes, whose starts in row are stride bytes apart. The
// offset is within the first block.
func moveRow(packed, row []byte, offset, size, stride int, d direction) {
	at := 0
	if offset > 0 {
		packed = packed[d.copy(packed, row[offset:size]):]
		at = stride
	}
	count := len(packed) / size
	if count > 0 {
		moveBlocks(packed, row[at:], &grid{rows: 1, count: count, stride: stride, size: size}, d)
	}
	if rest := packed[count*size:]; len(rest) > 0 {
		d.copy(rest, row[at+count*stride:])
	}
}

// moveRuns is move for a layout that has no loops.
func (v *View) moveRuns(packed []byte, offset int, d direction) {
	runs, elem, next := v.layout.runs, v.elem, 0
	if offset > 0 {
		next = sort.Search(len(runs), func(i int) bool { return runs[i].before*elem > offset })
		begun := runs[next-1]
		packed = packed[d.copy(packed, begun.in(v.Bytes, elem)[offset-begun.before*elem:]):]
	}
	v.moveWholeRuns(packed, next, d)
}

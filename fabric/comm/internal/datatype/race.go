//go:build race

package datatype

// What the race detector sees of a view. The unsafe pointers are only given to the detector.

import (
	"runtime"
	"sort"
	"unsafe"
)

type hiding struct{ hidden bool }

func (h hiding) hidesWrites() bool { return h.hidden }

// WithHiddenWrites returns a copy of the view whose Unpack the detector does not see. So that
// nothing else writes to it, the copy is never Contiguous.
func (v View) WithHiddenWrites() *View {
	v.hidden = true
	return &v
}

// DeclareRead has the detector see a read of the view, and makes none.
func (v *View) DeclareRead() { v.declare(runtime.RaceReadRange) }

// DeclareWrite is the same for a write.
func (v *View) DeclareWrite() { v.declare(runtime.RaceWriteRange) }

func (v *View) declare(access func(unsafe.Pointer, int)) {
	for offset := 0; offset < v.Size(); {
		run := v.runFrom(offset)
		access(unsafe.Pointer(&run[0]), len(run))
		offset += len(run)
	}
}

// unpackHidden has a loop because the detector sees the built-in copy even here.
//
//go:norace
func (v *View) unpackHidden(packed []byte, offset int) {
	for len(packed) > 0 {
		run := v.runFrom(offset)
		n := min(len(run), len(packed))
		for i := range n {
			run[i] = packed[i]
		}
		packed, offset = packed[n:], offset+n
	}
}

// runFrom returns the view's bytes from an offset in their packed form to the end of that run.
func (v *View) runFrom(offset int) []byte {
	l := v.layout
	if l == nil {
		return v.Bytes[offset:]
	}
	base := 0
	for _, loop := range l.loops {
		step := loop.elements * v.elem
		base += offset / step * loop.stride * v.elem
		offset %= step
	}
	r := l.runs[sort.Search(len(l.runs), func(i int) bool { return l.runs[i].before*v.elem > offset })-1]
	return r.in(v.Bytes[base:], v.elem)[offset-r.before*v.elem:]
}

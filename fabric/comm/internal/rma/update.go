package rma

// Updates of an array by the processor, whether this rank is their origin or serves them. A few
// elements are updated with atomics, and more with a vector loop. Package permit keeps the two
// apart, so an update may have to be tried again.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/permit"
	"github.com/weft-hpc/weft/fabric/comm/internal/vector"
	"github.com/weft-hpc/weft/internal/word"
)

const (
	// maxAtomicElements is the longest accumulate that is made of atomics. That many take
	// about as long as the lock and a loop.
	maxAtomicElements = 4
	// maxLockedBytes bounds one turn at an array's lock, and so the wait of an atomic.
	maxLockedBytes = 64 << 10
)

// tryWithPermit calls update, which uses only atomics, if this member has a permit for the array.
// A lane keeps the memory mapped, so the caller need not be inside the window's gate.
func (w *Window) tryWithPermit(array *permit.Array, update func()) bool {
	lane := w.permits.TakeLane()
	if lane == nil {
		return false
	}
	permitted := lane.Announce(array)
	if permitted {
		update()
	}
	lane.Release()
	return permitted
}

// tryAtomics calls update, which uses only atomics, unless the array is busy.
func (w *Window) tryAtomics(array *permit.Array, update func()) bool {
	if w.tryWithPermit(array, update) {
		return true
	}
	if !array.LockForAtomics() {
		return false
	}
	update()
	array.Unlock()
	return true
}

// An accumulation is what is left to do of an accumulate.
type accumulation struct {
	dst, src []byte
	kind     fabric.AtomicKind
}

// tryAccumulate goes on until the array is busy, and reports whether it has finished.
func (w *Window) tryAccumulate(array *permit.Array, a *accumulation) bool {
	if len(a.src) <= maxAtomicElements*w.elemSize {
		return w.tryAtomics(array, func() { word.Accumulate(a.dst, a.src, a.kind, w.elemSize) })
	}
	for len(a.src) > 0 && array.LockAlone() {
		n := min(len(a.src), maxLockedBytes)
		combine(a.dst[:n], a.src[:n], a.kind, w.elemSize)
		array.Unlock()
		a.dst, a.src = a.dst[n:], a.src[n:]
	}
	return len(a.src) == 0
}

// combine is [word.Accumulate] for memory that nothing else is updating.
func combine(dst, src []byte, kind fabric.AtomicKind, width int) {
	noteForRaceDetector(dst, src)
	switch {
	case kind == fabric.AtomicAnd:
		vector.And(dst, src)
	case kind == fabric.AtomicOr:
		vector.Or(dst, src)
	case kind == fabric.AtomicXor:
		vector.Xor(dst, src)
	case kind == word.AddFloat && width == 8:
		sum[float64](dst, src)
	case kind == word.AddFloat:
		sum[float32](dst, src)
	case width == 8:
		sum[uint64](dst, src)
	case width == 4:
		sum[uint32](dst, src)
	case width == 2:
		sum[uint16](dst, src)
	default:
		sum[uint8](dst, src)
	}
}

func sum[T vector.Arithmetic](dst, src []byte) {
	vector.Sum(datatype.Elements[T](dst), datatype.Elements[T](src))
}

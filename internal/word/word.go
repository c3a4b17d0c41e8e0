// Package word applies atomic operations to numbers that lie in bytes, with the
// processor's own instructions.
//
// The casts are sound because every number is aligned to its size, in memory
// that is aligned to 8 bytes and allocated in multiples of that. The machine is
// little-endian, as all that Weft builds for are.
package word

import (
	"encoding/binary"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
)

// AddFloat is the kind of [fabric.Atomic] that adds floating-point numbers. No
// fabric has it.
const AddFloat fabric.AtomicKind = math.MaxUint8

// Load returns the number that b holds, which need not be aligned.
func Load(b []byte) uint64 {
	if len(b) == 8 {
		return binary.LittleEndian.Uint64(b)
	}
	var wide [8]byte
	copy(wide[:], b)
	return binary.LittleEndian.Uint64(wide[:])
}

// Next returns the value that the operation a leaves in a number of width bytes, if that
// number holds old.
func Next(a fabric.Atomic, width int, old uint64) uint64 {
	mask := uint64(math.MaxUint64) >> (64 - 8*width)
	switch a.Kind {
	case fabric.AtomicAdd:
		return (old + a.Operand) & mask
	case fabric.AtomicAnd:
		return old & a.Operand
	case fabric.AtomicOr:
		return old | a.Operand&mask
	case fabric.AtomicXor:
		return old ^ a.Operand&mask
	case fabric.AtomicSwap:
		return a.Operand & mask
	case fabric.AtomicCompareSwap:
		if old == a.Compare&mask {
			return a.Operand & mask
		}
	case AddFloat:
		if width == 4 {
			return uint64(math.Float32bits(math.Float32frombits(uint32(old)) + math.Float32frombits(uint32(a.Operand))))
		}
		return math.Float64bits(math.Float64frombits(old) + math.Float64frombits(a.Operand))
	}
	return old
}

// Add64 is the commonest case of [Apply], on the first 8 bytes of b. Unlike that, it is inlined.
func Add64(b []byte, operand uint64) (old uint64) {
	return atomic.AddUint64((*uint64)(unsafe.Pointer(&b[0])), operand) - operand
}

// Apply atomically updates the number in b, which is 1, 2, 4 or 8 bytes long, and returns
// its old value.
func Apply(b []byte, a fabric.Atomic) (old uint64) {
	p := unsafe.Pointer(&b[0])
	if len(b) == 8 {
		word := (*uint64)(p)
		switch a.Kind {
		case fabric.AtomicAdd:
			return Add64(b, a.Operand)
		case fabric.AtomicSwap:
			return atomic.SwapUint64(word, a.Operand)
		case fabric.AtomicCompareSwap:
			for old = atomic.LoadUint64(word); old == a.Compare && !atomic.CompareAndSwapUint64(word, old, a.Operand); {
				old = atomic.LoadUint64(word)
			}
			return old
		}
		for {
			old = atomic.LoadUint64(word)
			if next := Next(a, 8, old); next == old || atomic.CompareAndSwapUint64(word, old, next) {
				return old
			}
		}
	}
	if len(b) == 4 && a.Kind == fabric.AtomicAdd {
		return uint64(atomic.AddUint32((*uint32)(p), uint32(a.Operand)) - uint32(a.Operand))
	}
	// A short number is updated as part of the 4 bytes around it.
	skip := int(uintptr(p) % 4)
	word, shift := (*uint32)(unsafe.Add(p, -skip)), 8*skip
	mask := uint32(math.MaxUint32) >> (32 - 8*len(b)) << shift
	for {
		all := atomic.LoadUint32(word)
		old = uint64(all & mask >> shift)
		if next := Next(a, len(b), old); next == old || atomic.CompareAndSwapUint32(word, all, all&^mask|uint32(next)<<shift) {
			return old
		}
	}
}

// Accumulate applies kind to each number of width bytes in dst, with the one in
// src as the operand.
func Accumulate(dst, src []byte, kind fabric.AtomicKind, width int) {
	for at := 0; at < len(src); at += width {
		if kind == AddFloat && width == 8 {
			addFloat64((*uint64)(unsafe.Pointer(&dst[at])), math.Float64frombits(binary.LittleEndian.Uint64(src[at:])))
		} else {
			Apply(dst[at:at+width], fabric.Atomic{Kind: kind, Operand: Load(src[at : at+width])})
		}
	}
}

func addFloat64(word *uint64, operand float64) {
	for {
		old := atomic.LoadUint64(word)
		if atomic.CompareAndSwapUint64(word, old, math.Float64bits(math.Float64frombits(old)+operand)) {
			return
		}
	}
}

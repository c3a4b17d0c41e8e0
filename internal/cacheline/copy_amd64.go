//go:build !race

package cacheline

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// minVectorCopy is the length from which Go's copy is a loop. Below minStringCopy, that loop moves only 16 bytes at a time.
	minVectorCopy = 257
	// minStringCopy is the length from which REP MOVSB makes up for its time to start.
	minStringCopy = 2 << 10

	// From 1 MiB on, Go's copy writes past the cache. That is slower for as long as the data would
	// have stayed there, which is up to maxCachedCopy. It does not do so in pieces of cachedPiece.
	cachedPiece, maxCachedCopy = 512 << 10, 4 << 20
)

var stringCopyIsFast = cpu.X86.HasERMS && !stringCopyStalls

// vectorLengths is how many lengths, from minVectorCopy on, are copied with AVX2. One comparison then
// tests both the length and the processor, which lets CopyApart be inlined.
var vectorLengths = func() uint {
	if !cpu.X86.HasAVX2 {
		return 0
	}
	return minStringCopy - minVectorCopy
}()

// CopyOverwrites reports whether [Copy] writes long data without fetching the lines that it replaces.
func CopyOverwrites() bool { return stringCopyIsFast }

// Copy is the built-in copy, for data that may be long.
//
// Where that is fast it uses REP MOVSB, which overwrites whole lines of dst without fetching them.
// That nearly halves the time if another core has read them. Go's own copy does so only on Intel's processors.
// The instruction's stores may land in any order, but before any later store, such as a flag's.
func Copy(dst, src []byte) int {
	if min(len(dst), len(src)) < minVectorCopy {
		return copy(dst, src)
	}
	return copyLong(dst, src)
}

// CopyApart copies src to a dst that is at least as long, and does not overlap it. It spares a hand-off
// of a kilobyte the tests that Copy makes.
func CopyApart(dst, src []byte) {
	if uint(len(src)-minVectorCopy) < vectorLengths {
		copyVectors(dst[:len(src)], src)
	} else {
		copy(dst, src)
	}
}

func copyOverwrites(n int) bool { return n >= minStringCopy && stringCopyIsFast }

func copyLong(dst, src []byte) int {
	to, from, n := unsafe.SliceData(dst), unsafe.SliceData(src), min(len(dst), len(src))
	ahead := uintptr(unsafe.Pointer(to)) - uintptr(unsafe.Pointer(from))
	overlap := ahead < uintptr(n) || -ahead < uintptr(n)
	switch {
	case uint(n-minVectorCopy) < vectorLengths && !overlap:
		copyVectors(dst[:n], src)
	case n < minStringCopy || n > maxCachedCopy || overlap:
		copy(dst, src)
	case stringCopyIsFast:
		copyString(to, from, n)
	default:
		for at := 0; at < n; at += cachedPiece {
			copy(dst[at:], src[at:min(at+cachedPiece, n)])
		}
	}
	return n
}

//go:noescape
func copyString(dst, src *byte, n int)

// copyVectors fills dst, of at least 128 bytes, from a src that does not overlap it.
//
//go:noescape
func copyVectors(dst, src []byte)

package cacheline

import "unsafe"

const (
	canStream = true
	lineSize  = 64
)

// stream is copy with streaming stores, which go to memory past every cache. Src is at least two
// lines long, and no longer than dst.
func stream(dst, src []byte) {
	start := int(-uintptr(unsafe.Pointer(&dst[0])) % lineSize)
	lines := (len(src) - start) / lineSize
	end := start + lines*lineSize
	copy(dst[:start], src)
	copy(dst[end:], src[end:])
	streamLines(&dst[start], &src[start], lines)
}

//go:noescape
func streamLines(dst, src *byte, lines int)

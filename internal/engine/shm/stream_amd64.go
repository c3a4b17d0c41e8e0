//go:build linux

package shm

const canStream = true

// stream is copy with streaming stores, which go to memory past every cache. dst starts
// on a line, and src is at least a line long and no longer than dst.
func stream(dst, src []byte) {
	whole := len(src) &^ (lineSize - 1)
	copy(dst[whole:len(src)], src[whole:])
	streamLines(&dst[0], &src[0], whole/lineSize)
}

//go:noescape
func streamLines(dst, src *byte, lines int)

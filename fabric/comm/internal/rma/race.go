//go:build race

package rma

import (
	"runtime"
	"unsafe"
)

// noteForRaceDetector declares the accesses of a vector loop, which may be in assembly.
func noteForRaceDetector(dst, src []byte) {
	runtime.RaceWriteRange(unsafe.Pointer(&dst[0]), len(dst))
	runtime.RaceReadRange(unsafe.Pointer(&src[0]), len(src))
}

package vector

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// blockSize is how many bytes a kernel takes at a time.
	blockSize = 128
	// maxRun bounds one call of a kernel, which the scheduler cannot interrupt.
	maxRun = 1 << 20
)

// wide runs a kernel on the whole blocks of acc, and returns how many elements
// that was.
func wide[T any](kernel func(acc, in *T, bytes int), acc, in []T) (done int) {
	size := int(unsafe.Sizeof(acc[0]))
	for in = in[:len(acc)]; cpu.X86.HasAVX2 && (len(acc)-done)*size >= blockSize; {
		bytes := min((len(acc)-done)*size, maxRun) &^ (blockSize - 1)
		kernel(&acc[done], &in[done], bytes)
		done += bytes / size
	}
	return done
}

// Each kernel takes a positive multiple of blockSize bytes, at any alignment.

func addFloat64(acc, in *float64, bytes int)
func addFloat32(acc, in *float32, bytes int)
func addInt64(acc, in *int64, bytes int)
func addInt32(acc, in *int32, bytes int)
func and(acc, in *byte, bytes int)
func or(acc, in *byte, bytes int)
func xor(acc, in *byte, bytes int)

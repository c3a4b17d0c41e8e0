//go:build linux

package cgosupport

// #include <stdlib.h>
import "C"

import "unsafe"

// Calloc returns n zeroed elements of C memory. As with Go's own memory, running out is fatal.
func Calloc[T any](n int) []T {
	var element T
	p := C.calloc(C.size_t(n), C.size_t(unsafe.Sizeof(element)))
	if p == nil {
		panic("out of C memory")
	}
	return unsafe.Slice((*T)(p), n)
}

// Free releases C memory, given its first element.
func Free[T any](first *T) { C.free(unsafe.Pointer(first)) }

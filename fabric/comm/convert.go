package comm

import "unsafe"

// convertPointers converts a slice of pointers with no copy, which Go allows only for one
// pointer at a time. It is sound because From is defined as To, and so has its layout.
func convertPointers[To, From any](s []*From) []*To {
	return unsafe.Slice((**To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

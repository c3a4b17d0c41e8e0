package comm

// Slices are sent as their bytes. That is sound for element types without
// pointers, which checkElement establishes first: the garbage collector has no
// interest in such memory, and any bit pattern is safe to hold.

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fastpath"
)

// checkElement returns an error if T has pointers.
func checkElement[T any]() error {
	t := reflect.TypeFor[T]()
	if scalar(t.Kind()) {
		return nil
	}
	return checkComposite(t)
}

// number reports whether T is one of the usual element types, which have no pointers.
// It makes no call. A type that needs less alignment than a pointer holds none, which
// the compiler works out for us.
func number[T any]() bool {
	if !fastpath.On {
		return false
	}
	var x *T
	if unsafe.Alignof(*x) < unsafe.Alignof(x) {
		return true
	}
	switch any(x).(type) {
	case *float64, *int, *int64:
		return true
	}
	return false
}

func scalar(k reflect.Kind) bool { return k >= reflect.Bool && k <= reflect.Complex128 }

// plainTypes holds the composite types that have passed.
var plainTypes sync.Map

func checkComposite(t reflect.Type) error {
	if _, ok := plainTypes.Load(t); ok {
		return nil
	}
	if path, part := findPointer(t); part != nil {
		if path == "" {
			return fmt.Errorf("%w: element type %v holds pointers; SendValue and BcastValue take such values", ErrType, t)
		}
		return fmt.Errorf("%w: element type %v holds pointers, in field %s of type %v", ErrType, t, path[1:], part)
	}
	plainTypes.Store(t, struct{}{})
	return nil
}

// findPointer returns the first part of t that has pointers, or nil.
func findPointer(t reflect.Type) (path string, part reflect.Type) {
	switch {
	case scalar(t.Kind()):
	case t.Kind() == reflect.Array:
		return findPointer(t.Elem())
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			if path, part := findPointer(t.Field(i).Type); part != nil {
				return "." + t.Field(i).Name + path, part
			}
		}
	default:
		return "", t
	}
	return "", nil
}

func sizeOf[T any]() int {
	var x *T
	return int(unsafe.Sizeof(*x))
}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*sizeOf[T]())
}

// elementsOf undoes bytesOf, for bytes that are aligned for T. T has a size.
func elementsOf[T any](b []byte) []T {
	n := len(b) / sizeOf[T]()
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

// offsetIn returns how far into b the slice a starts, which may be negative,
// and whether they share a byte.
func offsetIn(a, b []byte) (offset int, overlap bool) {
	offset = int(uintptr(unsafe.Pointer(unsafe.SliceData(a))) - uintptr(unsafe.Pointer(unsafe.SliceData(b))))
	return offset, len(a) > 0 && len(b) > 0 && offset < len(b) && -offset < len(a)
}

func bytesOfValue[T any](v *T) []byte { return bytesOf(unsafe.Slice(v, 1)) }

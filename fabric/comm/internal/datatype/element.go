// Package datatype turns a program's slices and values into the bytes that travel, and
// back. The core, the algorithms and the fabrics see only bytes.
//
// A slice is sent as its own memory. That is sound for element types without pointers,
// which [Check] establishes first: the garbage collector has no interest in such memory,
// and any bit pattern is safe to hold.
package datatype

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Check returns an error if T has pointers.
func Check[T any]() error {
	t := reflect.TypeFor[T]()
	if scalar(t.Kind()) {
		return nil
	}
	return checkComposite(t)
}

// IsNumber reports whether T is one of the usual element types, which have no pointers.
// It is a quick test before [Check], and makes no call. A type with less alignment than
// a pointer cannot hold one, and the compiler works that out.
func IsNumber[T any]() bool {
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

// plainTypes holds the composite types that are known to have no pointers.
var plainTypes sync.Map

func checkComposite(t reflect.Type) error {
	if _, ok := plainTypes.Load(t); ok {
		return nil
	}
	if path, part := findPointer(t); part != nil {
		if path == "" {
			return fmt.Errorf("%w: element type %v holds pointers; SendValue and BcastValue take such values", errs.ErrType, t)
		}
		return fmt.Errorf("%w: element type %v holds pointers, in field %s of type %v", errs.ErrType, t, path[1:], part)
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

// Size returns the size of a T in bytes.
func Size[T any]() int {
	var x *T
	return int(unsafe.Sizeof(*x))
}

// Bytes returns the memory of a slice.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*Size[T]())
}

// Elements undoes Bytes, for bytes that are aligned for T. T's size is not zero.
func Elements[T any](b []byte) []T {
	n := len(b) / Size[T]()
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

// Overlap returns how far into b the slice a starts, which may be negative,
// and whether they share a byte.
func Overlap(a, b []byte) (offset int, overlap bool) {
	offset = int(uintptr(unsafe.Pointer(unsafe.SliceData(a))) - uintptr(unsafe.Pointer(unsafe.SliceData(b))))
	return offset, len(a) > 0 && len(b) > 0 && offset < len(b) && -offset < len(a)
}

// ValueBytes returns the memory of one value.
func ValueBytes[T any](v *T) []byte { return Bytes(unsafe.Slice(v, 1)) }

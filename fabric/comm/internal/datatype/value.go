package datatype

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/host"
)

// Encode returns a value in gob's encoding. It takes a pointer so that a V
// which is an interface is sent as one.
func Encode[V any](v *V) ([]byte, error) {
	var buf bytes.Buffer
	if err := gob.NewEncoder(&buf).Encode(v); err != nil {
		return nil, fmt.Errorf("%w: encoding %v: %w", errs.ErrType, reflect.TypeFor[V](), err)
	}
	// Package gob refuses a nil pointer, but not a pointer to one, for which it writes data
	// that it cannot decode.
	for p := reflect.ValueOf(v); p.Kind() == reflect.Pointer; p = p.Elem() {
		if p.IsNil() {
			return nil, fmt.Errorf("%w: encoding %v: the pointer is nil", errs.ErrType, reflect.TypeFor[V]())
		}
	}
	return buf.Bytes(), nil
}

// Decode undoes Encode.
func Decode[V any](data []byte) (v V, err error) {
	// Package gob copies the data, and then builds a value of about that size.
	if err := host.Allocate(2*len(data), func() {}); err != nil {
		return v, fmt.Errorf("decoding %v: %w", reflect.TypeFor[V](), err)
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&v); err != nil {
		var zero V
		return zero, fmt.Errorf("%w: decoding %v: %w", errs.ErrType, reflect.TypeFor[V](), err)
	}
	return v, nil
}

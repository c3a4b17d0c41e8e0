package comm

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/internal/host"
)

// RecvNew is like [Recv], but allocates a slice of the message's length. A
// message that is no whole number of elements is consumed, and gives [ErrType].
// So is one that this rank has no room for, which gives [ErrExhausted].
func RecvNew[T any](ctx context.Context, t *Team, src, tag int) ([]T, Status, error) {
	p := prober{call: call{verbRecv, t, src, tag}, claim: true}
	if p.err = checkElement[T](); p.err == nil {
		p.wait(ctx)
	}
	if p.err != nil {
		return nil, Status{}, p.wrap(p.err)
	}
	x := p.message.transfer()
	buf, refusal := allocateMessage[T](p.status)
	if refusal != nil {
		if err := p.message.Discard(); err != nil {
			return nil, p.status, err
		}
		return nil, p.status, x.wrap(refusal)
	}
	x.bytes = bytesOf(buf)
	status, err := p.message.receive(&x)
	if err != nil {
		return nil, status, err
	}
	return buf, status, nil
}

// allocateMessage returns a buffer of a message's size.
func allocateMessage[T any](s Status) ([]T, error) {
	if err := checkStated(s.Source, s.Bytes, 1); err != nil {
		return nil, err
	}
	count := Count[T](s)
	if count < 0 {
		return nil, fmt.Errorf("%w: %d bytes are no whole number of %v, which has %d", ErrType, s.Bytes, reflect.TypeFor[T](), sizeOf[T]())
	}
	return allocate[T](count)
}

// SendValue sends any value that [encoding/gob] can encode, for [RecvValue].
// Any other gives [ErrType]. Only a struct's exported fields travel. The caller
// may change v once the call has returned, with whatever error.
func SendValue[V any](ctx context.Context, t *Team, v V, dst, tag int) error {
	data, err := encode(&v)
	if err != nil {
		return call{verbSend, t, dst, tag}.wrap(err)
	}
	return Send(ctx, t, data, dst, tag)
}

// RecvValue receives what [SendValue] sent. A message that does not decode as a
// V is consumed, and gives [ErrType]. From [ProcNull] the value is zero.
func RecvValue[V any](ctx context.Context, t *Team, src, tag int) (V, Status, error) {
	var v V
	data, status, err := RecvNew[byte](ctx, t, src, tag)
	if err != nil || src == ProcNull {
		return v, status, err
	}
	v, err = decode[V](data)
	return v, status, call{verbRecv, t, status.Source, status.Tag}.wrap(err)
}

// encode takes a pointer so that a V which is an interface is sent as one.
func encode[V any](v *V) (data []byte, err error) {
	var buf bytes.Buffer
	if err := gob.NewEncoder(&buf).Encode(v); err != nil {
		return nil, fmt.Errorf("%w: encoding %v: %w", ErrType, reflect.TypeFor[V](), err)
	}
	// Behind our pointer, gob overlooks a nil one and writes what it cannot read.
	for p := reflect.ValueOf(v); p.Kind() == reflect.Pointer; p = p.Elem() {
		if p.IsNil() {
			return nil, fmt.Errorf("%w: encoding %v: the pointer is nil", ErrType, reflect.TypeFor[V]())
		}
	}
	return buf.Bytes(), nil
}

func decode[V any](data []byte) (v V, err error) {
	// Package gob copies the data, and then builds a value of about that size.
	if err := host.Allocate(2*len(data), func() {}); err != nil {
		return v, fmt.Errorf("decoding %v: %w", reflect.TypeFor[V](), err)
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&v); err != nil {
		var zero V
		return zero, fmt.Errorf("%w: decoding %v: %w", ErrType, reflect.TypeFor[V](), err)
	}
	return v, nil
}

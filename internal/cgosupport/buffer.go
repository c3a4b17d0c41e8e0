package cgosupport

import (
	"sync"
	"unsafe"
)

// A Buffer gives C the data of one operation at a time. Data that fits the inline area is copied
// through it. Longer data is pinned, and C uses it in place.
type Buffer struct {
	Inline []byte // C memory
	pin    Pin
}

// Source returns the address from which C is to read buf.
func (b *Buffer) Source(buf []byte) unsafe.Pointer {
	if len(buf) <= len(b.Inline) {
		copy(b.Inline, buf)
	}
	return b.Sink(buf)
}

// Sink returns the address at which C is to write the data for buf.
func (b *Buffer) Sink(buf []byte) unsafe.Pointer {
	if len(buf) <= len(b.Inline) {
		return unsafe.Pointer(unsafe.SliceData(b.Inline))
	}
	return b.pin.Hold(buf)
}

// Collect puts the first n bytes that C has written in buf, unless they are there already.
func (b *Buffer) Collect(buf []byte, n int) {
	if !b.Pinned() {
		copy(buf, b.Inline[:n])
	}
}

// Pinned reports whether C has been given the caller's own memory.
func (b *Buffer) Pinned() bool { return b.pin.held }

// Release ends an operation that C has finished with.
func (b *Buffer) Release() { b.pin.Release() }

var leaked struct {
	sync.Mutex
	pins []Pin
}

// Leak ends an operation that C may never finish with. Memory that is pinned stays so for the
// life of the process, and Go never reuses it.
func (b *Buffer) Leak() {
	if b.Pinned() {
		leaked.Lock()
		defer leaked.Unlock()
		leaked.pins = append(leaked.pins, b.pin)
		b.pin = Pin{}
	}
}

package cgosupport

import (
	"runtime"
	"unsafe"
)

// A Pin keeps one buffer alive and in place while C has its address. The zero
// Pin holds nothing, and a Pin that is used again allocates nothing.
//
// Holding and releasing cost about as much as two cgo calls, so a small payload
// is better copied to C memory.
type Pin struct {
	pinner runtime.Pinner
	held   bool
}

// Hold pins buf, which may be empty or outside Go's heap, and returns its
// address. That is valid until Release, and nil for an empty buffer.
//
// Pass it to C as a *C.char. As a void*, cgo would look for unpinned pointers
// in the whole of the object of which buf is a part.
func (p *Pin) Hold(buf []byte) unsafe.Pointer {
	if len(buf) == 0 {
		return nil
	}
	p.pinner.Pin(&buf[0])
	p.held = true
	return unsafe.Pointer(&buf[0])
}

// Release lets go of what the Pin holds, if anything. The runtime ends a program
// that drops a Pin without it.
func (p *Pin) Release() {
	if p.held {
		p.pinner.Unpin()
		p.held = false
	}
}

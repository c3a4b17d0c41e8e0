//go:build mxm && linux && cgo

package libmxm

// #include "binding.h"
import "C"

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Key is MXM's permission to access a Memory.
type Key [C.sizeof_mxm_mem_key_t]byte

// A Target is a place in a peer's Memory.
type Target struct {
	Conn    Conn
	Address uint64
	Key     *Key
}

// A Memory is zeroed, outside Go's heap, and open to peers.
type Memory struct {
	Bytes   []byte // whole pages, since MXM maps no less
	Address uint64
	Key     Key
}

// Alloc makes a Memory of at least n bytes.
func (c *Context) Alloc(n int) (*Memory, error) {
	page := os.Getpagesize()
	b, err := unix.Mmap(-1, 0, (n+page-1)/page*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	var key C.mxm_mem_key_t
	start := unsafe.Pointer(&b[0])
	if err := check("mxm_mem_map", C.weft_mxm_map(c.c, (*C.char)(start), C.size_t(len(b)), &key)); err != nil {
		_ = unix.Munmap(b) // it fails only for what Mmap did not return
		return nil, err
	}
	return &Memory{Bytes: b, Address: uint64(uintptr(start)), Key: *(*Key)(unsafe.Pointer(&key))}, nil
}

// Free releases a Memory that no peer is using. If MXM will not let go of the
// pages, they stay.
func (c *Context) Free(m *Memory) error {
	if err := check("mxm_mem_unmap", C.mxm_mem_unmap(c.c.mxm, unsafe.Pointer(&m.Bytes[0]), C.size_t(len(m.Bytes)), 0)); err != nil {
		return err
	}
	return os.NewSyscallError("munmap", unix.Munmap(m.Bytes))
}

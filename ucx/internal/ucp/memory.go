//go:build ucx && linux && cgo

package ucp

// #include "binding.h"
import "C"

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/regcache"
)

// Memory is a block that UCX has allocated and registered.
type Memory struct {
	Bytes   []byte // zeroed
	Address uint64 // of Bytes, as peers name it
	Key     []byte // for [Endpoint.UnpackKey]
	entry   *registration
}

// Alloc makes a block of n bytes, where n is positive.
func (w *Worker) Alloc(n int) (*Memory, error) {
	var (
		log callLog
		m   C.struct_weft_memory
	)
	status := C.weft_alloc(&log.c, w.c, C.size_t(n), &m) //nolint:gocritic // a false alarm about cgo's generated code
	if status != C.UCS_OK && w.cache.EvictIdle() {
		return w.Alloc(n)
	}
	if status == C.UCS_ERR_IO_ERROR && w.HasAdapter() {
		return nil, regcache.Explain(n, log.explain(status))
	}
	if status != C.UCS_OK {
		return nil, log.explain(status)
	}
	defer C.ucp_rkey_buffer_release(m.key)
	bytes := unsafe.Slice((*byte)(m.bytes), n)
	clear(bytes) // not every allocator that UCX may choose does that
	address, packed := uint64(uintptr(m.bytes)), C.GoBytes(m.key, C.int(m.key_length))
	return &Memory{Bytes: bytes, Address: address, Key: append(nameSegment(packed, address), packed...), entry: w.cache.Add(bytes, m.memh)}, nil
}

// Free releases a block. If UCX still has a transfer from it, as it may for a peer that has
// died, the block stays until Close.
func (w *Worker) Free(m *Memory) {
	if inUse := w.cache.Remove(m.entry); inUse {
		w.lingering = append(w.lingering, m.entry.Handle)
		return
	}
	w.deregister(m.entry.Handle)
}

// A Key gives access to a peer's Memory. Zero is none.
type Key uintptr

// UnpackKey takes the Key of the Memory of this endpoint's peer.
func (ep Endpoint) UnpackKey(packed []byte) (Key, error) {
	packed, release, err := holdSegment(packed)
	if err != nil {
		return 0, err
	}
	defer release()
	var (
		log callLog
		key C.uintptr_t
	)
	if err := log.explain(C.weft_unpack_key(&log.c, C.uintptr_t(ep), (*C.char)(unsafe.Pointer(&packed[0])), &key)); err != nil {
		return 0, err
	}
	return Key(key), nil
}

// Destroy releases a key that no pending operation uses.
func (k Key) Destroy() {
	if k != 0 {
		C.weft_destroy_key(C.uintptr_t(k))
	}
}

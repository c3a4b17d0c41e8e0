//go:build ucx && linux && cgo

package ucp

// #include "binding.h"
import "C"

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/cgosupport"
	"github.com/weft-hpc/weft/internal/regcache"
)

// InlineSize is the longest buffer that is copied through its slot. A longer
// one is pinned.
const InlineSize = C.WEFT_INLINE

// A Slot carries one operation at a time, and lasts as long as its Worker.
//
// A method that starts an operation returns its status. If that is InProgress,
// [Worker.Progress] reports the slot later, and UCX has the buffer until then.
// Either way, the caller ends the operation with Release.
type Slot struct {
	cgosupport.Buffer
	c         *C.struct_weft_slot // in C's memory, since UCX keeps its address
	w         *Worker
	receiving bool // the operation is a receive

	registration *registration // of the buffer, or nil
	unregistered int           // the length of a put or a get that UCX was left to register, or zero
}

// NewSlot makes a slot. Their ids count from one.
func (w *Worker) NewSlot() *Slot {
	s := &Slot{w: w, c: &cgosupport.Calloc[C.struct_weft_slot](1)[0]}
	s.Inline = unsafe.Slice((*byte)(unsafe.Pointer(&s.c.data)), InlineSize)
	w.slots = append(w.slots, s)
	s.c.worker, s.c.id = w.handle(), C.int32_t(len(w.slots))
	return s
}

// ID identifies the slot within its Worker.
func (s *Slot) ID() uintptr { return uintptr(s.c.id) }

// Next returns the id of the slot that completed after this one, or zero. Read
// it before using the slot again.
func (s *Slot) Next() uintptr { return uintptr(s.c.next) }

// Status returns that of the last operation.
func (s *Slot) Status() Status { return Status(s.c.status) }

// LocalError returns the error of the last operation if it is this process's own, and so says
// nothing about the peer.
func (s *Slot) LocalError() error {
	switch status := s.Status(); status {
	case C.UCS_ERR_NO_MEMORY, C.UCS_ERR_INVALID_PARAM, C.UCS_ERR_INVALID_ADDR, C.UCS_ERR_UNSUPPORTED, C.UCS_ERR_EXCEEDS_LIMIT:
		return status
	case C.UCS_ERR_IO_ERROR: // which verbs give for a failed registration, and never for a dead peer
		if s.unregistered > 0 {
			return regcache.Explain(s.unregistered, status)
		}
	}
	return nil
}

// Received returns the tag and length of the message that a receive matched.
// If the receive failed before matching, they are arbitrary.
func (s *Slot) Received() (tag uint64, length int) { return uint64(s.c.tag), int(s.c.length) }

// Release lets go of the buffer of an operation that is no longer pending.
func (s *Slot) Release() {
	if s.registration != nil {
		s.w.cache.Release(s.registration)
		s.registration = nil
	}
	s.Buffer.Release()
	s.receiving, s.unregistered = false, 0
}

// Send starts a tagged send, which with sync completes only once matched.
func (s *Slot) Send(ep Endpoint, buf []byte, tag uint64, sync bool) Status {
	return Status(C.weft_send(s.c, C.uintptr_t(ep), (*C.char)(s.Source(buf)), C.size_t(len(buf)), s.messageHandle(buf, false),
		C.uint64_t(tag), C.bool(sync)))
}

// Recv posts a receive, which selects as [Worker.Probe] does. Distant says that the message may
// come from another host.
func (s *Slot) Recv(buf []byte, tag, mask uint64, distant bool) Status {
	s.receiving = true
	return Status(C.weft_recv(s.c, (*C.char)(s.Sink(buf)), C.size_t(len(buf)), s.messageHandle(buf, distant),
		C.uint64_t(tag), C.uint64_t(mask)))
}

// RecvClaimed receives a message that [Worker.Probe] has claimed.
func (s *Slot) RecvClaimed(buf []byte, message uintptr, distant bool) Status {
	s.receiving = true
	return Status(C.weft_recv_claimed(s.c, (*C.char)(s.Sink(buf)), C.size_t(len(buf)), s.messageHandle(buf, distant),
		C.uintptr_t(message)))
}

// Cancel reports whether the slot held an unmatched receive, which is now no
// longer pending.
func (s *Slot) Cancel() bool { return s.c.request != 0 && bool(C.weft_cancel(s.c)) }

// Matched returns the tag of the message that a pending receive is taking in. It
// is meaningful only after Cancel has failed.
func (s *Slot) Matched() (tag uint64, known bool) {
	known = bool(C.weft_matched(s.c))
	return uint64(s.c.tag), known
}

// Flush starts to wait until the endpoint's transports have delivered what they
// were given. That does not include the data of an unmatched rendezvous.
func (s *Slot) Flush(ep Endpoint) Status { return Status(C.weft_flush(s.c, C.uintptr_t(ep))) }

// Put starts to copy buf to an address in the peer.
func (s *Slot) Put(ep Endpoint, buf []byte, address uint64, key Key) Status {
	return Status(C.weft_put(s.c, C.uintptr_t(ep), (*C.char)(s.Source(buf)), C.size_t(len(buf)), s.accessHandle(buf),
		C.uint64_t(address), C.uintptr_t(key)))
}

// Get starts to fetch from an address in the peer.
func (s *Slot) Get(ep Endpoint, buf []byte, address uint64, key Key) Status {
	return Status(C.weft_get(s.c, C.uintptr_t(ep), (*C.char)(s.Sink(buf)), C.size_t(len(buf)), s.accessHandle(buf),
		C.uint64_t(address), C.uintptr_t(key)))
}

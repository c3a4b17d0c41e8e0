//go:build ucx && linux && cgo

package ucp

// #include <stdlib.h>
// #include "binding.h"
import "C"

import (
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cgosupport"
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
	c         *C.struct_weft_slot // in C's memory, since UCX keeps its address
	pin       cgosupport.Pin
	receiving bool // the pin holds the buffer of a receive
}

type slotChunk [64]C.struct_weft_slot

// NewSlot makes a slot. Their ids count from one.
func (w *Worker) NewSlot() *Slot {
	id := len(w.slots)
	i := (id - 1) % len(slotChunk{})
	if i == 0 {
		w.chunks = append(w.chunks, (*slotChunk)(C.malloc(C.size_t(unsafe.Sizeof(slotChunk{})))))
	}
	s := &Slot{c: &w.chunks[len(w.chunks)-1][i]}
	*s.c = C.struct_weft_slot{worker: w.handle(), id: C.int32_t(id)}
	w.slots = append(w.slots, s)
	return s
}

// ID identifies the slot within its Worker.
func (s *Slot) ID() int { return int(s.c.id) }

// Next returns the id of the slot that completed after this one, or zero. Read
// it before using the slot again.
func (s *Slot) Next() int { return int(s.c.next) }

// Status returns that of the last operation.
func (s *Slot) Status() Status { return Status(s.c.status) }

// Received returns the tag and length of the message that a receive matched.
// If the receive failed before matching, they are arbitrary.
func (s *Slot) Received() (tag uint64, length int) { return uint64(s.c.tag), int(s.c.length) }

// Collect puts the first n bytes that a receive, get or atomic has fetched in
// the buffer that it was given, if they are not there already.
func (s *Slot) Collect(buf []byte, n int) {
	if len(buf) <= InlineSize {
		copy(buf, s.data()[:n])
	}
}

// Release lets go of the buffer of an operation that is no longer pending.
func (s *Slot) Release() {
	s.pin.Release()
	s.receiving = false
}

// stranded holds the buffers of receives that had matched but not finished when
// their worker closed. A sender on the host may have been invited to write to
// one directly, and nothing can withdraw that, so Go must not reuse the memory.
var stranded struct {
	sync.Mutex
	pins []cgosupport.Pin
}

func (s *Slot) strand() {
	stranded.Lock()
	defer stranded.Unlock()
	stranded.pins = append(stranded.pins, s.pin)
	s.pin = cgosupport.Pin{}
}

func (s *Slot) data() *[InlineSize]byte { return (*[InlineSize]byte)(unsafe.Pointer(&s.c.data)) }

// target returns where C is to write for buf. Nil means the slot's own data.
func (s *Slot) target(buf []byte) *C.char {
	if len(buf) <= InlineSize {
		return nil
	}
	return (*C.char)(s.pin.Hold(buf))
}

// source is like target, for a buffer that C reads.
func (s *Slot) source(buf []byte) *C.char {
	if len(buf) <= InlineSize {
		copy(s.data()[:], buf)
	}
	return s.target(buf)
}

// Send starts a tagged send, which with sync completes only once matched.
func (s *Slot) Send(ep Endpoint, buf []byte, tag uint64, sync bool) Status {
	return Status(C.weft_send(s.c, C.uintptr_t(ep), s.source(buf), C.size_t(len(buf)), C.uint64_t(tag), C.bool(sync)))
}

// Recv posts a receive, which selects as [Worker.Probe] does.
func (s *Slot) Recv(buf []byte, tag, mask uint64) Status {
	s.receiving = len(buf) > InlineSize
	return Status(C.weft_recv(s.c, s.target(buf), C.size_t(len(buf)), C.uint64_t(tag), C.uint64_t(mask)))
}

// RecvClaimed receives a message that [Worker.Probe] has claimed.
func (s *Slot) RecvClaimed(buf []byte, message uintptr) Status {
	s.receiving = len(buf) > InlineSize
	return Status(C.weft_recv_claimed(s.c, s.target(buf), C.size_t(len(buf)), C.uintptr_t(message)))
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
	return Status(C.weft_put(s.c, C.uintptr_t(ep), s.source(buf), C.size_t(len(buf)), C.uint64_t(address), C.uintptr_t(key)))
}

// Get starts to fetch from an address in the peer.
func (s *Slot) Get(ep Endpoint, buf []byte, address uint64, key Key) Status {
	return Status(C.weft_get(s.c, C.uintptr_t(ep), s.target(buf), C.size_t(len(buf)), C.uint64_t(address), C.uintptr_t(key)))
}

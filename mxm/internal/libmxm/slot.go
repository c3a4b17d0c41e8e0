//go:build mxm && linux && cgo

package libmxm

// #include <stdlib.h>
// #include "binding.h"
import "C"

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/cgosupport"
)

// InlineSize is the longest buffer that is copied through its slot. A longer one
// is pinned, and lent to MXM.
const InlineSize = C.WEFT_MXM_INLINE

// A Slot carries one operation at a time, and lasts as long as its Context.
//
// A method that starts an operation returns its status. If that is Pending,
// [Context.Progress] reports the slot later. Either way, the caller ends the
// operation with Release.
type Slot struct {
	c    *C.struct_weft_mxm_slot // in C's memory, since MXM keeps its address
	pin  cgosupport.Pin
	lent bool
}

type slotChunk [64]C.struct_weft_mxm_slot

// NewSlot makes a slot. Their ids count from one.
func (c *Context) NewSlot() *Slot {
	i := len(c.slots) % len(slotChunk{})
	if i == 0 {
		chunk := C.malloc(C.size_t(unsafe.Sizeof(slotChunk{})))
		clear(unsafe.Slice((*byte)(chunk), unsafe.Sizeof(slotChunk{}))) // a write barrier reads the old pointers
		c.chunks = append(c.chunks, (*slotChunk)(chunk))
	}
	s := &Slot{c: &c.chunks[len(c.chunks)-1][i]}
	c.slots = append(c.slots, s)
	s.c.context, s.c.id = c.c, C.int(len(c.slots))
	return s
}

// ID identifies the slot within its Context.
func (s *Slot) ID() int { return int(s.c.id) }

// Next returns the id of the slot that completed after this one, or zero. Read
// it before using the slot again.
func (s *Slot) Next() int {
	if s.c.next == nil {
		return 0
	}
	return int(s.c.next.id)
}

// Status returns that of an operation that Progress has reported.
func (s *Slot) Status() Status { return Status(s.c.status) }

// Done reports whether a pending operation has completed, so that Progress is
// about to report it.
func (s *Slot) Done() bool { return bool(C.weft_mxm_done(s.c)) }

// Lent reports whether the operation has the caller's own buffer.
func (s *Slot) Lent() bool { return s.lent }

// Received returns the message of a receive that is OK or Truncated.
func (s *Slot) Received() Message { return messageOf(&s.c.message) }

// Matched returns where a receive gets its data from, or zero if it has not
// matched or MXM does not say.
func (s *Slot) Matched() Conn { return Conn(C.weft_mxm_matched(s.c)) }

// Collect puts the first n bytes that a receive, get or atomic has fetched in
// the buffer that it was given, if they are not there already.
func (s *Slot) Collect(buf []byte, n int) {
	if !s.lent {
		copy(buf, s.data()[:n])
	}
}

// Release lets go of the buffer of an operation that is no longer pending.
func (s *Slot) Release() {
	s.pin.Release()
	s.lent = false
}

func (s *Slot) data() *[InlineSize]byte { return (*[InlineSize]byte)(unsafe.Pointer(&s.c.data)) }

// sink returns where C is to write for buf. Nil means the slot's own data.
func (s *Slot) sink(buf []byte) *C.char {
	if s.lent = len(buf) > InlineSize; !s.lent {
		return nil
	}
	return (*C.char)(s.pin.Hold(buf))
}

// source is like sink, for a buffer that C reads.
func (s *Slot) source(buf []byte) *C.char {
	if len(buf) <= InlineSize {
		copy(s.data()[:], buf)
	}
	return s.sink(buf)
}

// Send starts to send buf, which the receiver sees as m. With sync it completes
// only once matched.
func (s *Slot) Send(to Conn, buf []byte, m Message, sync bool) Status {
	return Status(C.weft_mxm_send(s.c, C.uintptr_t(to), C.int(m.Queue), s.source(buf), C.size_t(len(buf)),
		C.uint32_t(m.Tag), C.uint32_t(m.Source), C.bool(sync)))
}

// Recv posts a receive. If claimed is not zero, it is for that message.
func (s *Slot) Recv(buf []byte, want Selector, claimed uintptr) Status {
	return Status(C.weft_mxm_recv(s.c, C.uintptr_t(want.Conn), C.int(want.Queue), s.sink(buf), C.size_t(len(buf)),
		C.uint32_t(want.Tag), C.uint32_t(want.Mask), C.uintptr_t(claimed)))
}

// CancelRecv reports whether a pending receive had not matched, and so is
// pending no more.
func (s *Slot) CancelRecv() bool { return bool(C.weft_mxm_cancel(s.c)) }

// CancelSend asks MXM to give up a pending send. It is still reported, and its
// envelope may have reached the peer.
func (s *Slot) CancelSend() { C.weft_mxm_cancel_send(s.c) }

// Fence starts to wait until the puts and atomics before it on a connection have
// taken effect. It waits for no send to complete.
func (s *Slot) Fence(conn Conn) Status { return Status(C.weft_mxm_fence(s.c, C.uintptr_t(conn))) }

// An Opcode is a one-sided operation.
type Opcode int

// The opcodes.
const (
	LazyPut Opcode = C.MXM_REQ_OP_PUT      // may stay pending for long, unless a Fence follows
	Put     Opcode = C.MXM_REQ_OP_PUT_SYNC // completes when the data is there
	Get     Opcode = C.MXM_REQ_OP_GET

	FetchAdd    Opcode = C.MXM_REQ_OP_ATOMIC_FADD
	Swap        Opcode = C.MXM_REQ_OP_ATOMIC_SWAP
	CompareSwap Opcode = C.MXM_REQ_OP_ATOMIC_CSWAP
)

// Access starts a put or a get.
func (s *Slot) Access(op Opcode, t Target, buf []byte) Status {
	*(*Key)(unsafe.Pointer(&s.c.key)) = *t.Key
	var local *C.char
	if op == Get {
		local = s.sink(buf)
	} else {
		local = s.source(buf)
	}
	return Status(C.weft_mxm_access(s.c, C.uintptr_t(t.Conn), C.int(op), local, C.size_t(len(buf)), C.uint64_t(t.Address)))
}

// Atomic starts to update a word of 4 or 8 bytes, and to fetch its old value.
func (s *Slot) Atomic(op Opcode, t Target, width int, operand, compare uint64) Status {
	*(*Key)(unsafe.Pointer(&s.c.key)) = *t.Key
	return Status(C.weft_mxm_atomic(s.c, C.uintptr_t(t.Conn), C.int(op), C.size_t(width), C.uint64_t(t.Address),
		C.uint64_t(operand), C.uint64_t(compare)))
}

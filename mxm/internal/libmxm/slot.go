//go:build mxm && linux && cgo

package libmxm

// #include "binding.h"
import "C"

import (
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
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
	cgosupport.Buffer
	c *C.struct_weft_mxm_slot // in C's memory, since MXM keeps its address
}

// NewSlot makes a slot. Their ids count from one.
func (c *Context) NewSlot() *Slot {
	s := &Slot{c: &cgosupport.Calloc[C.struct_weft_mxm_slot](1)[0]}
	s.Inline = unsafe.Slice((*byte)(unsafe.Pointer(&s.c.data)), InlineSize)
	c.slots = append(c.slots, s)
	s.c.context, s.c.id = c.c, C.int(len(c.slots))
	return s
}

// ID identifies the slot within its Context.
func (s *Slot) ID() uintptr { return uintptr(s.c.id) }

// Next returns the id of the slot that completed after this one, or zero. Read
// it before using the slot again.
func (s *Slot) Next() uintptr {
	if s.c.next == nil {
		return 0
	}
	return uintptr(s.c.next.id)
}

// Status returns that of an operation that Progress has reported.
func (s *Slot) Status() Status { return Status(s.c.status) }

// Done reports whether a pending operation has completed, so that Progress is
// about to report it.
func (s *Slot) Done() bool { return bool(C.weft_mxm_done(s.c)) }

// Received returns the message of a receive that is OK or Truncated.
func (s *Slot) Received() Message { return messageOf(&s.c.message) }

// Matched returns where a receive gets its data from, or zero if it has not
// matched or MXM does not say.
func (s *Slot) Matched() Conn { return Conn(C.weft_mxm_matched(s.c)) }

// Send starts to send buf, which the receiver sees as m. Unless flags has
// [fabric.More], MXM is told that the caller is waiting, since it may otherwise leave
// the send pending until a delayed acknowledgement comes.
func (s *Slot) Send(to Conn, buf []byte, m Message, flags fabric.Flags) Status {
	sync, awaited := flags&fabric.Sync != 0, flags&fabric.More == 0
	return Status(C.weft_mxm_send(s.c, C.uintptr_t(to), C.int(m.Queue), (*C.char)(s.Source(buf)), C.size_t(len(buf)),
		C.uint32_t(m.Tag), C.uint32_t(m.Source), C.bool(sync), C.bool(awaited)))
}

// Recv posts a receive. If claimed is not zero, it is for that message.
func (s *Slot) Recv(buf []byte, want Selector, claimed uintptr) Status {
	return Status(C.weft_mxm_recv(s.c, C.uintptr_t(want.Conn), C.int(want.Queue), (*C.char)(s.Sink(buf)), C.size_t(len(buf)),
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

// An Opcode is what [Slot.Access] does.
type Opcode int

// The opcodes.
const (
	LazyPut Opcode = C.MXM_REQ_OP_PUT      // may stay pending for long, unless a Fence follows
	Put     Opcode = C.MXM_REQ_OP_PUT_SYNC // completes when the data is there
	Get     Opcode = C.MXM_REQ_OP_GET
)

// Access starts a put or a get.
func (s *Slot) Access(op Opcode, t Target, buf []byte) Status {
	*(*Key)(unsafe.Pointer(&s.c.key)) = *t.Key
	var local unsafe.Pointer
	if op == Get {
		local = s.Sink(buf)
	} else {
		local = s.Source(buf)
	}
	return Status(C.weft_mxm_access(s.c, C.uintptr_t(t.Conn), C.int(op), (*C.char)(local), C.size_t(len(buf)), C.uint64_t(t.Address)))
}

// MXM has no bitwise atomics.
var atomicOps = [...]C.int{
	fabric.AtomicAdd: C.MXM_REQ_OP_ATOMIC_FADD, fabric.AtomicSwap: C.MXM_REQ_OP_ATOMIC_SWAP,
	fabric.AtomicCompareSwap: C.MXM_REQ_OP_ATOMIC_CSWAP,
}

// Atomic starts to update a word of 4 or 8 bytes, and to fetch its old value.
func (s *Slot) Atomic(a fabric.Atomic, t Target, width int) Status {
	*(*Key)(unsafe.Pointer(&s.c.key)) = *t.Key
	return Status(C.weft_mxm_atomic(s.c, C.uintptr_t(t.Conn), atomicOps[a.Kind], C.size_t(width), C.uint64_t(t.Address),
		C.uint64_t(a.Operand), C.uint64_t(a.Compare)))
}

//go:build ofi && linux && cgo

package libfabric

// #include "binding.h"
import "C"

import (
	"encoding/binary"
	"fmt"
	"os"
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/cgosupport"
)

// A Slot is the context of one operation at a time, with a registered buffer. It is the
// provider's from a call that returns nil until its [Completion].
type Slot struct {
	ID    int // counts from zero, in the order in which the slots were made
	Bytes []byte

	handle  C.uintptr_t // of its record in C
	region  Region
	pending pendingKind
}

// A pendingKind marks the operations that Close may have to wait for.
type pendingKind uint8

const (
	nonePending    pendingKind = iota
	receivePending             // the provider has it, or will at the next poll
	readPending
)

// NewSlots makes n more slots, which last until Close.
func (e *Endpoint) NewSlots(n int) ([]*Slot, error) {
	size := int(e.c.slot_size)
	page := os.Getpagesize()
	m, err := e.Alloc((n*size+page-1)/page*page, slotRights) // cxi caches whole pages
	if err != nil {
		return nil, err
	}
	records := cgosupport.Calloc[C.struct_weft_ofi_slot](n)
	e.records = append(e.records, &records[0])
	for i := range records {
		r := &records[i]
		s := &Slot{ID: len(e.slots), Bytes: m.Bytes[i*size:][:size:size], handle: C.uintptr_t(uintptr(unsafe.Pointer(r))), region: m.Region}
		r.data, r.desc, r.id = addressOf(s.Bytes), m.Region.desc, C.int32_t(s.ID)
		e.slots = append(e.slots, s)
	}
	return e.slots[len(e.slots)-n:], nil
}

// Inject sends the first n bytes of s, at most InjectSize. There is no completion, and s stays
// the caller's.
func (e *Endpoint) Inject(s *Slot, n int, to Address) error {
	return check("fi_inject", C.weft_ofi_inject(e.handle, C.fi_addr_t(to), addressOf(s.Bytes), C.size_t(n)))
}

// Send sends the first n bytes of s. With confirm, it completes only once the peer's provider has them.
func (e *Endpoint) Send(s *Slot, n int, to Address, confirm bool) error {
	return check("fi_send", C.weft_ofi_send(e.handle, s.handle, C.fi_addr_t(to), C.size_t(n), C.bool(confirm)))
}

// A Local is this rank's side of a read or a write.
type Local struct {
	Bytes  []byte // pinned, unless they are outside Go's heap
	Region Region // that covers Bytes
}

// Local returns the first n bytes of the slot's own buffer.
func (s *Slot) Local(n int) Local { return Local{s.Bytes[:n], s.region} }

// Read fills dst from a peer's memory.
func (e *Endpoint) Read(s *Slot, dst Local, peer Address, src Place) error {
	err := check("fi_readmsg", e.copy(s, false, dst, peer, src))
	if err == nil {
		s.pending = readPending
	}
	return err
}

// Write copies src to a peer's memory. It completes once the data is visible there.
func (e *Endpoint) Write(s *Slot, src Local, peer Address, dst Place) error {
	return check("fi_writemsg", e.copy(s, true, src, peer, dst))
}

func (e *Endpoint) copy(s *Slot, write C.bool, local Local, peer Address, remote Place) C.int {
	return C.weft_ofi_copy(e.handle, s.handle, write, addressOf(local.Bytes), C.size_t(len(local.Bytes)), local.Region.desc,
		C.fi_addr_t(peer), C.uint64_t(remote.Address), C.uint64_t(remote.Key))
}

var atomicOps = [...]C.enum_fi_op{
	fabric.AtomicAdd: C.FI_SUM, fabric.AtomicAnd: C.FI_BAND, fabric.AtomicOr: C.FI_BOR, fabric.AtomicXor: C.FI_BXOR,
	fabric.AtomicSwap: C.FI_ATOMIC_WRITE, fabric.AtomicCompareSwap: C.FI_CSWAP,
}

// HasAtomic reports whether the provider has an atomic on words of 4 or 8 bytes.
func (e *Endpoint) HasAtomic(kind fabric.AtomicKind, width int) bool {
	return int(kind) < len(atomicOps) && bool(C.weft_ofi_has_atomic(e.c, atomicOps[kind], C.size_t(width)))
}

// Atomic updates a word of a peer's memory. On completion the new value is visible there, and
// s.Bytes starts with the old one.
func (e *Endpoint) Atomic(s *Slot, a fabric.Atomic, width int, peer Address, at Place) error {
	storeWord(s.Bytes[C.WEFT_OPERAND:][:width], a.Operand)
	storeWord(s.Bytes[C.WEFT_COMPARE:][:width], a.Compare)
	return check("starting an atomic", C.weft_ofi_atomic(e.handle, s.handle, atomicOps[a.Kind], C.size_t(width),
		C.fi_addr_t(peer), C.uint64_t(at.Address), C.uint64_t(at.Key)))
}

func storeWord(b []byte, v uint64) {
	if len(b) == 4 {
		binary.NativeEndian.PutUint32(b, uint32(v))
	} else {
		binary.NativeEndian.PutUint64(b, v)
	}
}

// A Completion is the end of an operation. One with an error may come more than once.
type Completion struct {
	Slot     *Slot // nil for an error that names no operation
	Received bool  // it was a receive, and the caller passes Slot to Repost once it has read it
	Length   int   // of the message received
	Err      error
}

// Repost has the next Poll or TryWait post a receive again.
func (e *Endpoint) Repost(s *Slot) {
	s.pending = receivePending
	e.c.to_post[e.c.to_post_count] = s.handle
	e.c.to_post_count++
}

// Poll makes progress, and returns some completions, which are valid until the next call. An error
// is the endpoint's own, and final.
func (e *Endpoint) Poll() ([]Completion, error) {
	count := C.weft_ofi_poll(e.handle)
	if count <= 0 {
		return nil, check("polling the endpoint", count)
	}
	e.completions = e.completions[:0]
	for _, raw := range e.c.completions[:count] {
		c := Completion{Length: int(raw.length)}
		if raw.slot >= 0 {
			c.Slot, c.Received = e.slots[raw.slot], int(raw.slot) < e.receives
			c.Slot.pending = nonePending
		}
		if raw.error != 0 {
			c.Err = e.operationError(Errno(raw.error))
		}
		e.completions = append(e.completions, c)
	}
	return e.completions, nil
}

func (e *Endpoint) operationError(code Errno) error {
	if text := C.GoString(&e.c.error_text[0]); text != "" && text != code.Error() {
		return fmt.Errorf("provider %s: %w: %s", e.Provider, code, text)
	}
	return fmt.Errorf("provider %s: %w", e.Provider, code)
}

// TryWait returns nil if WaitFD will become readable when Poll next has work. It returns
// [ErrAgain] if there may be work now.
func (e *Endpoint) TryWait() error { return check("fi_trywait", C.weft_ofi_trywait(e.handle)) }

//go:build ucx && linux && cgo

package ucp

// #include "binding.h"
import "C"

import "strings"

// An AtomicOp is what [Slot.Atomic] does.
type AtomicOp uint8

// The atomic operations.
const (
	Add         AtomicOp = C.UCP_ATOMIC_OP_ADD
	And         AtomicOp = C.UCP_ATOMIC_OP_AND
	Or          AtomicOp = C.UCP_ATOMIC_OP_OR
	Xor         AtomicOp = C.UCP_ATOMIC_OP_XOR
	Swap        AtomicOp = C.UCP_ATOMIC_OP_SWAP
	CompareSwap AtomicOp = C.UCP_ATOMIC_OP_CSWAP
)

// Atomics says how far a worker's atomic operations can be relied on.
type Atomics struct {
	Usable  bool
	Bitwise bool // And, Or and Xor are usable too
	Guarded bool // on a guarded endpoint, and not only on another
}

// Atomics answers for a job, which may be all on this host.
//
// UCX's newer protocols, the default from 1.16, have no atomics on a guarded
// endpoint, and end the process if one fails while UCX holds it. That is the
// usual way to fail where they are emulated, as over TCP. So they count as
// usable only where an adapter or shared memory does the work.
//
// Debian's build of 1.13 loses the operand of the bitwise operations.
func (w *Worker) Atomics(oneHost bool) Atomics {
	var major, minor, release C.unsigned
	C.ucp_get_version(&major, &minor, &release)
	older := strings.Contains(string(w.account), "UCX_PROTO_ENABLE=n")
	return Atomics{
		Usable:  older || w.account.has("rc_", "dc_") || oneHost && w.account.has("sysv/", "posix/"),
		Bitwise: major > 1 || minor > 13,
		Guarded: older,
	}
}

// Atomic starts to update a word of 4 or 8 bytes, and to fetch its old value.
func (s *Slot) Atomic(ep Endpoint, op AtomicOp, width int, operand, compare, address uint64, key Key) Status {
	return Status(C.weft_atomic(s.c, C.uintptr_t(ep), C.ucp_atomic_op_t(op), C.size_t(width),
		C.uint64_t(operand), C.uint64_t(compare), C.uint64_t(address), C.uintptr_t(key)))
}

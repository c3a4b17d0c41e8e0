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

// OneSided says how far a worker's puts, gets and atomics can be relied on.
type OneSided struct {
	Usable  bool
	Bitwise bool // And, Or and Xor are usable too

	// WithErrorHandling says that atomics also work on an endpoint that handles errors.
	WithErrorHandling bool
}

// OneSided answers for a job, which may be all on this host.
//
// Where UCX emulates one-sided operations, as over TCP, the owner of the memory answers each.
// If the answer fails because the other rank has died, UCX ends the owner's process. So they
// count as usable only where an adapter or shared memory does the work.
//
// UCX's newer protocols, the default from 1.16, have no atomics on an endpoint that
// handles errors. Debian's build of 1.13 loses the operand of the bitwise operations.
func (w *Worker) OneSided(oneHost bool) OneSided {
	var major, minor, release C.unsigned
	C.ucp_get_version(&major, &minor, &release)
	return OneSided{
		Usable:            w.info.has("rc_", "dc_") || oneHost && w.info.has("sysv/", "posix/"),
		Bitwise:           major > 1 || minor > 13,
		WithErrorHandling: strings.Contains(string(w.info), "UCX_PROTO_ENABLE=n"),
	}
}

// Atomic starts to update a word of 4 or 8 bytes, and to fetch its old value.
func (s *Slot) Atomic(ep Endpoint, op AtomicOp, width int, operand, compare, address uint64, key Key) Status {
	return Status(C.weft_atomic(s.c, C.uintptr_t(ep), C.ucp_atomic_op_t(op), C.size_t(width),
		C.uint64_t(operand), C.uint64_t(compare), C.uint64_t(address), C.uintptr_t(key)))
}

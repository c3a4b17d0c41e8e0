//go:build ucx && linux && cgo

package ucp

// #include "binding.h"
import "C"

import (
	"strings"

	"github.com/weft-hpc/weft/fabric"
)

var atomicOps = [...]C.ucp_atomic_op_t{
	fabric.AtomicAdd: C.UCP_ATOMIC_OP_ADD, fabric.AtomicAnd: C.UCP_ATOMIC_OP_AND,
	fabric.AtomicOr: C.UCP_ATOMIC_OP_OR, fabric.AtomicXor: C.UCP_ATOMIC_OP_XOR,
	fabric.AtomicSwap: C.UCP_ATOMIC_OP_SWAP, fabric.AtomicCompareSwap: C.UCP_ATOMIC_OP_CSWAP,
}

// OneSided says how far a worker's puts, gets and atomics can be relied on.
type OneSided struct {
	Usable  bool // puts and gets are
	Atomics bool // AtomicAdd, AtomicSwap and AtomicCompareSwap are
	Bitwise bool // AtomicAnd, AtomicOr and AtomicXor are

	// WithErrorHandling says that atomics also work on an endpoint that handles errors.
	WithErrorHandling bool
}

// OneSided answers for a job, which may be all on this host.
func (w *Worker) OneSided(oneHost bool) OneSided { return w.info.oneSided(oneHost) }

// Where UCX emulates one-sided operations, as over TCP, the owner of the memory answers each.
// If the answer fails because the other rank has died, UCX ends the owner's process. So they
// count as usable only where an adapter or shared memory does the work.
//
// Of the adapters' transports only mlx5's have every atomic. UCX emulates all of them on the
// others, and may choose such an adapter even for a peer that shares memory.
//
// UCX's newer protocols, the default from 1.16, have no atomics on an endpoint that
// handles errors. Debian's build of 1.13 loses the operand of the bitwise operations.
func (c contextInfo) oneSided(oneHost bool) OneSided {
	adapter := c.has("rc_", "dc_")
	sharedMemory := oneHost && c.has("sysv/", "posix/")
	atomics := c.has("rc_mlx5/", "dc_mlx5/") || sharedMemory && !adapter
	return OneSided{
		Usable:            adapter || sharedMemory,
		Atomics:           atomics,
		Bitwise:           atomics && !upTo(13),
		WithErrorHandling: strings.Contains(string(c), "UCX_PROTO_ENABLE=n"),
	}
}

// Atomic starts to update a word of 4 or 8 bytes, and to fetch its old value.
func (s *Slot) Atomic(ep Endpoint, a fabric.Atomic, width int, address uint64, key Key) Status {
	return Status(C.weft_atomic(s.c, C.uintptr_t(ep), atomicOps[a.Kind], C.size_t(width),
		C.uint64_t(a.Operand), C.uint64_t(a.Compare), C.uint64_t(address), C.uintptr_t(key)))
}

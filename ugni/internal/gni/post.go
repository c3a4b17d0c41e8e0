//go:build ugni && linux && cgo

package gni

// #cgo nocallback GNI_PostFma
// #cgo nocallback GNI_PostRdma
// #include "binding.h"
import "C"

import (
	"math"

	"github.com/weft-hpc/weft/fabric"
)

// GetAlignment divides the remote address and the length of every get, and on
// Gemini its local address too.
const GetAlignment = 4

// A Verb is a kind of one-sided operation. FMA has the processor move the data,
// which suits a few kilobytes, and RDMA has the device do it.
type Verb uint8

// The verbs, besides that of [Request.SetAtomic].
const (
	FMAPut  Verb = C.GNI_POST_FMA_PUT
	FMAGet  Verb = C.GNI_POST_FMA_GET
	RDMAPut Verb = C.GNI_POST_RDMA_PUT
	RDMAGet Verb = C.GNI_POST_RDMA_GET
)

// commands has, for each kind of atomic, the fetching command on 4 bytes and the one on 8.
var commands = [...][2]C.gni_fma_cmd_type_t{
	fabric.AtomicAdd:         {C.GNI_FMA_ATOMIC2_FIADD_S, C.GNI_FMA_ATOMIC_FADD},
	fabric.AtomicAnd:         {C.GNI_FMA_ATOMIC2_FAND_S, C.GNI_FMA_ATOMIC_FAND},
	fabric.AtomicOr:          {C.GNI_FMA_ATOMIC2_FOR_S, C.GNI_FMA_ATOMIC_FOR},
	fabric.AtomicXor:         {C.GNI_FMA_ATOMIC2_FXOR_S, C.GNI_FMA_ATOMIC_FXOR},
	fabric.AtomicSwap:        {C.GNI_FMA_ATOMIC2_FSWAP_S, C.GNI_FMA_ATOMIC2_FSWAP},
	fabric.AtomicCompareSwap: {C.GNI_FMA_ATOMIC2_FCSWAP_S, C.GNI_FMA_ATOMIC_CSWAP},
}

// HasAtomic reports whether the device has a kind of atomic, on words of 4 or 8 bytes. The
// ATOMIC2 commands need Aries. Gemini could swap with its AND-XOR command, but that has an
// alignment rule which is not published.
func (d Device) HasAtomic(kind fabric.AtomicKind, width int) bool {
	return int(kind) < len(commands) && (d == Aries || width == 8 && kind != fabric.AtomicSwap)
}

// A Request describes a one-sided operation.
type Request struct {
	Verb          Verb
	Local, Remote Place
	Length        int

	command  C.gni_fma_cmd_type_t
	operands [2]uint64
}

// SetAtomic makes r update a word of 4 or 8 bytes, and fetch its old value.
func (r *Request) SetAtomic(a fabric.Atomic, width int) {
	mask := uint64(math.MaxUint64) >> (64 - 8*width)
	r.Verb, r.Length, r.command = C.GNI_POST_AMO, width, commands[a.Kind][width/8]
	r.operands = [2]uint64{a.Operand & mask}
	if a.Kind == fabric.AtomicCompareSwap {
		r.operands = [2]uint64{a.Compare & mask, a.Operand & mask}
	}
}

// Post starts r in a free slot below Posts, unless the library has no room now.
// The slot's Completion comes once r has taken effect at both ends.
func (e *Endpoint) Post(slot int, r *Request) (posted bool, err error) {
	descriptor := &e.domain.descriptors[slot]
	*descriptor = C.gni_post_descriptor_t{
		_type:           C.gni_post_type_t(r.Verb),
		cq_mode:         C.GNI_CQMODE_GLOBAL_EVENT,
		dlvr_mode:       C.GNI_DLVMODE_PERFORMANCE,
		local_addr:      C.uint64_t(r.Local.Address),
		local_mem_hndl:  r.Local.Key.c(),
		remote_addr:     C.uint64_t(r.Remote.Address),
		remote_mem_hndl: r.Remote.Key.c(),
		length:          C.uint64_t(r.Length),
		amo_cmd:         r.command,
		first_operand:   C.uint64_t(r.operands[0]),
		second_operand:  C.uint64_t(r.operands[1]),
	}
	var rc C.gni_return_t
	if r.Verb == RDMAPut || r.Verb == RDMAGet {
		descriptor.src_cq_hndl = e.domain.c.local
		rc = C.GNI_PostRdma(e.c.ep, descriptor)
	} else {
		rc = C.GNI_PostFma(e.c.ep, descriptor)
	}
	if outOfResources(rc) {
		return false, nil
	}
	return rc == C.GNI_RC_SUCCESS, check("posting a transfer", rc)
}

//go:build ugni && linux && cgo

package gni

// #cgo nocallback GNI_PostFma
// #cgo nocallback GNI_PostRdma
// #include "binding.h"
import "C"

// GetAlignment divides the remote address and the length of every get, and on
// Gemini its local address too.
const GetAlignment = 4

// A Verb is a kind of one-sided operation. FMA has the processor move the data,
// which suits a few kilobytes, and RDMA has the device do it.
type Verb uint8

// The verbs.
const (
	FMAPut  Verb = C.GNI_POST_FMA_PUT
	FMAGet  Verb = C.GNI_POST_FMA_GET
	RDMAPut Verb = C.GNI_POST_RDMA_PUT
	RDMAGet Verb = C.GNI_POST_RDMA_GET
	Atomic  Verb = C.GNI_POST_AMO
)

// A Command is an atomic operation that fetches the old value.
type Command uint16

// The commands on 8 bytes. Swap needs Aries. CompareSwap compares with the first
// operand, and stores the second.
const (
	Add         Command = C.GNI_FMA_ATOMIC_FADD
	And         Command = C.GNI_FMA_ATOMIC_FAND
	Or          Command = C.GNI_FMA_ATOMIC_FOR
	Xor         Command = C.GNI_FMA_ATOMIC_FXOR
	Swap        Command = C.GNI_FMA_ATOMIC2_FSWAP
	CompareSwap Command = C.GNI_FMA_ATOMIC_CSWAP
)

// The commands on 4 bytes, which all need Aries.
const (
	Add32         Command = C.GNI_FMA_ATOMIC2_FIADD_S
	And32         Command = C.GNI_FMA_ATOMIC2_FAND_S
	Or32          Command = C.GNI_FMA_ATOMIC2_FOR_S
	Xor32         Command = C.GNI_FMA_ATOMIC2_FXOR_S
	Swap32        Command = C.GNI_FMA_ATOMIC2_FSWAP_S
	CompareSwap32 Command = C.GNI_FMA_ATOMIC2_FCSWAP_S
)

// A Request describes a one-sided operation.
type Request struct {
	Verb          Verb
	Local, Remote Place
	Length        int

	Command  Command
	Operands [2]uint64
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
		amo_cmd:         C.gni_fma_cmd_type_t(r.Command),
		first_operand:   C.uint64_t(r.Operands[0]),
		second_operand:  C.uint64_t(r.Operands[1]),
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

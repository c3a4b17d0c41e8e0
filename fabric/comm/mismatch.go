package comm

import "fmt"

// A kind is which collective a member has called. A non-blocking form is the
// same kind as its blocking one.
type kind int64

const (
	kindCheck kind = iota
	kindBarrier
	kindBcast
	kindBcastValue
	kindReduce
	kindAllreduce
	kindReduceScatter
	kindScan
	kindExscan
	kindGather
	kindScatter
	kindAllgather
	kindAlltoall
	kindGatherv
	kindScatterv
	kindAllgatherv
	kindAlltoallv
	kindAllgathervInto
	kindAlltoallvInto
	kindSplit
	kindSplitHost
	kindCreate
	kindDup
	kindDestroy
	kindNewWindow
	kindFence
	kindFree
	kindQuiesce
	kinds
)

var kindNames = [kinds]string{
	"a checked collective", "barrier", "bcast", "bcast value", "reduce", "allreduce", "reduce-scatter", "scan", "exscan",
	"gather", "scatter", "allgather", "alltoall", "gatherv", "scatterv", "allgatherv", "alltoallv",
	"allgatherv into", "alltoallv into", "split", "split host", "create", "dup", "destroy",
	"new window", "fence", "free window", "quiesce",
}

func (k kind) String() string {
	if k < 0 || k >= kinds {
		return "an unknown collective"
	}
	return kindNames[k]
}

// A signature is what all members of a collective must agree on.
type signature struct {
	kind   kind
	root   int    // noRoot if it has none
	length int    // in bytes, or noLength
	detail uint64 // the size of an element, a hash of lengths or a window's id, by kind
}

const noRoot, noLength = -1, -1

func (s signature) String() string {
	text := s.kind.String()
	if s.length != noLength {
		text += fmt.Sprintf(" of %d bytes", s.length)
	}
	switch s.kind {
	case kindGatherv, kindScatterv, kindAllgatherv, kindAlltoallv, kindNewWindow:
		text += fmt.Sprintf(" of %d-byte elements", s.detail)
	}
	if s.root != noRoot {
		text += fmt.Sprintf(" with root %d", s.root)
	}
	return text
}

// mix adds a value to a hash. No small hash and small value give a small result,
// which a following value could cancel.
func mix(hash uint64, value int) uint64 {
	const golden = 0x9e3779b97f4a7c15
	hash = (hash + uint64(value) + golden) * golden
	return hash ^ hash>>29
}

// A collective's tag is its kind, and a hash of the rest of its signature and
// its sequence number.
const tagKindShift = 19

func (s *signature) tag(seq uint64) int {
	return int(s.kind)<<tagKindShift | int(mix(mix(s.detail+seq, s.root), s.length)>>(64-tagKindShift))
}

func kindOfTag(tag int) kind { return kind(tag >> tagKindShift) }

// An agreement is the lowest rank's signature, and the lowest that differs.
type agreement struct {
	first, other         signature
	firstRank, otherRank int // otherRank is 0 if none differs
}

func mergeAgreements(acc, in []agreement) {
	switch a, b := &acc[0], &in[0]; {
	case a.otherRank != 0:
	case b.first != a.first:
		a.other, a.otherRank = b.first, b.firstRank
	default:
		a.other, a.otherRank = b.other, b.otherRank
	}
}

// A checkedMismatch is one that every member has found.
type checkedMismatch struct{ agreement }

func (e checkedMismatch) Is(target error) bool { return target == ErrMismatch }

func (e checkedMismatch) Error() string {
	other := e.other.String()
	switch {
	case other != e.first.String():
	case e.other.kind == kindAllgathervInto:
		other = "it with other lengths"
	default:
		other = "it on another window"
	}
	return fmt.Sprintf("%v: rank %d called %v, but rank %d called %s", ErrMismatch, e.firstRank, e.first, e.otherRank, other)
}

// check compares every member's signature before any data moves.
func (x *exchange) check(seq uint64, s *signature) bool {
	a := &x.team.collectives.agreement
	*a = agreement{first: *s, firstRank: x.team.rank}
	x.tag = (&signature{kind: kindCheck}).tag(seq)
	if allreduce(x, a, mergeAgreements) && a.otherRank != 0 {
		x.abort(checkedMismatch{*a})
	}
	return x.err == nil
}

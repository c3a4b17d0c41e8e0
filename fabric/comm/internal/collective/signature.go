package collective

// How members that disagree are found out. Every message's tag holds a hash of the
// sender's signature, which costs nothing. A checked job also compares the signatures
// themselves, before any data moves.

import (
	"cmp"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Signature is what all members of a collective must agree on.
type Signature struct {
	Kind   Kind
	Root   int    // or None
	Length int    // in bytes, or None
	Detail uint64 // by kind: the size of an element, a hash of lengths, a window's id, or a reduction
}

// None is the Root or Length of a collective that has none.
const None = -1

// SignatureOf returns that of a collective with no root or length.
func SignatureOf(k Kind) Signature { return Signature{Kind: k, Root: None, Length: None} }

func (s Signature) String() string {
	text := s.Kind.String()
	if s.Length != None {
		text += fmt.Sprintf(" of %d bytes", s.Length)
	}
	if s.Kind.definition().detailIsSize {
		text += fmt.Sprintf(" of %d-byte elements", s.Detail)
	}
	if s.Root != None {
		text += fmt.Sprintf(" with root %d", s.Root)
	}
	return text
}

// agreesWith reports whether members with these may run a collective together.
func (s Signature) agreesWith(other Signature) bool {
	if s.Kind.isReduction() && reduction(s.Detail).agreesWith(reduction(other.Detail)) {
		other.Detail = s.Detail
	}
	return s == other
}

// Mix adds a value to a hash. It scatters even small inputs over all 64 bits, so that
// lengths such as 1, 2 and 2, 1 do not give the same hash.
func Mix(hash uint64, value int) uint64 {
	const golden = 0x9e3779b97f4a7c15
	hash = (hash + uint64(value) + golden) * golden
	return hash ^ hash>>29
}

// A collective's tag is its kind, above a hash of the rest of its signature and
// its sequence number.
const tagKindShift = 19

func (s *Signature) tag(seq uint64) int {
	return int(s.Kind)<<tagKindShift | int(Mix(Mix(s.Detail+seq, s.Root), s.Length)>>(64-tagKindShift))
}

// tagOf returns the tag of the collective whose turn it is. Members that each took themselves for
// the producer of a hand-off have left no message to show it, so their later tags differ instead.
func (s *teamState) tagOf(p *Plan, seq uint64) int { return p.tag(seq + s.handOffTags) }

// mismatch returns the error for a member whose collective has another tag.
func (x *Exchange) mismatch(rank, tag int, evidence string) error {
	self := x.Member.Rank
	if mine, theirs := Kind(x.tag>>tagKindShift), Kind(tag>>tagKindShift); mine != theirs {
		return fmt.Errorf("%w: rank %d called %v, but rank %d called %v", errs.ErrMismatch, self, mine, rank, theirs)
	}
	if !x.state.checked {
		evidence += " (WEFT_CHECK=1 tells more)"
	}
	return fmt.Errorf("%w: rank %d and rank %d disagree on the root or a length%s", errs.ErrMismatch, self, rank, evidence)
}

// A comparison covers a run of ranks. It has the first one's signature, and a later one that does
// not agree with it. In a reduction, the first is the first whose Op is built in, if any is.
type comparison struct {
	first, other         Signature
	firstRank, otherRank int // otherRank is 0 if none differs
}

func mergeComparisons(acc, in []comparison) {
	switch a, b := &acc[0], &in[0]; {
	case a.otherRank != 0:
	case !a.first.agreesWith(b.first):
		a.other, a.otherRank = b.first, b.firstRank
	case a.first.Kind.isReduction() && reduction(a.first.Detail).op() == notBuiltIn && reduction(b.first.Detail).op() != notBuiltIn:
		*a = *b
	default:
		a.other, a.otherRank = b.other, b.otherRank
	}
}

// A checkedMismatch is one that every member has found, by comparing signatures.
type checkedMismatch struct{ comparison }

func (e checkedMismatch) Is(target error) bool { return target == errs.ErrMismatch }

func (e checkedMismatch) Error() string {
	first, other := e.first.String(), e.other.String()
	switch {
	case first != other:
	case e.first.Kind.isReduction():
		mine, theirs := reduction(e.first.Detail).contrast(reduction(e.other.Detail))
		first, other = first+" "+mine, "it "+theirs
	default:
		other = "it " + cmp.Or(e.other.Kind.definition().otherDetail, "with other arguments")
	}
	return fmt.Sprintf("%v: rank %d called %s, but rank %d called %s", errs.ErrMismatch, e.firstRank, first, e.otherRank, other)
}

// compareSignatures reports whether every member's agrees with this one's, and fails the collective
// if not. Op is nil unless the collective is a reduction.
func (x *Exchange) compareSignatures(op Combiner) bool {
	x.comparison = comparison{first: x.signature, firstRank: x.Member.Rank}
	if op != nil {
		x.comparison.first.Detail = uint64(x.describeReduction(op))
	}
	x.tag = (&Signature{Kind: signatureCheck}).tag(x.seq)
	allreduceValue(x, &x.comparison, mergeComparisons)
	if x.comparison.otherRank != 0 {
		x.Abort(checkedMismatch{x.comparison})
	}
	return x.err == nil
}

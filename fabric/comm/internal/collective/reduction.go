package collective

// What a checked team compares of a reduction, besides its length and root. Nothing is known of a
// program's own Op, so that agrees with any other.

import (
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// A reduction is the Detail that a checked team gives such a Signature:
//
//	shape:32 unused:16 kind:8 op:8       (bits)
//
// The element type's kind says whether an integer has a sign, which only Min and Max depend on.
type reduction uint64

func (x *Exchange) describeReduction(op Combiner) reduction {
	t := op.elemType()
	return reduction(datatype.Shape(t))<<32 | reduction(t.Kind())<<8 | reduction(x.identify(op))
}

func (r reduction) shape() uint32      { return uint32(r >> 32) }
func (r reduction) kind() reflect.Kind { return reflect.Kind(uint8(r >> 8)) }
func (r reduction) op() BuiltIn        { return BuiltIn(r) }

func (r reduction) agreesWith(other reduction) bool {
	return r.typeAgreesWith(other) && (r.op() == other.op() || r.op() == notBuiltIn || other.op() == notBuiltIn)
}

func (r reduction) typeAgreesWith(other reduction) bool {
	return r.shape() == other.shape() && (r.isUnsigned() == other.isUnsigned() || !r.compares() || !other.compares())
}

func (r reduction) isUnsigned() bool { return r.kind() >= reflect.Uint && r.kind() <= reflect.Uintptr }
func (r reduction) compares() bool   { return r.op() == Min || r.op() == Max }

// contrast says how two that do not agree differ, in words that follow "called allreduce".
func (r reduction) contrast(other reduction) (mine, theirs string) {
	switch {
	case r.typeAgreesWith(other):
		return fmt.Sprint("with ", r.op()), fmt.Sprint("with ", other.op())
	case r.kind() == other.kind():
		return fmt.Sprintf("on one %v type", r.kind()), "on another"
	}
	return fmt.Sprint("on ", r.kind()), fmt.Sprint("on ", other.kind())
}

package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A plan is the arguments of a collective, with the methods that check them. A bad one
// does not end the call at once, since the other members must learn of it.
type plan struct{ collective.Plan }

// newPlan starts the plan of a collective that has no buffers.
func newPlan(k collective.Kind) plan {
	return plan{collective.Plan{Signature: collective.SignatureOf(k)}}
}

// fillPlan starts a blank plan of a collective on elements of type T, and returns it. The
// caller makes the plan, since copying one would be a tenth of a short allreduce.
func fillPlan[T any](p *plan, k collective.Kind, dst, src []T) *plan {
	p.Kind, p.Root, p.Length = k, collective.None, collective.None
	if !datatype.IsNumber[T]() {
		p.Err = datatype.Check[T]()
	}
	if p.Err == nil {
		p.Dst, p.Src, p.ElemSize = datatype.Bytes(dst), datatype.Bytes(src), datatype.Size[T]()
	}
	return p
}

// run runs a blocking collective: body if it is not nil, and otherwise its kind's algorithm.
func (p *plan) run(ctx context.Context, t *Team, body func(*collective.Exchange)) error {
	return collective.Run(ctx, t.core(), &p.Plan, body)
}

// start starts a non-blocking collective.
func (p *plan) start(t *Team) *Request { return (*Request)(collective.Start(t.core(), &p.Plan)) }

// refuse keeps the first thing that is wrong with the arguments.
func (p *plan) refuse(err error) {
	if p.Err == nil {
		p.Err = err
	}
}

func (p *plan) setRoot(t *Team, root int) {
	p.Root = root
	if !t.core().Has(root) {
		p.refuse(t.core().CheckRank("root", root))
	}
}

// checkEqual checks that two buffers, given by name and length, are as long as each other.
func (p *plan) checkEqual(a string, lenA int, b string, lenB int) {
	if lenA != lenB {
		p.refuseUnequal(a, lenA, b, lenB)
	}
}

// refuseUnequal is apart from checkEqual so that the test there is inlined.
func (p *plan) refuseUnequal(a string, lenA int, b string, lenB int) {
	p.refuse(errs.Invalidf("len(%s) is %d, and len(%s) is %d", a, lenA, b, lenB))
}

// checkBlockPerRank checks that the whole buffer has a block for each member.
func (p *plan) checkBlockPerRank(t *Team, whole string, lenWhole int, block string, lenBlock int) {
	if size := t.Size(); size == 1 {
		p.checkEqual(whole, lenWhole, block, lenBlock)
	} else if lenWhole != size*lenBlock {
		p.refuse(errs.Invalidf("len(%s) is %d; want %d, which is len(%s) for each of %d ranks", whole, lenWhole, size*lenBlock, block, size))
	}
}

var errOverlap = errs.Invalidf("dst and src overlap in part")

// checkDisjointOrAt checks that dst does not overlap src, unless it begins at src's start
// or this many bytes into it.
func (p *plan) checkDisjointOrAt(allowed int) {
	if offset, overlap := datatype.Overlap(p.Dst, p.Src); overlap && offset != 0 && offset != allowed {
		p.refuse(errOverlap)
	}
}

// checkOnePerRank checks that a slice of slices has one for each member.
func (p *plan) checkOnePerRank(t *Team, name string, slices int) {
	if slices != t.Size() {
		p.refuse(errs.Invalidf("%s has %d slices for %d ranks", name, slices, t.Size()))
	}
}

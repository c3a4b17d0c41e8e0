package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// Alltoallw sends member i the elements that send[i] selects from src, and stores
// what that member sends in the elements that recv[i] selects from dst. So a
// transpose, or a halo exchange, is one call. Each of recv and send has a layout
// for every member, which is nil for nothing. The two layouts of a transfer must
// select as many bytes as each other. It allocates nothing.
//
// Dst may overlap src, or be the same slice: all that is sent is then copied
// first. An element that several layouts of recv select gets any of their values.
func Alltoallw[T any](ctx context.Context, t *Team, dst, src []T, recv, send []*Layout) error {
	p := fillPlan(new(plan), collective.Alltoallw, dst, src)
	in := datatype.Parts{Bytes: p.Dst, Count: len(dst), ElemSize: p.ElemSize, Layouts: convertPointers[datatype.Layout](recv)}
	out := datatype.Parts{Bytes: p.Src, Count: len(src), ElemSize: p.ElemSize, Layouts: convertPointers[datatype.Layout](send)}
	p.checkParts(t, "recv", &in, true)
	p.checkParts(t, "send", &out, false)
	if own := t.Rank(); p.Err == nil && t.Job() != nil && recv[own].Len() != send[own].Len() {
		p.refuse(errs.Invalidf("this rank's layouts differ: recv[%d] selects %d elements, and send[%d] selects %d",
			own, recv[own].Len(), own, send[own].Len()))
	}
	return p.run(ctx, t, func(x *collective.Exchange) { collective.RunAlltoallw(x, &in, &out) })
}

// checkParts checks that there is a layout for each member, and that each suits its buffer.
func (p *plan) checkParts(t *Team, name string, parts *datatype.Parts, receiving bool) {
	if len(parts.Layouts) != t.Size() {
		p.refuse(errs.Invalidf("%s has %d layouts for %d ranks", name, len(parts.Layouts), t.Size()))
	}
	for rank := 0; rank < len(parts.Layouts) && p.Err == nil; rank++ {
		if err := parts.Check(rank, receiving); err != nil {
			p.refuse(fmt.Errorf("%s[%d]: %w", name, rank, err))
		}
	}
}

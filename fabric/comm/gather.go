package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// Gather fills the root's dst with every member's src, in rank order. So dst has
// Size times as many elements as src, which at the root may lie within it.
func Gather[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	p := fillPlan(new(plan), collective.Gather, dst, src)
	p.Length = len(p.Src)
	p.setRoot(t, root)
	if t.Rank() == root {
		p.checkBlockPerRank(t, "dst", len(dst), "src", len(src))
	}
	return p.run(ctx, t, nil)
}

// Scatter fills the dst of member i with block i of the root's src. So src has
// Size times as many elements as dst, which at the root may lie within it.
func Scatter[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	p := fillPlan(new(plan), collective.Scatter, dst, src)
	p.Length = len(p.Dst)
	p.setRoot(t, root)
	if t.Rank() == root {
		p.checkBlockPerRank(t, "src", len(src), "dst", len(dst))
	}
	return p.run(ctx, t, nil)
}

// Allgather is like [Gather], but fills every member's dst.
func Allgather[T any](ctx context.Context, t *Team, dst, src []T) error {
	return planAllgather(new(plan), t, dst, src).run(ctx, t, nil)
}

// Iallgather starts an [Allgather].
func Iallgather[T any](t *Team, dst, src []T) *Request {
	return planAllgather(new(plan), t, dst, src).start(t)
}

func planAllgather[T any](p *plan, t *Team, dst, src []T) *plan {
	fillPlan(p, collective.Allgather, dst, src)
	p.Length = len(p.Src)
	p.checkBlockPerRank(t, "dst", len(dst), "src", len(src))
	return p
}

// Alltoall sends block i of src to member i, and fills block i of dst with what
// that member sends. Both have Size blocks of one length. Dst may be src, and
// any other overlap gives [ErrInvalid].
func Alltoall[T any](ctx context.Context, t *Team, dst, src []T) error {
	return planAlltoall(new(plan), t, dst, src).run(ctx, t, nil)
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](t *Team, dst, src []T) *Request {
	return planAlltoall(new(plan), t, dst, src).start(t)
}

func planAlltoall[T any](p *plan, t *Team, dst, src []T) *plan {
	fillPlan(p, collective.Alltoall, dst, src)
	p.Length = len(p.Src)
	p.checkEqual("dst", len(dst), "src", len(src))
	if size := max(t.Size(), 1); len(src)%size != 0 {
		p.refuse(errs.Invalidf("src has %d elements, which do not divide among %d ranks", len(src), size))
	}
	p.checkDisjointOrAt(0)
	return p
}

package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// Reduce combines the members' src, element by element, into the root's dst.
//
// In every reduction dst may be src, and any other overlap gives [ErrInvalid].
// Operands combine in rank order, along a tree that depends on the team's size
// alone. So within one release and CPU architecture, Reduce, [Allreduce] and
// [ReduceScatter] give the same floating-point bits on every rank, fabric,
// placement, vector length and run, unless the team was made [WithAnyOrder].
func Reduce[T any](ctx context.Context, t *Team, dst, src []T, op Op[T], root int) error {
	return planReduce(new(plan), t, dst, src, op, root).run(ctx, t, nil)
}

// Ireduce starts a [Reduce].
func Ireduce[T any](t *Team, dst, src []T, op Op[T], root int) *Request {
	return planReduce(new(plan), t, dst, src, op, root).start(t)
}

// Allreduce is like [Reduce], but leaves the result in every member's dst.
func Allreduce[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	return planElementwise(new(plan), collective.Allreduce, dst, src, op).run(ctx, t, nil)
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](t *Team, dst, src []T, op Op[T]) *Request {
	return planElementwise(new(plan), collective.Allreduce, dst, src, op).start(t)
}

// ReduceScatter is like [Reduce], but leaves block i of the result in the dst of
// member i. So src has Size times as many elements as dst, which may be its
// first block or the caller's own.
func ReduceScatter[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	return planReduceScatter(new(plan), t, dst, src, op).run(ctx, t, nil)
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](t *Team, dst, src []T, op Op[T]) *Request {
	return planReduceScatter(new(plan), t, dst, src, op).start(t)
}

// Scan leaves in each member's dst the combination of src over the ranks up to
// and including its own. The same call gives the same bits every time.
func Scan[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	return planElementwise(new(plan), collective.Scan, dst, src, op).run(ctx, t, nil)
}

// Exscan is like [Scan] over the lower ranks only. It leaves rank 0's dst alone.
func Exscan[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	if t.Rank() == 0 && len(dst) == 0 {
		dst = src // it is not written
	}
	return planElementwise(new(plan), collective.Exscan, dst, src, op).run(ctx, t, nil)
}

var errNilOp = errs.Invalidf("the Op is nil")

// setOp makes a plan that of a reduction of its Src.
func setOp[T any](p *plan, op Op[T]) {
	p.Length, p.Op = len(p.Src), collective.Op[T](op)
	if op == nil {
		p.refuse(errNilOp)
	}
}

// These fill in a blank plan, and return it.

func planElementwise[T any](p *plan, k collective.Kind, dst, src []T, op Op[T]) *plan {
	fillPlan(p, k, dst, src)
	setOp(p, op)
	p.checkEqual("dst", len(dst), "src", len(src))
	p.checkDisjointOrAt(0)
	return p
}

func planReduce[T any](p *plan, t *Team, dst, src []T, op Op[T], root int) *plan {
	isRoot := t.Rank() == root
	if !isRoot {
		dst = nil
	}
	fillPlan(p, collective.Reduce, dst, src)
	setOp(p, op)
	if isRoot {
		p.checkEqual("dst", len(dst), "src", len(src))
		p.checkDisjointOrAt(0)
	}
	p.setRoot(t, root)
	return p
}

func planReduceScatter[T any](p *plan, t *Team, dst, src []T, op Op[T]) *plan {
	fillPlan(p, collective.ReduceScatter, dst, src)
	setOp(p, op)
	p.checkBlockPerRank(t, "src", len(src), "dst", len(dst))
	p.checkDisjointOrAt(t.Rank() * len(p.Dst))
	return p
}

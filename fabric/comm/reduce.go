package comm

import "context"

// Reduce combines the members' src, element by element, into the root's dst.
//
// In every reduction dst may be src, and any other overlap gives [ErrInvalid].
// Operands combine in rank order, along a tree that depends on the team's size
// alone. So within one release and CPU architecture, Reduce, [Allreduce] and
// [ReduceScatter] give the same floating-point bits on every rank, fabric,
// placement, vector length and run.
func Reduce[T any](ctx context.Context, t *Team, dst, src []T, op Op[T], root int) error {
	return t.collective(ctx, planReduce(new(plan), t, dst, src, op, root), nil)
}

// Ireduce starts a [Reduce].
func Ireduce[T any](t *Team, dst, src []T, op Op[T], root int) *Request {
	return t.background(*planReduce(new(plan), t, dst, src, op, root))
}

// Allreduce is like [Reduce], but leaves the result in every member's dst.
func Allreduce[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	return t.collective(ctx, planElementwise(new(plan), kindAllreduce, dst, src, op), nil)
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](t *Team, dst, src []T, op Op[T]) *Request {
	return t.background(*planElementwise(new(plan), kindAllreduce, dst, src, op))
}

// ReduceScatter is like [Reduce], but leaves block i of the result in the dst of
// member i. So src has Size times as many elements as dst, which may be its
// first block or the caller's own.
func ReduceScatter[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	return t.collective(ctx, planReduceScatter(new(plan), t, dst, src, op), nil)
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](t *Team, dst, src []T, op Op[T]) *Request {
	return t.background(*planReduceScatter(new(plan), t, dst, src, op))
}

// Scan leaves in each member's dst the combination of src over the ranks up to
// and including its own. The same call gives the same bits every time.
func Scan[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	return t.collective(ctx, planElementwise(new(plan), kindScan, dst, src, op), nil)
}

// Exscan is like [Scan] over the lower ranks only. It leaves rank 0's dst alone.
func Exscan[T any](ctx context.Context, t *Team, dst, src []T, op Op[T]) error {
	if t.Rank() == 0 && len(dst) == 0 {
		dst = src // it is not written
	}
	return t.collective(ctx, planElementwise(new(plan), kindExscan, dst, src, op), nil)
}

// These fill in a blank plan, and return it.

func planReduction[T any](p *plan, k kind, dst, src []T, op Op[T]) *plan {
	startPlan(p, k, dst, src)
	if p.length, p.op = len(p.src), op; op == nil {
		p.refuse(invalidf("the Op is nil"))
	}
	return p
}

func planElementwise[T any](p *plan, k kind, dst, src []T, op Op[T]) *plan {
	planReduction(p, k, dst, src, op)
	p.needs("dst", len(dst), 1, "src", len(src))
	p.disjoint(0)
	return p
}

func planReduce[T any](p *plan, t *Team, dst, src []T, op Op[T], root int) *plan {
	if t.Rank() == root {
		planElementwise(p, kindReduce, dst, src, op)
	} else {
		planReduction(p, kindReduce, nil, src, op)
	}
	p.rootAt(t, root)
	return p
}

func planReduceScatter[T any](p *plan, t *Team, dst, src []T, op Op[T]) *plan {
	planReduction(p, kindReduceScatter, dst, src, op)
	p.needs("src", len(src), t.Size(), "dst", len(dst))
	p.disjoint(t.Rank() * len(p.dst))
	return p
}

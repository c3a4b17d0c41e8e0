package comm

// The collectives whose blocks differ in length.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
)

// Gatherv returns, at the root, every member's src, whatever its length. It
// returns nil elsewhere. The slices are the caller's, in rank order, and are
// parts of one new array. No room for that gives [ErrExhausted].
func Gatherv[T any](ctx context.Context, t *Team, src []T, root int) ([][]T, error) {
	p := planCounted[T](new(plan), collective.Gatherv)
	p.setRoot(t, root)
	return runForResult(ctx, t, p, func(x *collective.Exchange) [][]T { return collective.RunGatherv(x, src, root) })
}

// Allgatherv is like [Gatherv], but returns the slices on every member.
func Allgatherv[T any](ctx context.Context, t *Team, src []T) ([][]T, error) {
	p := planCounted[T](new(plan), collective.Allgatherv)
	return runForResult(ctx, t, p, func(x *collective.Exchange) [][]T { return collective.RunAllgatherv(x, src) })
}

// Scatterv returns on member i a copy of the root's src[i], whatever its length.
func Scatterv[T any](ctx context.Context, t *Team, src [][]T, root int) ([]T, error) {
	p := planCounted[T](new(plan), collective.Scatterv)
	p.setRoot(t, root)
	if t.Rank() == root {
		p.checkOnePerRank(t, "src", len(src))
	} else {
		src = nil
	}
	return runForResult(ctx, t, p, func(x *collective.Exchange) []T { return collective.RunScatterv(x, src, root) })
}

// Alltoallv sends src[i] to member i, whatever its length, and returns what each
// member sent, as [Gatherv] does. Src has a slice for each member.
func Alltoallv[T any](ctx context.Context, t *Team, src [][]T) ([][]T, error) {
	p := planCounted[T](new(plan), collective.Alltoallv)
	p.checkOnePerRank(t, "src", len(src))
	return runForResult(ctx, t, p, func(x *collective.Exchange) [][]T { return collective.RunAlltoallv(x, src) })
}

// AllgathervInto is like [Allgatherv] for lengths that are known, and allocates
// nothing. It fills dst[i], which has the length of member i's src. Src may be
// the caller's own entry; nothing else overlaps.
func AllgathervInto[T any](ctx context.Context, t *Team, dst [][]T, src []T) error {
	p := fillPlan(new(plan), collective.AllgathervInto, nil, src)
	p.checkOnePerRank(t, "dst", len(dst))
	if p.Err == nil && t.Job() != nil {
		p.checkEqual("this rank's entry in dst", len(dst[t.Rank()]), "src", len(src))
	}
	p.Length = 0
	for _, block := range dst {
		p.Length += len(block) * p.ElemSize
		p.Detail = collective.Mix(p.Detail, len(block)*p.ElemSize)
	}
	return p.run(ctx, t, func(x *collective.Exchange) { collective.RunAllgathervInto(x, dst, src) })
}

// AlltoallvInto is like [Alltoallv] for lengths that are known, and allocates
// nothing. It fills dst[i], which has the length of what member i sends here.
// Dst[i] may be src[i]; nothing else overlaps.
func AlltoallvInto[T any](ctx context.Context, t *Team, dst, src [][]T) error {
	p := fillPlan[T](new(plan), collective.AlltoallvInto, nil, nil)
	p.checkOnePerRank(t, "dst", len(dst))
	p.checkOnePerRank(t, "src", len(src))
	if p.Err == nil && t.Job() != nil {
		p.checkEqual("this rank's entry in dst", len(dst[t.Rank()]), "its entry in src", len(src[t.Rank()]))
	}
	return p.run(ctx, t, func(x *collective.Exchange) { collective.RunAlltoallvInto(x, dst, src) })
}

// planCounted starts the plan of a collective that exchanges counts of
// elements, whose size the members must therefore agree on.
func planCounted[T any](p *plan, k collective.Kind) *plan {
	fillPlan[T](p, k, nil, nil)
	p.Detail = uint64(p.ElemSize)
	return p
}

// runForResult runs a collective whose body returns a slice. After an error, that is nil.
func runForResult[E any](ctx context.Context, t *Team, p *plan, body func(*collective.Exchange) []E) ([]E, error) {
	var result []E
	if err := p.run(ctx, t, func(x *collective.Exchange) { result = body(x) }); err != nil {
		return nil, err
	}
	return result, nil
}

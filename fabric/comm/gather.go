package comm

import "context"

// Gather fills the root's dst with every member's src, in rank order. So dst has
// Size times as many elements as src, which at the root may lie within it.
func Gather[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	p := planOf(kindGather, dst, src)
	if p.length = len(p.src); p.rootAt(t, root) {
		p.needs("dst", len(dst), t.Size(), "src", len(src))
	}
	return t.collective(ctx, &p, nil)
}

// Scatter fills the dst of member i with block i of the root's src. So src has
// Size times as many elements as dst, which at the root may lie within it.
func Scatter[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	p := planOf(kindScatter, dst, src)
	if p.length = len(p.dst); p.rootAt(t, root) {
		p.needs("src", len(src), t.Size(), "dst", len(dst))
	}
	return t.collective(ctx, &p, nil)
}

// Allgather is like [Gather], but fills every member's dst.
func Allgather[T any](ctx context.Context, t *Team, dst, src []T) error {
	p := planAllgather(t, dst, src)
	return t.collective(ctx, &p, nil)
}

// Iallgather starts an [Allgather].
func Iallgather[T any](t *Team, dst, src []T) *Request {
	return t.background(planAllgather(t, dst, src))
}

func planAllgather[T any](t *Team, dst, src []T) plan {
	p := planOf(kindAllgather, dst, src)
	p.length = len(p.src)
	p.needs("dst", len(dst), t.Size(), "src", len(src))
	return p
}

// Alltoall sends block i of src to member i, and fills block i of dst with what
// that member sends. Both have Size blocks of one length. Dst may be src, and
// any other overlap gives [ErrInvalid].
func Alltoall[T any](ctx context.Context, t *Team, dst, src []T) error {
	p := planAlltoall(t, dst, src)
	return t.collective(ctx, &p, nil)
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](t *Team, dst, src []T) *Request { return t.background(planAlltoall(t, dst, src)) }

func planAlltoall[T any](t *Team, dst, src []T) plan {
	p := planOf(kindAlltoall, dst, src)
	p.length = len(p.src)
	p.needs("dst", len(dst), 1, "src", len(src))
	if size := max(t.Size(), 1); len(src)%size != 0 {
		p.refuse(invalidf("src has %d elements, which do not divide among %d ranks", len(src), size))
	}
	p.disjoint(0)
	return p
}

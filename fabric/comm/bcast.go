package comm

import "context"

// Barrier returns once every member has called it.
func Barrier(ctx context.Context, t *Team) error {
	p := newPlan(kindBarrier)
	return t.collective(ctx, &p, nil)
}

// Ibarrier starts a [Barrier]. Like the other non-blocking collectives, it
// advances while the program computes, and cannot be canceled.
func Ibarrier(t *Team) *Request { return t.background(newPlan(kindBarrier)) }

// Bcast copies the root's buf to every other member's, which has the same
// length.
func Bcast[T any](ctx context.Context, t *Team, buf []T, root int) error {
	p := planBcast(t, buf, root)
	return t.collective(ctx, &p, nil)
}

// Ibcast starts a [Bcast].
func Ibcast[T any](t *Team, buf []T, root int) *Request { return t.background(planBcast(t, buf, root)) }

func planBcast[T any](t *Team, buf []T, root int) plan {
	p := planOf(kindBcast, buf, nil)
	p.length = len(p.dst)
	p.rootAt(t, root)
	return p
}

// BcastValue returns the root's v on every member. It takes any value that
// [encoding/gob] can encode, and gives [ErrType] for any other. Every member, the
// root too, gets a decoded copy, which lacks unexported fields.
func BcastValue[V any](ctx context.Context, t *Team, v V, root int) (V, error) {
	var data []byte
	p := newPlan(kindBcastValue)
	isRoot := p.rootAt(t, root)
	if isRoot && p.err == nil {
		data, p.err = encode(&v)
	}
	var seq uint64
	err := t.collective(ctx, &p, func(x *exchange) {
		seq = t.collectives.turn
		size := len(data)
		x.member.Bcast(bytesOfValue(&size), root)
		var err error
		if x.err == nil && !isRoot {
			data, err = allocateStated[byte](root, size)
		}
		if x.proceeds(err) {
			x.member.Bcast(data, root)
		}
	})
	if err != nil {
		var zero V
		return zero, err
	}
	if v, err = decode[V](data); err != nil {
		t.job.driver.Lock()
		defer t.job.driver.Unlock()
		if t.closed() == nil {
			t.breakBy(max(seq+1, t.collectives.turn), p.kind, err)
		}
	}
	return v, t.wrap(p.kind.String(), err)
}

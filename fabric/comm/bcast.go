package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// Barrier returns once every member has called it.
func Barrier(ctx context.Context, t *Team) error {
	p := newPlan(collective.Barrier)
	return p.run(ctx, t, nil)
}

// Ibarrier starts a [Barrier]. Like the other non-blocking collectives, it
// advances while the program computes, and cannot be canceled.
func Ibarrier(t *Team) *Request {
	p := newPlan(collective.Barrier)
	return p.start(t)
}

// Bcast copies the root's buf to every other member's, which has the same
// length.
func Bcast[T any](ctx context.Context, t *Team, buf []T, root int) error {
	return planBcast(new(plan), t, buf, root).run(ctx, t, nil)
}

// Ibcast starts a [Bcast].
func Ibcast[T any](t *Team, buf []T, root int) *Request {
	return planBcast(new(plan), t, buf, root).start(t)
}

func planBcast[T any](p *plan, t *Team, buf []T, root int) *plan {
	fillPlan(p, collective.Bcast, buf, nil)
	p.Length = len(p.Dst)
	p.setRoot(t, root)
	return p
}

// BcastValue returns the root's v on every member. It takes any value that
// [encoding/gob] can encode, and gives [ErrType] for any other.
//
// The root gets v itself. The others get a decoded copy, in which unexported
// fields are zero, so members may then differ: export every field that they need.
func BcastValue[V any](ctx context.Context, t *Team, v V, root int) (V, error) {
	var data []byte
	p := newPlan(collective.BcastValue)
	p.setRoot(t, root)
	if t.Rank() == root && p.Err == nil {
		data, p.Err = datatype.Encode(&v)
	}
	return collective.BroadcastValue(ctx, t.core(), &p.Plan, v, data)
}

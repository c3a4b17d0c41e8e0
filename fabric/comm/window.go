package comm

import (
	"cmp"
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/rma"
)

// A Window is an array on each member of a team, which the others read and
// write with no call by its owner. Offsets count elements. A range outside the
// target's array gives [ErrInvalid] and touches nothing, and an access to
// [ProcNull] does nothing.
//
// Operations are unordered until a flush. Atomics are atomic against each
// other from any rank, the owner included, but not against puts, gets or
// [Window.Local]. If a context ends an access that has started, the error is an
// [*InFlightError], and the access still takes effect.
type Window[T any] rma.Window

func (w *Window[T]) rma() *rma.Window { return (*rma.Window)(w) }

// NewWindow makes a window with n zeroed elements on this member. It is
// collective, and n may differ by member. If a member has no room, in its host's
// memory, under a limit on its process, or because it holds 32,768 windows, every
// member gets [ErrExhausted], which breaks nothing.
func NewWindow[T any](ctx context.Context, t *Team, n int) (*Window[T], error) {
	p := planCounted[T](new(plan), collective.NewWindow)
	if n < 0 {
		p.refuse(errs.Invalidf("a window of %d elements", n))
	}
	w := new(Window[T])
	var exhausted error
	err := p.run(ctx, t, func(x *collective.Exchange) { exhausted = w.rma().OpenLocked(x, t.core(), n, p.ElemSize) })
	if err := cmp.Or(err, t.core().Wrap(p.Kind.String(), exhausted)); err != nil {
		return nil, err
	}
	w.rma().LeaveTogether()
	return w, nil
}

// Local returns this member's own array, which is valid until Free or
// [Job.Close]. What others have written is there after synchronising, as with
// [Window.Fence], or a flush and then a message.
func (w *Window[T]) Local() []T { return rma.Local[T](w.rma()) }

// Shared returns a member's array, if that is in memory which the caller can read
// and write directly. On the fabrics loopback, shm and fallback it is, for every
// member on the caller's host. The slice is valid as [Window.Local]'s is, and its
// loads and stores need the same synchronising.
func (w *Window[T]) Shared(rank int) ([]T, bool) { return rma.Shared[T](w.rma(), rank) }

// Put copies src into a member's array from offset off, and returns when src may
// be reused. The data is there after [Window.Flush].
func (w *Window[T]) Put(ctx context.Context, src []T, rank, off int) error {
	return w.rma().Copy(ctx, rma.VerbPut, datatype.Bytes(src), len(src), rank, off)
}

// Iput starts a [Window.Put]. The request completes when src may be reused.
func (w *Window[T]) Iput(src []T, rank, off int) *Request {
	return (*Request)(w.rma().StartCopy(rma.VerbPut, datatype.Bytes(src), len(src), rank, off))
}

// Get fills dst from a member's array, from offset off.
func (w *Window[T]) Get(ctx context.Context, dst []T, rank, off int) error {
	return w.rma().Copy(ctx, rma.VerbGet, datatype.Bytes(dst), len(dst), rank, off)
}

// Iget starts a [Window.Get].
func (w *Window[T]) Iget(dst []T, rank, off int) *Request {
	return (*Request)(w.rma().StartCopy(rma.VerbGet, datatype.Bytes(dst), len(dst), rank, off))
}

// Flush returns once this rank's earlier puts and accumulates to a member have
// taken effect there. Later ones do not delay it.
func (w *Window[T]) Flush(ctx context.Context, rank int) error { return w.rma().Flush(ctx, rank) }

// FlushAll is [Window.Flush] for every member.
func (w *Window[T]) FlushAll(ctx context.Context) error { return w.rma().FlushAll(ctx) }

// Lock waits until the caller has the lock on a member's array. Callers get it in
// the order in which they reach that member, which need make no call. It is
// advisory: it keeps out other calls of Lock, and no access. Like a [sync.Mutex] it
// also keeps out the rank's own, and any goroutine may unlock it. After an error,
// the call has not taken the lock and no longer waits in turn.
//
// It gives a [*PeerError] if the owner or the holder dies. The holder may have left
// the array half changed, so every later Lock of that array gives the error too.
func (w *Window[T]) Lock(ctx context.Context, rank int) error { return w.rma().Lock(ctx, rank) }

// Unlock is [Window.Flush], and then releases the lock on that member's array. If the
// context ends first, the lock is still held. If this rank does not hold it, the error
// is [ErrInvalid]. Free and [Job.Close] release the locks that their rank holds,
// but a Close that waits for nobody counts as a death.
func (w *Window[T]) Unlock(ctx context.Context, rank int) error { return w.rma().Unlock(ctx, rank) }

// Fence is [Window.FlushAll] and then a [Barrier], and also completes this rank's
// earlier gets. It is collective.
func (w *Window[T]) Fence(ctx context.Context) error { return w.rma().Fence(ctx) }

// Free flushes the window and releases it. It is collective. If it fails, the
// window counts as freed all the same, and its memory lasts until every
// living member has destroyed the team, or until [Job.Close].
func (w *Window[T]) Free(ctx context.Context) error { return w.rma().Free(ctx) }

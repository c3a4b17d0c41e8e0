package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/fastpath"
)

// A ledger counts the operations that have gone to a target by one route, and
// how many of them are known to have taken effect.
type ledger struct {
	issued, flushed uint64
}

// note records an operation that a flush must cover.
func (a *access) note(l *ledger) {
	w := a.window
	if l.issued++; l.issued == l.flushed+1 {
		if w.dirty == nil {
			w.dirty = make(map[int]struct{})
		}
		w.dirty[a.peer] = struct{}{}
	}
}

func (t *target) clean() bool {
	return t.byMessage.flushed == t.byMessage.issued && t.byFabric.flushed == t.byFabric.issued
}

// Flush returns once this rank's earlier puts and accumulates to a member have
// taken effect there. Later ones do not delay it.
func (w *Window[T]) Flush(ctx context.Context, rank int) error { return w.core().flush(ctx, rank) }

func (w *window) flush(ctx context.Context, rank int) error {
	// A store to mapped memory was fenced when it left the gate.
	if fastpath.On && w.maps(0, rank, 0) && !w.gate.Closed() && !w.anyDead() && usable(ctx) == nil {
		return nil
	}
	return w.flushInFull(ctx, rank)
}

func (w *window) flushInFull(ctx context.Context, rank int) error {
	a := w.access(verbFlush, nil, 0, rank, 0)
	if err := a.refusal(ctx); err != nil {
		return err
	}
	j := w.team.job
	j.driver.Lock()
	defer j.driver.Unlock()
	if _, err := a.start(nil).await(ctx); err != nil || a.target == nil {
		return err
	}
	return w.awaitFlushes(ctx, w.startFlush(nil, rank))
}

// FlushAll is [Window.Flush] for every member.
func (w *Window[T]) FlushAll(ctx context.Context) error { return w.core().flushAll(ctx) }

func (w *window) flushAll(ctx context.Context) error {
	if w == nil {
		return fmt.Errorf("flush: %w", errNilWindow)
	}
	if err := usable(ctx); err != nil {
		return w.team.wrap("flush", err)
	}
	d := w.team.job.driver
	d.Lock()
	defer d.Unlock()
	if err := w.closed(); err != nil {
		return w.team.wrap("flush", err)
	}
	return w.awaitFlushes(ctx, w.startFlushes())
}

func (w *window) startFlushes() (ops []*operation) {
	for rank := range w.dirty {
		ops = w.startFlush(ops, rank)
	}
	return ops
}

// startFlush starts what it takes to flush a target, and appends it to ops.
func (w *window) startFlush(ops []*operation, rank int) []*operation {
	a := w.access(verbFlush, nil, 0, rank, 0)
	for _, l := range [...]*ledger{&a.target.byMessage, &a.target.byFabric} {
		covers := l.issued
		if l.flushed == covers {
			continue
		}
		j := w.team.job
		whole, op := j.newOperation(call{}), j.newOperation(a.call)
		whole.about = a.awaited
		op.then = func(op *operation) {
			if op.Err == nil {
				if l.flushed = max(l.flushed, covers); a.target.clean() {
					delete(w.dirty, rank)
				}
			}
			whole.fail(op.Err)
			op.free()
		}
		if ops = append(ops, whole); l == &a.target.byMessage {
			a.ask(op, accessCode{action: accessFlush}, 0, nil)
		} else {
			a.flushNatively(op)
		}
	}
	return ops
}

// awaitFlushes stops waiting when the context ends: a flush has no buffer.
func (w *window) awaitFlushes(ctx context.Context, ops []*operation) error {
	if len(ops) == 0 {
		return nil
	}
	all := w.team.job.join(ops...)
	if err := all.wait(ctx); err != nil && !all.finished {
		all.then = (*operation).free
		return w.team.wrap("flush", err)
	}
	_, err := all.await(ctx)
	return err
}

// startFlushAll starts flushes that nobody waits for but through w.active.
func (w *window) startFlushAll() {
	if ops := w.startFlushes(); len(ops) > 0 {
		w.team.job.join(ops...).newRequest()
	}
}

// Fence is [Window.FlushAll] and then a [Barrier], and also completes this rank's
// earlier gets. It is collective.
func (w *Window[T]) Fence(ctx context.Context) error { return w.core().fenceAll(ctx) }

func (w *window) fenceAll(ctx context.Context) error {
	if w == nil {
		return fmt.Errorf("fence: %w", errNilWindow)
	}
	d, p := w.team.job.driver, newPlan(kindFence)
	d.Lock()
	defer d.Unlock()
	if err := w.closed(); err != nil {
		return w.team.wrap(p.kind.String(), err)
	}
	return w.collective(ctx, &p, w.fence)
}

// fence does not look at the flushes' errors: those mean a dead member, whom the
// barrier will miss too.
func (w *window) fence(x *exchange) {
	j := w.team.job
	w.startFlushAll()
	if w.active.first != nil {
		// What other goroutines start from now on queues behind this mark.
		mark := j.newOperation(call{})
		w.active.add(mark)
		x.waitUntil(&j.driver.Activity, func() bool { return w.active.first == mark })
		if !mark.finished { // as it is if Close has come
			mark.finish()
		}
		mark.free()
	}
	x.member.Barrier()
}

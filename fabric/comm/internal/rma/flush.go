package rma

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// The flushCounts of a route to a target say how many puts and accumulates have been
// issued by it, and how many of those are known to have taken effect.
type flushCounts struct {
	issued, completed uint64
}

func (c *flushCounts) flushed() bool { return c.completed == c.issued }

// countIssuedLocked records an access that a flush must cover.
func (a *access) countIssuedLocked(route *flushCounts) {
	w := a.window
	if route.flushed() {
		if w.unflushed == nil {
			w.unflushed = make(map[int]struct{})
		}
		w.unflushed[a.call.Rank] = struct{}{}
	}
	route.issued++
}

// Flush implements comm.Window.Flush.
func (w *Window) Flush(ctx context.Context, rank int) error {
	// A store to mapped memory needs no flush: leaving the gate was a memory barrier.
	if fastpath.On && w.isMapped(0, rank, 0) && w.isUndisturbed() && errs.CheckContext(ctx) == nil {
		return nil
	}
	return w.flushUnmapped(ctx, rank)
}

func (w *Window) flushUnmapped(ctx context.Context, rank int) error {
	return w.withMember(ctx, verbFlush, rank, func() error { return w.awaitFlushesLocked(ctx, w.appendFlushLocked(nil, rank)) })
}

// FlushAll implements comm.Window.FlushAll.
func (w *Window) FlushAll(ctx context.Context) error {
	if err := errs.CheckContext(ctx); err != nil && !w.unset() {
		return w.team.Wrap("flush", err)
	}
	return w.whileOpen("flush", func() error { return w.awaitFlushesLocked(ctx, w.startFlushesLocked()) })
}

func (w *Window) startFlushesLocked() (flushes []*core.Operation) {
	for rank := range w.unflushed {
		flushes = w.appendFlushLocked(flushes, rank)
	}
	return flushes
}

// appendFlushLocked starts a flush of each route to a target that needs one.
func (w *Window) appendFlushLocked(flushes []*core.Operation, rank int) []*core.Operation {
	a, worker := w.newAccess(verbFlush, nil, 0, rank, 0), w.team.Worker()
	target := a.target
	for _, route := range [...]*flushCounts{&target.byMessage, &target.byFabric} {
		if route.flushed() {
			continue
		}
		// The caller owns whole, so op is free to have a Then that updates the counts.
		whole, op := worker.NewOperation(core.Call{}), worker.NewOperation(a.call)
		whole.Describe = a.call.Awaited
		flushes = append(flushes, whole)
		covered, endSpan := route.issued, a.call.TraceLocked(trace.Access, 0)
		op.Then = func(op *core.Operation) {
			if op.Err == nil {
				route.completed = max(route.completed, covered)
			}
			if target.byMessage.flushed() && target.byFabric.flushed() {
				delete(w.unflushed, rank)
			}
			endSpan(op.Err)
			whole.Complete(op.Err)
			op.Free()
		}
		if route == &target.byMessage {
			a.askLocked(op, accessHeader{action: actionFlush}, nil)
		} else {
			op.Envelope = fabric.Envelope{Peer: a.peer()}
			op.FlushRemote(&w.active)
		}
	}
	return flushes
}

// awaitFlushesLocked simply stops waiting when the context ends, since a flush has no buffer.
func (w *Window) awaitFlushesLocked(ctx context.Context, flushes []*core.Operation) error {
	if len(flushes) == 0 {
		return nil
	}
	all := w.team.Worker().AllOf(flushes)
	err := all.Wait(ctx)
	if !all.Finished() {
		all.Then = (*core.Operation).Free
		return w.team.Wrap("flush", err)
	}
	_, err = all.Result(ctx)
	return err
}

// flushInBackgroundLocked starts a flush of every target, which can be waited for only
// through w.active.
func (w *Window) flushInBackgroundLocked() {
	if flushes := w.startFlushesLocked(); len(flushes) > 0 {
		w.team.Worker().AllOf(flushes).NewRequest() // a request that nobody keeps frees it
	}
}

// Fence implements comm.Window.Fence.
func (w *Window) Fence(ctx context.Context) error {
	err := w.whileOpen(collective.Fence.String(), func() error { return w.runLocked(ctx, collective.Fence, w.fenceLocked) })
	if err == nil {
		w.LeaveTogether()
	}
	return err
}

// fenceLocked does not look at the flushes' errors. Those mean a member that has failed,
// which fails the barrier too.
func (w *Window) fenceLocked(x *collective.Exchange) {
	w.flushInBackgroundLocked()
	if !w.active.Empty() {
		// What other goroutines start from now on is listed behind this marker.
		worker := w.team.Worker()
		marker := worker.NewOperation(core.Call{})
		w.active.Add(marker)
		x.WaitUntil(func() bool { return w.active.Oldest() == marker })
		removeMarker(marker)
		worker.Broadcast(&worker.Activity) // for whoever waits behind the marker
	}
	x.Member.Barrier()
}

// removeMarker takes a marker out of its list, and frees it.
func removeMarker(marker *core.Operation) {
	if !marker.Finished() { // Close may have finished it
		marker.Finish()
	}
	marker.Free()
}

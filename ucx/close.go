//go:build ucx && linux && cgo

package ucx

// Closing: flush every endpoint, meet at the launcher's barrier, and only then
// destroy the worker. UCX runs throughout, since a peer's flush or rendezvous
// may need an answer from this rank.

import (
	"context"
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/oob/liveness"
)

// barrierGrace is how long the barrier may still take once UCX has reported a
// broken connection. With no lifeline, that is also how a peer looks that has
// passed the barrier first.
const barrierGrace = 5 * time.Second

// Close implements [fabric.Fabric].
func (r *rank) Close(ctx context.Context) error {
	if r.closing {
		return nil
	}
	r.closing = true
	how, err := liveness.Quit, error(nil)
	if ctx.Err() == nil {
		how, err = r.farewell(ctx)
	}
	r.release(how)
	return err
}

// farewell returns what peers are to be told.
func (r *rank) farewell(ctx context.Context) (liveness.Reason, error) {
	if err := r.flushEndpoints(ctx); err != nil {
		return liveness.Quit, err
	}
	// Nobody can be past the barrier yet, so whoever has gone will never be.
	if r.anyGone() { // the caller has been told, or no longer cares
		return liveness.Left, nil
	}
	return r.barrier(ctx)
}

func (r *rank) anyGone() bool {
	for _, p := range r.peers {
		if p.err != nil {
			return true
		}
	}
	return false
}

func (r *rank) flushEndpoints(ctx context.Context) error {
	if err := r.driveUntil(ctx, func() bool { return r.lookups.pending == 0 }); err != nil {
		return err
	}
	// The request that counts the parts has one more, so that it stays ours.
	whole := r.newRequest(kindFlushAll, nil, nil)
	whole.parts++
	for _, p := range r.peers {
		part := r.newRequest(kindFlush, nil, p) // submitted at once, as unmatched sends are abandoned
		part.covers = 0
		if done, _ := r.submit(part); done {
			r.recycle(part)
		} else {
			part.whole = whole
			whole.parts++
		}
	}
	return r.driveUntil(ctx, func() bool { return whole.parts == 1 })
}

func (r *rank) barrier(ctx context.Context) (liveness.Reason, error) {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	result := make(chan error, 1)
	go func() {
		result <- r.cfg.Bootstrap.Barrier(waiting)
		r.inbox.wake()
	}()

	var grace *time.Timer
	var broken error
	_ = r.driveUntil(context.WithoutCancel(ctx), func() bool { // the barrier heeds ctx
		for _, p := range r.peers {
			switch {
			case p.err == nil || p.finished:
			case p.parted:
				giveUp()
			case grace == nil:
				grace, broken = time.AfterFunc(barrierGrace, giveUp), p.err
			}
		}
		return len(result) > 0
	})
	if grace != nil && grace.Stop() {
		broken = nil
	}
	switch err := <-result; {
	case err == nil:
		return liveness.Finished, nil
	case ctx.Err() != nil:
		return liveness.Quit, err
	case waiting.Err() != nil:
		return liveness.Left, broken
	default:
		return liveness.Left, err
	}
}

// driveUntil does what the Fabric's caller did until Close.
func (r *rank) driveUntil(ctx context.Context, done func() bool) error {
	for !done() {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch {
		case r.Progress():
		case r.Arm():
			select {
			case <-r.inbox.wakeClose:
			case <-ctx.Done():
			}
		default:
			runtime.Gosched()
		}
	}
	return nil
}

// release frees everything, without waiting for any peer's UCX.
func (r *rank) release(how liveness.Reason) {
	r.lookups.cancel()
	r.lookups.running.Wait()
	r.lastPolls()
	parting := func(rank int) liveness.Reason {
		if p := r.peers[rank]; how == liveness.Quit && p != nil && p.unfinished.first != nil {
			return liveness.Abandoned
		}
		return how
	}
	if how.Failed() {
		// A peer that is told drops its endpoint. If that is still sending when
		// our own end of it closes, UCX's TCP transport uses freed memory.
		r.destroy()
		r.monitor.Close(parting)
	} else {
		// A peer that is not told takes a closed connection for a failure.
		r.monitor.Close(parting)
		r.destroy()
	}
}

// lastPolls ends all writing to peers' queues, which must not follow a parting.
func (r *rank) lastPolls() {
	// UCX aborts if it is closed with a copy between processes still queued.
	// Those need no peer, and once the receives are withdrawn no more begin.
	for _, q := range r.requests[1:] {
		if q.kind == kindRecv && q.slot.Cancel() {
			r.recycle(q)
		}
	}
	r.drain()
}

func (r *rank) destroy() {
	// Dropping the endpoints makes UCX let go of what is pending on them.
	for _, p := range r.peers {
		r.disconnect(p)
	}
	for _, rem := range r.remotes {
		rem.key.Destroy()
	}
	for _, m := range r.regions {
		r.worker.Free(m)
	}
	if warnings := r.worker.Close(); warnings != "" {
		r.cfg.Logger.Debug("UCX found leftovers as it closed", "warnings", warnings)
	}
	r.requests, r.spare, r.lost, r.remotes, r.regions = nil, nil, nil, nil, nil
}

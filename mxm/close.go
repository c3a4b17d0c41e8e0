//go:build mxm && linux && cgo

package mxm

// Closing in good order:
//
//  1. Finish every request. Ranks discard what arrives, which finishes the sends
//     that nobody was going to receive.
//  2. A barrier, so that nobody disconnects from a rank that still needs it.
//  3. Disconnect from every rank, each of which must acknowledge.
//  4. A barrier, so that nobody destroys an endpoint that has yet to do so.
//
// MXM has no way to close without all peers. If one has gone, or the context
// ends, the library's state is left to the end of the process.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// discardInterval spaces the searches for unwanted messages, which visit every
// queue and usually find none.
const discardInterval = 20 * time.Millisecond

var errPeerGone = errors.New("a peer will not be at the barrier")

// Close implements [fabric.Fabric].
func (r *rank) Close(ctx context.Context) error {
	if r.closing {
		return nil
	}
	r.closing = true
	select {
	case <-ctx.Done():
		r.abandon(liveness.Quit)
		return nil
	default:
	}
	switch err := r.farewell(ctx); {
	case errors.Is(err, errPeerGone):
		r.abandon(liveness.Left)
		return nil
	case err != nil:
		r.abandon(liveness.Quit)
		return err
	}
	r.part(func(int) liveness.Reason { return liveness.Finished })
	for handle := range r.regions {
		r.free(handle)
	}
	r.lib.Close()
	return nil
}

func (r *rank) farewell(ctx context.Context) error {
	if r.deserted() {
		return errPeerGone
	}
	r.cancelReceives()
	for _, m := range r.claimed {
		r.discard(m)
	}
	for id := range r.peers {
		p := &r.peers[id]
		l := &p.lanes[libmxm.Accesses]
		r.fence(new(fabric.Op), p, l, l.started) // which hurries the lazy puts
	}

	searched := time.Now()
	discarding := func() bool {
		if time.Since(searched) > discardInterval {
			r.discardAll()
			searched = time.Now()
		}
		return r.Progress()
	}
	if err := r.await(ctx, discarding, r.idle); err != nil {
		return err
	}
	if err := r.during(ctx, discarding, r.cfg.Bootstrap.Barrier); err != nil {
		return err
	}
	if err := r.await(ctx, r.Progress, r.idle); err != nil { // for the last discards
		return err
	}
	if err := r.disconnect(ctx); err != nil {
		return err
	}
	return r.during(ctx, r.Progress, r.cfg.Bootstrap.Barrier)
}

// deserted reports whether a peer has gone without passing the last barrier.
func (r *rank) deserted() bool {
	r.readNews()
	return slices.ContainsFunc(r.gone, func(p *peer) bool { return !p.finished })
}

func (r *rank) cancelReceives() {
	for _, q := range r.requests[1:] {
		if q.kind == kindRecv && q.slot.CancelRecv() {
			r.recycle(q)
		}
	}
}

// discard receives a claimed message into nothing. Releasing it instead might
// leave a synchronous sender waiting.
func (r *rank) discard(m fabric.Message) { r.RecvClaimed(m, new(fabric.Op)) }

func (r *rank) discardAll() {
	for m, ok := r.lib.ClaimAny(0); ok; m, ok = r.lib.ClaimAny(m.Queue) {
		if r.isFrom(m, nil) {
			r.discard(fabric.Message{Envelope: envelopeOf(m), Handle: m.Handle})
		} else {
			r.drop(m, nil)
		}
	}
}

// await calls step until done, sleeping while that has nothing to do.
func (r *rank) await(ctx context.Context, step, done func() bool) error {
	for !done() {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case r.deserted():
			return errPeerGone
		case !step():
			r.alarm.set()
			select {
			case <-r.alarm.wakeClose:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// during calls step while f, which heeds its context, runs on another goroutine.
func (r *rank) during(ctx context.Context, step func() bool, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		result <- f(ctx)
		r.alarm.ring()
	}()
	if err := r.await(ctx, step, func() bool { return len(result) > 0 }); err != nil {
		cancel()
		<-result
		return err
	}
	return <-result
}

// disconnect lends the library to a goroutine, which a peer's death may leave
// inside it for ever.
func (r *rank) disconnect(ctx context.Context) error {
	result := make(chan error, 1)
	go func() {
		result <- r.lib.Disconnect()
		r.alarm.ring()
	}()
	if err := r.await(ctx, func() bool { return false }, func() bool { return len(result) > 0 }); err != nil {
		return err
	}
	return <-result
}

// abandon takes back what buffers it can, and leaves without waiting for any
// peer's MXM. With no request pending, as while disconnecting, it does not call
// the library.
func (r *rank) abandon(how liveness.Reason) {
	r.closing = true
	r.cancelReceives()
	for _, q := range r.requests[1:] {
		if q.kind == kindSend && q.slot.Lent() {
			q.slot.CancelSend()
		}
	}
	lent := func(q *request) bool { return q.slot.Lent() && q.kind != kindOrphan }
	for end := time.Now().Add(grace); slices.ContainsFunc(r.requests[1:], lent) && time.Now().Before(end); {
		r.drain()
		time.Sleep(shortestSleep)
	}

	offered := map[int]bool{}
	for _, q := range r.requests[1:] {
		if q.kind == kindSend && q.slot.Lent() && how == liveness.Quit {
			offered[q.peer.rank] = true
		}
	}
	r.part(func(id int) liveness.Reason {
		if offered[id] {
			return liveness.Abandoned
		}
		return how
	})
	r.lib.Abandon()
	r.regions = nil
}

// part tells the peers on this host, and ends the rank's goroutines.
func (r *rank) part(how func(peer int) liveness.Reason) {
	r.monitor.Close(how)
	r.alarm.close()
	r.requests, r.spare = nil, nil
}

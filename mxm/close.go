//go:build mxm && linux && cgo

package mxm

// Closing in good order:
//
//  1. Finish every request. Ranks discard what arrives, which finishes the sends
//     that nobody was going to receive.
//  2. A barrier, so that nobody disconnects from a rank that still needs it.
//  3. Disconnect from every rank, each of which must acknowledge.
//  4. A barrier, so that nobody destroys an endpoint that has yet to acknowledge.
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
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// discardInterval spaces the searches for unwanted messages, which visit every
// queue and usually find none.
const discardInterval = 20 * time.Millisecond

var errPeerGone = errors.New("a peer will not be at the barrier")

// Close implements [fabric.Fabric].
func (r *rank) Close(ctx context.Context) error {
	if r.Closing {
		return nil
	}
	r.Closing = true
	if ctx.Err() != nil {
		r.abandon(liveness.Quit)
		return nil
	}
	if r.peerMissing() {
		r.abandon(liveness.Left)
		return nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	switch err := r.closeInOrder(ctx, stop); {
	case err != nil && errors.Is(context.Cause(ctx), errPeerGone), errors.Is(err, fabric.ErrPeerFailed):
		r.abandon(liveness.Left)
		return nil
	case err != nil:
		r.abandon(liveness.Quit)
		return err
	}
	r.leave(func(int) liveness.Reason { return liveness.Finished })
	for handle := range r.regions {
		r.free(handle)
	}
	r.lib.Close()
	return nil
}

// closeInOrder takes the four steps. As soon as a peer is missing, it calls stop with errPeerGone.
func (r *rank) closeInOrder(ctx context.Context, stop context.CancelCauseFunc) error {
	disconnecting := false // another goroutine has the library
	progress := func() bool {
		if r.peerMissing() {
			stop(errPeerGone)
		}
		return !disconnecting && r.Progress()
	}
	r.cancelReceives()
	for _, m := range r.claimed {
		r.discard(m)
	}
	// MXM may hold a lazy put until a fence follows it.
	r.flush(libmxm.Accesses, &fabric.Op{Envelope: fabric.Envelope{Peer: fabric.AllPeers}})

	searched := time.Now()
	discarding := func() bool {
		if time.Since(searched) > discardInterval {
			r.discardAll()
			searched = time.Now()
		}
		return progress()
	}
	if err := r.DriveUntil(ctx, discarding, r.Arm, r.requests.Idle); err != nil {
		return err
	}
	if err := r.DriveBarrier(ctx, discarding, r.Arm); err != nil {
		return err
	}
	if err := r.DriveUntil(ctx, progress, r.Arm, r.requests.Idle); err != nil { // for the last discards
		return err
	}
	// Disconnect never returns if a peer dies, so it runs on a goroutine that can be left behind.
	disconnecting = true
	if err := r.DriveDuring(ctx, progress, r.Arm, r.lib.Disconnect); err != nil {
		return err
	}
	disconnecting = false
	return r.DriveBarrier(ctx, progress, r.Arm)
}

// peerMissing reports whether a peer has gone without passing the last barrier.
func (r *rank) peerMissing() bool {
	r.ReadDisconnects()
	return slices.ContainsFunc(r.FailedPeers, func(p *scaffold.Peer) bool { return p.Reason != liveness.Finished })
}

func (r *rank) cancelReceives() {
	for _, q := range r.requests.All {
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
			r.discardFrom(m, nil)
		}
	}
}

// abandon takes back what buffers it can, and leaves without waiting for any
// peer's MXM. With no request pending, as while disconnecting, it does not call
// the library.
func (r *rank) abandon(reason liveness.Reason) {
	r.Closing = true
	r.cancelReceives()
	for _, q := range r.requests.All {
		if q.kind == kindSend && q.slot.Pinned() {
			q.slot.CancelSend()
		}
	}
	holdsBuffer := func(q *request) bool { return q.slot.Pinned() && q.kind != kindOrphan }
	for end := time.Now().Add(grace); slices.ContainsFunc(r.requests.All, holdsBuffer) && time.Now().Before(end); {
		r.drain()
		time.Sleep(scaffold.ShortestSleep)
	}

	unfinishedSends := map[int]bool{} // by peer
	for _, q := range r.requests.All {
		if q.kind == kindSend && q.slot.Pinned() {
			unfinishedSends[q.peer.Rank] = true
		}
	}
	r.leave(func(rank int) liveness.Reason {
		if reason == liveness.Quit && unfinishedSends[rank] {
			return liveness.Abandoned
		}
		return reason
	})
	r.lib.Abandon()
	r.regions = nil
}

// leave tells the peers why the rank goes, and ends the rank's goroutines.
func (r *rank) leave(reasonFor func(rank int) liveness.Reason) {
	r.lookups.Stop()
	r.Monitor.Close(reasonFor)
	r.ready.Stop()
	r.timer.Close()
	r.requests = scaffold.Table[request]{}
}

//go:build ucx && linux && cgo

package ucx

// Closing: flush every endpoint, meet at the launcher's barrier, and only then
// destroy the worker. UCX runs throughout, since a peer's flush or rendezvous
// may need an answer from this rank.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/scaffold"
)

// barrierGrace is how long the barrier may still take once UCX has reported a broken connection.
// The peer may merely have passed the barrier first, which only the Monitor can show.
const barrierGrace = 5 * time.Second

// Close implements [fabric.Fabric].
func (r *rank) Close(ctx context.Context) error {
	if r.Closing {
		return nil
	}
	r.Closing = true
	var err error
	reason := liveness.Quit
	if ctx.Err() == nil {
		reason, err = r.closeInOrder(ctx)
	}
	r.release(reason)
	return err
}

// closeInOrder takes the steps that need the peers, and returns the reason to give them.
func (r *rank) closeInOrder(ctx context.Context) (liveness.Reason, error) {
	if err := r.flushEndpoints(ctx); err != nil {
		return liveness.Quit, err
	}
	// No rank can have passed the barrier yet, so a peer that has gone will never reach it.
	// That is not an error here: the caller has been told of it, or no longer cares.
	if len(r.FailedPeers) > 0 {
		return liveness.Left, nil
	}
	return r.barrier(ctx)
}

// flushEndpoints empties UCX's transports. It does not wait for unmatched sends, which Close
// abandons.
func (r *rank) flushEndpoints(ctx context.Context) error {
	if err := r.DriveUntil(ctx, r.Progress, r.Arm, func() bool { return r.pendingLookups == 0 }); err != nil {
		return err
	}
	for _, p := range r.peers {
		r.submitOrFinish(r.newRequest(kindFlush, nil, p))
	}
	return r.DriveUntil(ctx, r.Progress, r.Arm, func() bool {
		return !slices.ContainsFunc(r.requests.All, func(q *request) bool { return q.kind == kindFlush })
	})
}

// barrier waits for the other ranks, unless one goes without having passed it.
func (r *rank) barrier(ctx context.Context) (liveness.Reason, error) {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var grace *time.Timer
	var broken error // what started the grace period
	progress := func() bool {
		worked := r.Progress()
		for _, p := range r.FailedPeers {
			switch {
			case r.Monitor.AnyFinished(): // the barrier is about to return here too
			case p.Disconnected:
				giveUp()
			case grace == nil:
				grace, broken = time.AfterFunc(barrierGrace, giveUp), p.Err
			}
		}
		return worked
	}
	err := r.DriveBarrier(waiting, progress, r.Arm)
	if grace != nil && grace.Stop() {
		broken = nil
	}
	switch {
	case err == nil:
		return liveness.Finished, nil
	case ctx.Err() != nil:
		return liveness.Quit, err
	case waiting.Err() != nil:
		return liveness.Left, broken
	case errors.Is(err, fabric.ErrPeerFailed): // a rank that this one has never used has gone
		return liveness.Left, nil
	default:
		return liveness.Left, err
	}
}

// release frees everything, without waiting for any peer's UCX.
func (r *rank) release(reason liveness.Reason) {
	r.lookups.Stop()
	r.finishCopies()
	reasonFor := func(rank int) liveness.Reason {
		if p := r.peers[rank]; reason == liveness.Quit && p != nil && !p.Sends.Idle() {
			return liveness.Abandoned
		}
		return reason
	}
	if reason.Failed() {
		// A peer that is told drops its endpoint. If that is still sending when
		// our own end of it closes, UCX's TCP transport uses freed memory.
		r.destroy()
		r.Monitor.Close(reasonFor)
	} else {
		// A peer that is not told takes a closed connection for a failure.
		r.Monitor.Close(reasonFor)
		r.destroy()
	}
}

// finishCopies completes the copies between processes that UCX has queued, since it aborts if
// it is closed with one. They need no help from a peer, and once the receives are withdrawn no
// more begin. These polls are also the last to write to peers' queues, which must not happen
// after the peers have been told that this rank has gone.
func (r *rank) finishCopies() {
	r.overflow = overflow{}
	for channel := range uint8(fabric.Channels) {
		r.withdrawReceives(channel)
	}
	r.drain()
}

func (r *rank) destroy() {
	// Dropping the endpoints makes UCX let go of what is pending on them.
	for _, p := range r.peers {
		p.dropEndpoint()
	}
	for _, rem := range r.remotes {
		rem.key.Destroy()
	}
	for _, m := range r.regions {
		r.worker.Free(m)
	}
	if warnings := r.worker.Close(); warnings != "" {
		r.Config.Logger.Debug("UCX found leftovers as it closed", "warnings", warnings)
	}
	r.requests, r.ToPurge, r.remotes, r.regions = scaffold.Table[request]{}, nil, nil, nil
}

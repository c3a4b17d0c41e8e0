package engine

// Closing a connection:
//
//	bye  →
//	     ←  bye
//
// A bye is the last frame in its direction. It tells an orderly end from a
// death, and a rank that has read one can close with nothing left unread.

import (
	"context"
	"errors"
	"slices"
)

var errPeerClosed = errors.New("it has closed its fabric")

// Close implements [fabric.Fabric].
func (e *Engine) Close(ctx context.Context) error {
	e.closing = true
	var errs []error
	if ctx.Err() == nil {
		errs = append(errs, e.exchangeByes(ctx))
	} else {
		e.Progress() // sends the frames that were being held for a batch
	}
	for _, l := range e.links {
		errs = append(errs, l.Close())
		e.runPosted()
	}
	e.links = nil
	e.done, e.failures, e.claimed, e.views = nil, nil, nil, nil
	clear(e.posted[:])
	clear(e.unmatched[:])
	return errors.Join(errs...)
}

// exchangeByes sends a bye to every connected peer, and waits for theirs.
func (e *Engine) exchangeByes(ctx context.Context) error {
	progress := func() bool {
		worked := e.Progress()
		e.done, e.failures = nil, nil
		for _, ep := range e.endpoints.all { // in every poll, since a peer may just have connected
			if ep.conn != nil && !ep.byeSent {
				ep.sendControl(kindBye, 0, 0)
				ep.byeSent = true
			}
		}
		return worked
	}
	progress()
	return e.DriveUntil(ctx, progress, e.Arm, func() bool { return !slices.ContainsFunc(e.endpoints.all, (*endpoint).awaitsByes) })
}

// awaitsByes reports whether the peer's bye has yet to come, or ours to leave.
func (ep *endpoint) awaitsByes() bool {
	return ep.conn != nil && (!ep.byeReceived || ep.control.Len() > 0 || !ep.conn.Drained())
}

// onBye fails whatever still needed the peer. The connection stays open for our own
// bye, unless the link may still be using the buffers of those operations.
func (ep *endpoint) onBye() {
	ep.byeReceived = true
	if len(ep.sends)+len(ep.recvs) > 0 {
		ep.disconnect()
	}
	ep.purge(errPeerClosed)
}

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
)

var errPeerClosed = errors.New("it has closed its fabric")

// Close implements [fabric.Fabric].
func (e *Engine) Close(ctx context.Context) error {
	e.inbox.closing.Store(true)
	e.leaving = true
	var errs []error
	if ctx.Err() == nil {
		errs = append(errs, e.farewell(ctx))
	} else {
		e.Progress() // let go of frames that were being held
	}
	for _, l := range e.links {
		errs = append(errs, l.Close())
		e.inbox.run()
	}
	e.links = nil
	e.done, e.failures, e.claimed = nil, nil, nil
	clear(e.posted[:])
	clear(e.unmatched[:])
	return errors.Join(errs...)
}

// farewell exchanges a bye with every connected peer.
func (e *Engine) farewell(ctx context.Context) error {
	for {
		worked := e.Progress()
		e.done, e.failures = nil, nil
		finished := true
		for _, ep := range e.endpoints.all {
			if ep.conn == nil {
				continue
			}
			if !ep.saidBye {
				ep.sendControl(kindBye, 0, 0)
				ep.saidBye = true
			}
			if !ep.heardBye || ep.control.Len() > 0 || !ep.conn.Drained() {
				finished = false
			}
		}
		if finished {
			return nil
		}
		if !worked && e.Arm() {
			select {
			case <-e.inbox.closingWake:
			case <-ctx.Done():
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// onBye ends whatever still needed the peer. The connection stays, for our own
// bye.
func (ep *endpoint) onBye() {
	ep.heardBye = true
	ep.purge(errPeerClosed)
}

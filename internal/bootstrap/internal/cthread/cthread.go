// Package cthread calls a C library whose functions block and are not thread-safe, for
// callers that must be able to stop waiting.
package cthread

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// A Thread makes calls one at a time, all on one thread of the operating system. It is
// safe for concurrent use.
type Thread struct {
	calls    chan func()
	ended    chan struct{}
	errEnded error
	busy     atomic.Bool // a call is running
}

// Start returns a Thread for a session with the named library.
func Start(library string) *Thread {
	t := &Thread{calls: make(chan func()), ended: make(chan struct{}), errEnded: fmt.Errorf("the %s session has ended", library)}
	go t.serve()
	return t
}

func (t *Thread) serve() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for {
		select {
		case f := <-t.calls:
			t.busy.Store(true)
			f()
			t.busy.Store(false)
		case <-t.ended:
			return
		}
	}
}

// Call runs f on the thread. If ctx ends first, f may go on running there, and the next
// call waits for it.
func (t *Thread) Call(ctx context.Context, f func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result := make(chan error, 1)
	run := func() {
		select {
		case <-t.ended:
			result <- t.errEnded
		default:
			result <- f()
		}
	}
	select {
	case t.calls <- run:
	case <-t.ended:
		return t.errEnded
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finishPatience is how long Finish waits for a call that was left running.
const finishPatience = time.Second

// Finish runs f as the last call, and then stops the Thread. If an earlier call is stuck,
// as in a barrier that a dead rank has not entered, Finish leaves f out and returns nil.
func (t *Thread) Finish(ctx context.Context, f func() error) error {
	defer t.Stop()
	select {
	case t.calls <- func() {}:
	case <-time.After(finishPatience):
		if t.busy.Load() {
			return nil
		}
	case <-ctx.Done():
	}
	return t.Call(ctx, f)
}

// Stop makes every call that has not started fail. It may be called once.
func (t *Thread) Stop() { close(t.ended) }

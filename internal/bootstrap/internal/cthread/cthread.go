// Package cthread calls a C library whose functions block and are not thread-safe, for
// callers that must be able to stop waiting.
package cthread

import (
	"context"
	"fmt"
	"runtime"
)

// A Thread makes calls one at a time, all on one thread of the operating system. It is
// safe for concurrent use.
type Thread struct {
	calls    chan func()
	ended    chan struct{}
	errEnded error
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
			f()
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

// Stop makes every call that has not started fail. It may be called once.
func (t *Thread) Stop() { close(t.ended) }

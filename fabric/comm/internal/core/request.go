package core

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Request is the program's handle on an operation that was started without waiting.
//
// A Persistent shares its unexported methods. They are told the request's worker, because a
// Persistent cannot read op without the lock; a nil worker means a request that never changes.
// They are also told the Persistent, or nil, whose result they report.
type Request struct {
	_ noCopy
	loanHolder

	// op is the operation that it was started with. That names its worker, even once it
	// has been recycled. Only a Persistent's op changes.
	op      *Operation
	outcome outcome // guarded by the worker's lock
}

// worker returns nil if the request never reached one.
func (r *Request) worker() *Worker {
	if r == nil || r.op == nil {
		return nil
	}
	return r.op.worker
}

var errNilRequest = errs.Invalidf("the request is nil")

// Wait implements comm.Request.Wait.
func (r *Request) Wait(ctx context.Context) (Status, error) { return r.wait(ctx, r.worker(), nil) }

func (r *Request) wait(ctx context.Context, w *Worker, p *Persistent) (Status, error) {
	switch {
	case r == nil:
		return Status{}, errNilRequest
	case ctx == nil:
		return Status{}, errs.ErrNilContext
	case w == nil:
		return r.resultLocked()
	}
	w.Lock()
	defer w.Unlock()
	if err := r.waitLocked(ctx, w); err != nil {
		return Status{}, err
	}
	p.reportedLocked()
	return r.resultLocked()
}

// waitLocked returns an error only if the context ends first.
func (r *Request) waitLocked(ctx context.Context, w *Worker) error {
	if !r.pendingLocked() {
		w.FlushDeferred()
		return nil
	}
	if r.op.runner != nil {
		w.FlushDeferred()
		r.op.AwaitRunner(ctx)
	}
	r.previewLoanLocked()
	// A persistent request may be started again before this goroutine wakes.
	for r.pendingLocked() {
		op := r.op
		finished := func() bool { return !r.pendingLocked() || r.op != op }
		if err := w.WaitUntil(ctx, &op.waiters, finished, op.Awaited); err != nil {
			return fmt.Errorf("%s: %w", op.Awaited().What, err)
		}
	}
	return nil
}

// Test implements comm.Request.Test.
func (r *Request) Test() (Status, bool, error) { return r.test(r.worker(), nil) }

func (r *Request) test(w *Worker, p *Persistent) (Status, bool, error) {
	if r == nil {
		return Status{}, true, errNilRequest
	}
	if w != nil {
		w.Lock()
		defer w.Unlock()
		w.Poll()
		if r.pendingLocked() {
			r.previewLoanLocked()
			return Status{}, false, nil
		}
		p.reportedLocked()
	}
	status, err := r.resultLocked()
	return status, true, err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done implements comm.Request.Done.
func (r *Request) Done() <-chan struct{} { return r.done(r.worker()) }

func (r *Request) done(w *Worker) <-chan struct{} {
	if w == nil {
		return closedChannel
	}
	w.Lock()
	defer w.Unlock()
	w.FlushDeferred()
	r.settleLoanLocked()
	if !r.pendingLocked() {
		return closedChannel
	}
	if r.op.done == nil {
		r.op.done = make(chan struct{})
		w.AddSleeper()
	}
	return r.op.done
}

// Cancel implements comm.Request.Cancel.
func (r *Request) Cancel() bool { return r.cancel(r.worker(), nil) }

func (r *Request) cancel(w *Worker, p *Persistent) bool {
	if w == nil {
		return false
	}
	w.Lock()
	defer w.Unlock()
	withdrawn := r.pendingLocked() && r.op.Withdraw(errs.ErrCanceled)
	if withdrawn {
		r.settleLoanLocked()
		p.reportedLocked()
	}
	return withdrawn
}

package core

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// WaitAll implements comm.WaitAll.
func WaitAll(ctx context.Context, reqs []*Request) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	var all allWaiter
	defer all.unlock()
	for i := 0; raceEnabled && i < len(reqs); i++ {
		all.preview(reqs[i], reqs[i].worker())
	}
	for i := all.skipSucceeded(reqs, 0); i < len(reqs); i = all.skipSucceeded(reqs, i+1) {
		all.wait(ctx, reqs[i], reqs[i].worker())
	}
	return errors.Join(all.errs...)
}

// An allWaiter waits for one request after another. It keeps a worker's lock from each
// to the next.
type allWaiter struct {
	locked      *Worker // nil if it holds no lock
	errs        []error
	interrupted bool
}

// skipSucceeded returns the first index from i on of a request that is not known to have
// succeeded. Inlined, its loop would keep its variables in memory. Under the race detector it
// skips only nil, since a request may have a loan to settle.
//
//go:noinline
func (a *allWaiter) skipSucceeded(reqs []*Request, i int) int {
	for locked := a.locked; uint(i) < uint(len(reqs)); i++ {
		if r := reqs[i]; r != nil && (raceEnabled || r.worker() != locked || !r.outcome.isStatus()) {
			break
		}
	}
	return i
}

// wait waits for a request and collects its error. It returns with w's lock held.
func (a *allWaiter) wait(ctx context.Context, r *Request, w *Worker) {
	a.lock(w)
	if w != nil && !a.interrupted {
		if err := r.waitLocked(ctx, w); err != nil {
			a.errs = append(a.errs, err)
			a.interrupted = true
		}
	}
	if !r.pendingLocked() {
		a.collect(r)
	}
}

// preview checks a pending request's loan, before the wait for any other. It does nothing for a nil worker.
func (a *allWaiter) preview(r *Request, w *Worker) {
	a.lock(w)
	if w != nil && r.pendingLocked() {
		r.previewLoanLocked()
	}
}

// collect keeps the error of a request that is complete.
func (a *allWaiter) collect(r *Request) {
	if _, err := r.resultLocked(); err != nil {
		a.errs = append(a.errs, err)
	}
}

// lock takes a worker's lock in place of any other, unless the worker is nil.
func (a *allWaiter) lock(w *Worker) {
	if w != nil && w != a.locked {
		a.unlock()
		a.locked = w
		w.Lock()
	}
}

func (a *allWaiter) unlock() {
	if a.locked != nil {
		a.locked.Unlock()
		a.locked = nil
	}
}

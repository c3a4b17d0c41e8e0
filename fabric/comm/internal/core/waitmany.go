package core

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// WaitAll implements comm.WaitAll.
func WaitAll(ctx context.Context, reqs []*Request) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	var all allWaiter
	defer all.unlock()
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
// succeeded. Inlined, its loop would keep its variables in memory.
//
//go:noinline
func (a *allWaiter) skipSucceeded(reqs []*Request, i int) int {
	for locked := a.locked; uint(i) < uint(len(reqs)); i++ {
		if r := reqs[i]; r != nil && (r.worker() != locked || !r.outcome.isStatus()) {
			break
		}
	}
	return i
}

// wait waits for a request and collects its error. It returns with w's lock held.
func (a *allWaiter) wait(ctx context.Context, r *Request, w *Worker) {
	if w != nil && w != a.locked {
		a.unlock()
		a.locked = w
		w.Lock()
	}
	if w != nil && !a.interrupted {
		if err := r.waitLocked(ctx, w); err != nil {
			a.errs = append(a.errs, err)
			a.interrupted = true
		}
	}
	if r.pendingLocked() {
		return
	}
	if _, err := r.resultLocked(); err != nil {
		a.errs = append(a.errs, err)
	}
}

func (a *allWaiter) unlock() {
	if a.locked != nil {
		a.locked.Unlock()
		a.locked = nil
	}
}

// WaitAny implements comm.WaitAny.
func WaitAny(ctx context.Context, reqs []*Request) (int, Status, error) {
	if ctx == nil {
		return -1, Status{}, errs.ErrNilContext
	}
	var w *Worker
	for _, r := range reqs {
		if w == nil {
			w = r.worker()
		} else if other := r.worker(); other != nil && other != w {
			return waitAnyAcrossWorkers(ctx, reqs)
		}
	}

	index := -1
	find := func() bool {
		index = slices.IndexFunc(reqs, func(r *Request) bool { return r != nil && !r.pendingLocked() })
		return index >= 0
	}
	if w != nil {
		w.Lock()
		defer w.Unlock()
		describe := func() waits.Wait { return describeAnyLocked(reqs) }
		if err := w.WaitUntil(ctx, &w.Activity, find, describe); err != nil {
			return -1, Status{}, fmt.Errorf("%s: %w", describe().What, err)
		}
	} else if !find() { // all are nil
		return -1, Status{}, nil
	}
	status, err := reqs[index].resultLocked()
	return index, status, err
}

// describeAnyLocked describes a wait for any of some requests, of which none is complete.
// Such a wait needs no rank in particular, unless it has only one request.
func describeAnyLocked(reqs []*Request) waits.Wait {
	var (
		list waits.List
		last waits.Wait
	)
	for _, r := range reqs {
		if r != nil {
			list.Add(1, func() string { last = r.op.Awaited(); return last.What })
		}
	}
	if len(list.Items) == 1 {
		return last
	}
	return waits.Wait{What: fmt.Sprintf("wait for any of %d requests (%v)", len(list.Items)+list.More, list)}
}

// waitAnyAcrossWorkers is WaitAny for requests of different ranks of a LocalRun.
func waitAnyAcrossWorkers(ctx context.Context, reqs []*Request) (int, Status, error) {
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, r := range reqs {
		if r != nil {
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(r.Done())})
		}
	}
	reflect.Select(cases)
	for i, r := range reqs {
		status, done, err := r.Test()
		if r != nil && done {
			return i, status, err
		}
	}
	return -1, Status{}, fmt.Errorf("wait for any of %d requests: %w", len(reqs), ctx.Err())
}

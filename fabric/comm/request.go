package comm

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/internal/report/waits"
)

// A Status describes a message. Source is a rank in the team, and Bytes is the
// size that was sent, also after [ErrTruncated]. Only the Status of a receive or
// probe means anything.
type Status struct{ Source, Tag, Bytes int }

// Count returns the number of elements of type T in a message, or -1 if its
// size is no whole number of them. An empty message has 0 of any type.
func Count[T any](s Status) int {
	size := sizeOf[T]()
	switch {
	case s.Bytes == 0:
		return 0
	case size == 0 || s.Bytes < 0 || s.Bytes%size != 0:
		return -1
	}
	return s.Bytes / size
}

// A Request is an operation that was started without waiting. Its buffers are
// the library's until it completes. A request that could not start is complete
// from the first, with the error. A Request need not be waited for or freed.
//
// Keep the pointer. A Request that is copied while it is pending may miss its result,
// and then gives [ErrInvalid].
type Request struct {
	_ noCopy

	// op is what it was started with, which names its job, even once it has been
	// recycled. Only a Persistent's changes.
	op      *operation
	outcome outcome // guarded by the job's lock
}

// job returns nil if the request never reached one.
func (r *Request) job() *Job {
	if r == nil || r.op == nil {
		return nil
	}
	return r.op.job
}

var errNilRequest = invalidf("the request is nil")

// Wait waits for the request to complete, and returns its result. It may be
// repeated. If the context ends first, the operation goes on.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	j := r.job()
	switch {
	case r == nil:
		return Status{}, errNilRequest
	case ctx == nil:
		return Status{}, errNilContext
	case j == nil:
		return r.result()
	}
	j.driver.Lock()
	defer j.driver.Unlock()
	if err := r.wait(ctx, j); err != nil {
		return Status{}, err
	}
	return r.result()
}

// wait returns an error only if the context ends first.
func (r *Request) wait(ctx context.Context, j *Job) error {
	if !r.pending() {
		j.driver.FlushDeferred()
		return nil
	}
	// A persistent request may be started again before this goroutine wakes.
	for r.pending() {
		op := r.op
		if err := j.wait(ctx, &op.waiters, func() bool { return !r.pending() || r.op != op }, op.awaited); err != nil {
			return fmt.Errorf("%s: %w", op.awaited().What, err)
		}
	}
	return nil
}

// Test makes progress, and reports whether the request is complete, with its
// result if so.
func (r *Request) Test() (Status, bool, error) { return r.test(r.job()) }

func (r *Request) test(j *Job) (Status, bool, error) {
	if r == nil {
		return Status{}, true, errNilRequest
	}
	if j != nil {
		j.driver.Lock()
		defer j.driver.Unlock()
		if j.driver.Poll(); r.pending() {
			return Status{}, false, nil
		}
	}
	status, err := r.result()
	return status, true, err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the request is complete, for use
// in a select statement. [Request.Wait] is faster, since it polls.
func (r *Request) Done() <-chan struct{} { return r.done(r.job()) }

func (r *Request) done(j *Job) <-chan struct{} {
	if j == nil {
		return closedChannel
	}
	d := j.driver
	d.Lock()
	defer d.Unlock()
	if d.FlushDeferred(); !r.pending() {
		return closedChannel
	}
	if r.op.done == nil {
		r.op.done = make(chan struct{})
		d.AddSleeper()
	}
	return r.op.done
}

// Cancel tries to withdraw the operation, and answers at once. If it reports
// true, the operation has had no effect and its result is [ErrCanceled].
// Otherwise it completes as usual. Only a receive that has not matched is sure
// to be withdrawn.
func (r *Request) Cancel() bool { return r.cancel(r.job()) }

func (r *Request) cancel(j *Job) bool {
	if j == nil {
		return false
	}
	j.driver.Lock()
	defer j.driver.Unlock()
	return r.pending() && r.op.withdraw(ErrCanceled)
}

// WaitAll waits for every request that is not nil, and joins their errors. If
// the context ends first, its error is among them.
func WaitAll(ctx context.Context, reqs ...*Request) error {
	if ctx == nil {
		return errNilContext
	}
	var w waitingForAll
	defer w.release()
	for i := w.next(reqs, 0); i < len(reqs); i = w.next(reqs, i+1) {
		w.wait(ctx, reqs[i], reqs[i].job())
	}
	return errors.Join(w.errs...)
}

// waitingForAll keeps a job's lock from one request to the next.
type waitingForAll struct {
	locked      *Job
	errs        []error
	interrupted bool
}

// next returns the first index from i on of a request that is not known to have
// succeeded. Inlined, its loop would keep its variables in memory.
//
//go:noinline
func (w *waitingForAll) next(reqs []*Request, i int) int {
	for locked := w.locked; uint(i) < uint(len(reqs)); i++ {
		if r := reqs[i]; r != nil && (r.job() != locked || r.outcome.inOperation()) {
			break
		}
	}
	return i
}

func (w *waitingForAll) wait(ctx context.Context, r *Request, j *Job) {
	if j != nil {
		if j != w.locked {
			w.release()
			w.locked = j
			j.driver.Lock()
		}
		if !w.interrupted {
			if err := r.wait(ctx, j); err != nil {
				w.errs, w.interrupted = append(w.errs, err), true
			}
		}
	}
	if r.pending() {
		return
	}
	if _, err := r.result(); err != nil {
		w.errs = append(w.errs, err)
	}
}

func (w *waitingForAll) release() {
	if w.locked != nil {
		w.locked.driver.Unlock()
		w.locked = nil
	}
}

// WaitAny waits until a request that is not nil is complete, and returns the
// lowest index of one that is, with its result. The caller then sets that
// entry to nil. The index is -1 if all are nil, or if the context ends first.
func WaitAny(ctx context.Context, reqs ...*Request) (int, Status, error) {
	if ctx == nil {
		return -1, Status{}, errNilContext
	}
	var j *Job
	present := false
	for _, r := range reqs {
		if r == nil {
			continue
		}
		present = true
		if j == nil {
			j = r.job()
		} else if r.job() != nil && r.job() != j {
			return waitAcrossJobs(ctx, reqs)
		}
	}
	if !present {
		return -1, Status{}, nil
	}

	index := -1
	found := func() bool {
		for i, r := range reqs {
			if r != nil && !r.pending() {
				index = i
				return true
			}
		}
		return false
	}
	if j == nil {
		found()
	} else {
		j.driver.Lock()
		defer j.driver.Unlock()
		about := func() waits.Wait { return anyOf(reqs) }
		if err := j.wait(ctx, &j.driver.Activity, found, about); err != nil {
			return -1, Status{}, fmt.Errorf("%s: %w", about().What, err)
		}
	}
	status, err := reqs[index].result()
	return index, status, err
}

// anyOf describes a wait for any of some requests, of which none is complete. It
// needs no rank in particular, unless it has only one.
func anyOf(reqs []*Request) waits.Wait {
	var (
		list waits.List
		last waits.Wait
	)
	for _, r := range reqs {
		if r != nil {
			list.Add(1, func() string { last = r.op.awaited(); return last.What })
		}
	}
	if len(list.Items) == 1 {
		return last
	}
	return waits.Wait{What: fmt.Sprintf("wait for any of %d requests (%v)", len(list.Items)+list.More, list)}
}

// waitAcrossJobs is WaitAny for requests of different ranks under Local.
func waitAcrossJobs(ctx context.Context, reqs []*Request) (int, Status, error) {
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, r := range reqs {
		if r != nil {
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(r.Done())})
		}
	}
	reflect.Select(cases)
	for i, r := range reqs {
		if status, done, err := r.Test(); r != nil && done {
			return i, status, err
		}
	}
	return -1, Status{}, fmt.Errorf("wait for any of %d requests: %w", len(reqs), ctx.Err())
}

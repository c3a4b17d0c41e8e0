package comm

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
)

// A Persistent is a send or receive that can be started many times, with no
// allocation. It is active from Start until Wait, Test or [FinishAll] has
// reported its result, or Cancel has withdrawn it, so no result is overwritten
// unseen. Before its first Start it counts as complete, with a zero Status.
type Persistent struct {
	transfer transfer
	job      *Job // nil if the transfer is refused

	// The job's lock guards these.
	request Request
	active  bool
}

// SendInit prepares an [Isend]. Each Start sends what buf holds then. A bad
// argument is reported by Start.
func SendInit[T any](t *Team, buf []T, dst, tag int, opts ...Opt) *Persistent {
	return newPersistent(call{verbSend, t, dst, tag}, buf, opts)
}

// RecvInit prepares an [Irecv]. A bad argument is reported by Start.
func RecvInit[T any](t *Team, buf []T, src, tag int, opts ...Opt) *Persistent {
	return newPersistent(call{verbRecv, t, src, tag}, buf, opts)
}

func newPersistent[T any](c call, buf []T, opts []Opt) *Persistent {
	p := &Persistent{transfer: transfer{call: c}}
	if describe(&p.transfer, buf, opts); p.transfer.err != nil {
		failed := failedRequest(c.wrap(p.transfer.err))
		p.request.op, p.request.outcome = failed.op, failed.outcome
	} else {
		p.job = c.team.job
	}
	return p
}

// Start starts the operation. It gives [ErrInvalid] while that is active.
func (p *Persistent) Start() error {
	if !p.attached() {
		if p == nil || p.request.op == nil {
			return errNilRequest
		}
		return p.request.op.Err
	}
	p.job.driver.Lock()
	defer p.job.driver.Unlock()
	if p.active {
		return p.transfer.wrap(invalidf("the request is still active"))
	}
	// Starting may release the lock, so the last result is kept until after it.
	p.active = true
	r, op := &p.request, p.transfer.start(fabric.More)
	if r.holdsOperation() && !r.pending() {
		r.op.free()
	}
	r.op, r.outcome = op, inside(op)
	if r.own(); r.pending() {
		p.active = true
		return nil
	}
	// A receive that was truncated did start.
	_, err := r.result()
	if p.active = err == nil || errors.Is(err, ErrTruncated); p.active {
		return nil
	}
	return err
}

// reported follows a call that has given the caller the result, if there is one.
// It needs the lock.
func (p *Persistent) reported() { p.active = p.active && p.request.pending() }

// attached reports whether p has a job, and so a lock and a state of its own.
func (p *Persistent) attached() bool { return p != nil && p.job != nil }

// current returns the request for the latest Start, and its job.
func (p *Persistent) current() (*Request, *Job) {
	if p == nil {
		return nil, nil
	}
	return &p.request, p.job
}

// Wait is [Request.Wait] for the latest Start.
func (p *Persistent) Wait(ctx context.Context) (Status, error) {
	r, j := p.current()
	switch {
	case j == nil:
		return r.Wait(ctx)
	case ctx == nil:
		return Status{}, errNilContext
	}
	j.driver.Lock()
	defer j.driver.Unlock()
	if err := r.wait(ctx, j); err != nil {
		return Status{}, err
	}
	p.reported()
	return r.result()
}

// Test is [Request.Test] for the latest Start.
func (p *Persistent) Test() (Status, bool, error) {
	r, j := p.current()
	status, done, err := r.test(j)
	if done {
		p.lockAndReport()
	}
	return status, done, err
}

// Cancel is [Request.Cancel] for the latest Start.
func (p *Persistent) Cancel() bool {
	r, j := p.current()
	withdrawn := r.cancel(j)
	if withdrawn {
		p.lockAndReport()
	}
	return withdrawn
}

func (p *Persistent) lockAndReport() {
	if p.attached() {
		p.job.driver.Lock()
		defer p.job.driver.Unlock()
		p.reported()
	}
}

// Done is [Request.Done] for the latest Start. Wait then gives the result.
func (p *Persistent) Done() <-chan struct{} {
	r, j := p.current()
	return r.done(j)
}

// StartAll starts, in order, each that is not nil, and joins their errors.
func StartAll(ps ...*Persistent) error {
	var errs []error
	for _, p := range ps {
		if p == nil {
			continue
		}
		if err := p.Start(); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// FinishAll is [WaitAll] for persistent requests.
func FinishAll(ctx context.Context, ps ...*Persistent) error {
	if ctx == nil {
		return errNilContext
	}
	var w waitingForAll
	defer w.release()
	for _, p := range ps {
		if p == nil {
			continue
		}
		if w.wait(ctx, &p.request, p.job); p.attached() {
			p.reported()
		}
	}
	return errors.Join(w.errs...)
}

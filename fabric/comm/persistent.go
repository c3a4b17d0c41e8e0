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
	request  Request
	active   bool // guarded by the job's lock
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
		p.request.resolve(Status{}, c.wrap(p.transfer.err))
	} else {
		p.request.job = c.team.job
	}
	return p
}

// Start starts the operation. It gives [ErrInvalid] while that is active.
func (p *Persistent) Start() error {
	r := p.current()
	switch {
	case r == nil || r.job == nil && r.op == nil:
		return errNilRequest
	case r.job == nil:
		return r.failure()
	}
	r.job.driver.Lock()
	defer r.job.driver.Unlock()
	if p.active {
		return p.transfer.wrap(invalidf("the request is still active"))
	}
	r.own(p.transfer.start(fabric.More))
	// A receive that was truncated did start.
	err := r.failure()
	if p.active = err == nil || errors.Is(err, ErrTruncated); p.active {
		return nil
	}
	return err
}

// reported follows a call that has given the caller the result, if there is one.
// It needs the lock.
func (p *Persistent) reported() { p.active = p.active && p.request.pending() }

// attached reports whether p has a job, and so a lock and a state of its own.
func (p *Persistent) attached() bool { return p != nil && p.request.job != nil }

func (p *Persistent) current() *Request {
	if p == nil {
		return nil
	}
	return &p.request
}

// Wait is [Request.Wait] for the latest Start.
func (p *Persistent) Wait(ctx context.Context) (Status, error) {
	if !p.attached() || ctx == nil {
		return p.current().Wait(ctx)
	}
	r := &p.request
	r.job.driver.Lock()
	defer r.job.driver.Unlock()
	if err := r.wait(ctx); err != nil {
		return Status{}, err
	}
	p.reported()
	return r.result()
}

// Test is [Request.Test] for the latest Start.
func (p *Persistent) Test() (Status, bool, error) {
	status, done, err := p.current().Test()
	if done {
		p.lockAndReport()
	}
	return status, done, err
}

// Cancel is [Request.Cancel] for the latest Start.
func (p *Persistent) Cancel() bool {
	withdrawn := p.current().Cancel()
	if withdrawn {
		p.lockAndReport()
	}
	return withdrawn
}

func (p *Persistent) lockAndReport() {
	if p.attached() {
		p.request.job.driver.Lock()
		defer p.request.job.driver.Unlock()
		p.reported()
	}
}

// Done is [Request.Done] for the latest Start. Wait then gives the result.
func (p *Persistent) Done() <-chan struct{} { return p.current().Done() }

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
		if w.wait(ctx, p.current()); p.attached() {
			p.reported()
		}
	}
	return errors.Join(w.errs...)
}

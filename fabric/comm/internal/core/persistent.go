package core

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Persistent is a send or receive that can be started many times. It is active from
// Start until a call has given the program its result.
type Persistent struct {
	transfer Transfer
	worker   *Worker // nil if the transfer's arguments are refused

	// The worker's lock guards these.
	request Request // for the latest Start
	active  bool
}

// NewPersistent prepares a transfer. If that is refused, its request holds the error.
func NewPersistent(x *Transfer) *Persistent {
	p := &Persistent{transfer: *x}
	if x.Err != nil {
		failed := FailedRequest(x.Call.Wrap(x.Err))
		p.request.op, p.request.outcome = failed.op, failed.outcome
	} else {
		p.worker = x.Call.Team.worker
	}
	return p
}

// Start implements comm.Persistent.Start.
func (p *Persistent) Start() error {
	r, w := p.parts()
	if w == nil {
		if r == nil || r.op == nil {
			return errNilRequest
		}
		return r.op.Err
	}
	w.Lock()
	defer w.Unlock()
	p.transfer.makeRoomLocked() // first, since the rest must not release the lock
	if p.active {
		return p.transfer.Call.Wrap(errs.Invalidf("the request is still active"))
	}
	if r.ownsOperationLocked() {
		r.op.Free()
	}
	p.transfer.prepareLoanLocked()
	op := p.transfer.startLocked(fabric.More)
	r.op, r.outcome = op, operationOutcome(op)
	op.giveTo(r)
	if !r.pendingLocked() {
		// Start reports a failure itself, but a receive that was truncated did start.
		if _, err := r.resultLocked(); err != nil && !errors.Is(err, fabric.ErrTruncated) {
			return err
		}
	}
	r.openLoanLocked(&p.transfer)
	p.active = true
	return nil
}

// parts returns the request and its worker. Both are nil if p is.
func (p *Persistent) parts() (*Request, *Worker) {
	if p == nil {
		return nil, nil
	}
	return &p.request, p.worker
}

// reportedLocked follows a call that has given the program the result. P may be nil.
func (p *Persistent) reportedLocked() {
	if p != nil {
		p.active = false
	}
}

// Wait implements comm.Persistent.Wait.
func (p *Persistent) Wait(ctx context.Context) (Status, error) {
	r, w := p.parts()
	return r.wait(ctx, w, p)
}

// Test implements comm.Persistent.Test.
func (p *Persistent) Test() (Status, bool, error) {
	r, w := p.parts()
	return r.test(w, p)
}

// Cancel implements comm.Persistent.Cancel.
func (p *Persistent) Cancel() bool {
	r, w := p.parts()
	return r.cancel(w, p)
}

// Done implements comm.Persistent.Done.
func (p *Persistent) Done() <-chan struct{} {
	r, w := p.parts()
	return r.done(w)
}

// FinishAll implements comm.FinishAll.
func FinishAll(ctx context.Context, ps []*Persistent) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	var all allWaiter
	defer all.unlock()
	for i := 0; raceEnabled && i < len(ps); i++ {
		all.preview(ps[i].parts())
	}
	for _, p := range ps {
		if p == nil {
			continue
		}
		all.wait(ctx, &p.request, p.worker)
		if p.worker != nil && !p.request.pendingLocked() {
			p.reportedLocked()
		}
	}
	return errors.Join(all.errs...)
}

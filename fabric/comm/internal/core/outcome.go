package core

// Where a request keeps its result. A stream of requests sets how often the collector
// runs, which is a good part of a small message's cost, so a request is only two words.
// The status of a message of under 8 MiB that succeeded usually fits the second word, and
// its operation is then recycled. For any other result, the request keeps the operation.

import (
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// An outcome is a Status in one of two forms, or a mark that the result is in the operation.
// The widths are in bits. The tag is signed, and so is the source of a short message.
//
//	source:23 tag:25 0:1 bytes:15    a short message
//	bytes:23  tag:25 1:1 source:15   a long one, from a rank below 32,767
//	generation:48    inOperation:16
//
// An operation's generation changes when it is recycled. By then its request has the
// Status, so only a copy of that request can find the generation wrong.
type outcome int64

const (
	longForm    = 1 << 15
	inOperation = math.MaxUint16
)

// fitsShortOutcome reports whether a message of this size may have a shortOutcome.
func fitsShortOutcome(bytes int) bool { return fastpath.On && bytes < longForm }

func shortOutcome(source, tag, bytes int) outcome { return packOutcome(source, tag, bytes) }

// statusOutcome returns the outcome that holds a status, if either form can.
func statusOutcome(s Status) (o outcome, fits bool) {
	if fitsShortOutcome(s.Bytes) {
		return shortOutcome(s.Source, s.Tag, s.Bytes), true
	}
	fits = fastpath.On && s.Bytes < 1<<23 && uint(s.Source) < inOperation-longForm
	return packOutcome(s.Bytes, s.Tag, longForm+s.Source), fits
}

func packOutcome(high, tag, low int) outcome {
	return outcome(high)<<41 | outcome(tag&(1<<25-1))<<16 | outcome(low)
}

// operationOutcome returns the outcome of a request that is pending on op, or keeps it.
func operationOutcome(op *Operation) outcome { return outcome(op.generation)<<16 | inOperation }

func (o outcome) isStatus() bool { return uint16(o) != inOperation }

func (o outcome) status() Status {
	tag, low := int(o<<23>>39), int(uint16(o))
	if low >= longForm {
		return Status{low - longForm, tag, int(uint64(o) >> 41)}
	}
	return Status{int(o >> 41), tag, low}
}

// ownsOperationLocked reports whether r.op is still the request's own.
func (r *Request) ownsOperationLocked() bool {
	return !r.outcome.isStatus() && r.outcome == operationOutcome(r.op)
}

func (r *Request) pendingLocked() bool { return r.ownsOperationLocked() && !r.op.finished }

var errCopiedRequest = errs.Invalidf("the request is a copy, and its result has gone to the original")

// resultLocked returns that of a request that is complete. One with no worker has no lock
// to hold.
func (r *Request) resultLocked() (Status, error) {
	if raceEnabled {
		r.settleLoanLocked()
	}
	switch {
	case r.outcome.isStatus():
		return r.outcome.status(), nil
	case r.ownsOperationLocked():
		return r.op.Status, r.op.Err
	}
	return Status{}, errCopiedRequest
}

// FinishedRequest returns a request that was complete from the first. It has no worker,
// and never changes, so it needs no lock.
func FinishedRequest(s Status, err error) *Request {
	if o, fits := statusOutcome(s); fits && err == nil {
		return &Request{outcome: o}
	}
	both := &struct { // in one allocation
		request Request
		op      Operation
	}{op: Operation{Op: fabric.Op{Err: err}, Status: s, finished: true}}
	both.request.op, both.request.outcome = &both.op, operationOutcome(&both.op)
	return &both.request
}

// FailedRequest returns a request that could not start.
func FailedRequest(err error) *Request { return FinishedRequest(Status{}, err) }

// slabSize is how many requests are allocated at once. With Go's 8-byte header they fill the
// allocator's 6,912-byte size class, whose spans hold seven objects. Getting a span is the
// slow part of allocating, and the neighbouring classes need one more often.
const slabSize = 431

func (w *Worker) newSlab() {
	w.slab, w.slabLeft = new([slabSize]Request), slabSize
	w.NoteAllocation()
}

// takeRequest takes a request from the slab, which must have one left. Its callers test
// for that, so that it is small enough to be inlined.
func (w *Worker) takeRequest(op *Operation, o outcome) *Request {
	w.slabLeft--
	r := &w.slab[w.slabLeft]
	r.op, r.outcome = op, o
	return r
}

// succeededRequest returns a request with a status that fits a short outcome. Its operation only
// names the worker.
func (w *Worker) succeededRequest(s Status) *Request {
	if w.slabLeft == 0 {
		w.newSlab()
	}
	return w.takeRequest(w.nextSend, shortOutcome(s.Source, s.Tag, s.Bytes))
}

// NewRequest makes a request the owner of op, which may have finished.
func (op *Operation) NewRequest() *Request {
	w := op.worker
	if w.slabLeft == 0 {
		w.newSlab()
	}
	r := w.takeRequest(op, operationOutcome(op))
	op.giveTo(r)
	return r
}

func (op *Operation) giveTo(r *Request) {
	op.request = r
	if op.finished {
		op.deliver()
	}
}

// deliver gives a finished operation's result to its request.
func (op *Operation) deliver() {
	w := op.worker
	if op.done != nil {
		close(op.done)
		w.RemoveSleeper()
	}
	op.tellWatches()
	w.Broadcast(&w.Activity)
	if o, fits := statusOutcome(op.Status); fits && op.Err == nil {
		op.request.outcome = o
		op.Free()
		return
	}
	op.dropReferences()
	if op.pooling != notPooled {
		w.receives.detach(op)
	}
}

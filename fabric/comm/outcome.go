package comm

// Where a request keeps its result. A stream of requests sets how often the collector
// runs, which is a good part of a small message's cost, so a request is two words. The
// status of a small success fits the second, and its operation is then recycled. Any
// other result stays in the operation, which the request keeps.

import (
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// An outcome is a Status, or else says that the result is in the operation:
//
//	source:23 tag:25 bytes:16       (bits; the first two are signed)
//	generation:48 ones:16
//
// An operation's generation changes when it is recycled. By then its request has the
// Status, so only a copy of that request can find the generation wrong.
type outcome int64

const ones = math.MaxUint16

// brief reports whether the status of a message of this size fits an outcome.
func brief(bytes int) bool { return fastpath.On && bytes < ones }

// inside returns the outcome of a request that is pending on op, or keeps it.
func inside(op *operation) outcome { return outcome(op.generation)<<16 | ones }

func (o outcome) inOperation() bool { return uint16(o) == ones }

func outcomeOf(source, tag, bytes int) outcome {
	return outcome(source)<<41 | outcome(tag&(1<<25-1))<<16 | outcome(bytes)
}

func (o outcome) status() Status { return Status{int(o >> 41), int(o << 23 >> 39), int(uint16(o))} }

// holdsOperation reports whether r.op is still the request's own.
func (r *Request) holdsOperation() bool { return r.outcome.inOperation() && r.outcome == inside(r.op) }

func (r *Request) pending() bool { return r.holdsOperation() && !r.op.finished }

var errCopiedRequest = invalidf("the request is a copy, and its result has gone to the original")

// result is that of a request that is complete.
func (r *Request) result() (Status, error) {
	switch {
	case !r.outcome.inOperation():
		return r.outcome.status(), nil
	case r.holdsOperation():
		return r.op.status, r.op.Err
	}
	return Status{}, errCopiedRequest
}

// finishedRequest returns a request that never reached a job.
func finishedRequest(s Status, err error) *Request {
	if err == nil && brief(s.Bytes) {
		return &Request{outcome: outcomeOf(s.Source, s.Tag, s.Bytes)}
	}
	both := &struct {
		request Request
		op      operation
	}{op: operation{Op: fabric.Op{Err: err}, status: s, finished: true}}
	both.request.op, both.request.outcome = &both.op, inside(&both.op)
	return &both.request
}

func failedRequest(err error) *Request { return finishedRequest(Status{}, err) }

// slabSize is how many requests are allocated at once. With the allocator's header
// they fill a size class that takes a new span only for every seventh slab.
const slabSize = 431

func (j *Job) newSlab() {
	j.slab, j.slabLeft = new([slabSize]Request), slabSize
	j.driver.NoteAllocation()
}

// nextRequest takes a request from a slab that has some left.
func (j *Job) nextRequest(op *operation, o outcome) *Request {
	j.slabLeft--
	r := &j.slab[j.slabLeft]
	r.op, r.outcome = op, o
	return r
}

// newRequest makes a request the owner of op, which may have finished.
func (op *operation) newRequest() *Request {
	if op.job.slabLeft == 0 {
		op.job.newSlab()
	}
	r := op.job.nextRequest(op, inside(op))
	r.own()
	return r
}

func (r *Request) own() {
	if r.op.request = r; r.op.finished {
		r.op.deliver()
	}
}

// deliver gives a finished operation's result to its request.
func (op *operation) deliver() {
	j := op.job
	if op.done != nil {
		close(op.done)
		j.driver.RemoveSleeper()
	}
	j.driver.Broadcast(&j.driver.Activity)
	if s := op.status; op.Err == nil && brief(s.Bytes) {
		op.request.outcome = outcomeOf(s.Source, s.Tag, s.Bytes)
		op.free()
		return
	}
	if op.letGo(); op.pooled {
		j.receivers.retire(op)
	}
}

package comm

// Where a request keeps its result. A stream of requests sets how often the collector
// runs, which is a good part of a small message's cost, so a request is two words. The
// status of a small success fits the second, and its operation is then recycled. Any
// other result stays in the operation, which the request keeps.

import (
	"math"

	"github.com/weft-hpc/weft/fabric"
)

// An outcome is a Status, or else inOperation:
//
//	source:23 tag:25 bytes:16       (bits; the first two are signed)
type outcome int64

// inOperation is the outcome of a request that is pending, or keeps its operation.
const inOperation outcome = math.MaxUint16

// brief reports whether the status of a message of this size fits an outcome.
func brief(bytes int) bool { return bytes < int(inOperation) }

func outcomeOf(source, tag, bytes int) outcome {
	return outcome(source)<<41 | outcome(tag&(1<<25-1))<<16 | outcome(bytes)
}

func (o outcome) status() Status { return Status{int(o >> 41), int(o << 23 >> 39), int(uint16(o))} }

func (r *Request) pending() bool { return r.outcome == inOperation && !r.op.finished }

// result is that of a request that is complete.
func (r *Request) result() (Status, error) {
	if r.outcome == inOperation {
		return r.op.status, r.op.Err
	}
	return r.outcome.status(), nil
}

// finishedRequest returns a request that never reached a job.
func finishedRequest(s Status, err error) *Request {
	if err == nil && brief(s.Bytes) {
		return &Request{outcome: outcomeOf(s.Source, s.Tag, s.Bytes)}
	}
	both := &struct {
		Request
		operation
	}{operation: operation{Op: fabric.Op{Err: err}, status: s, finished: true}}
	both.Request = Request{&both.operation, inOperation}
	return &both.Request
}

func failedRequest(err error) *Request { return finishedRequest(Status{}, err) }

// slabSize is how many requests are allocated at once. With the allocator's header
// they fill 4 KiB.
const slabSize = 255

func (j *Job) newSlab() {
	j.slab, j.slabLeft = new([slabSize]Request), slabSize
	j.driver.Allocated()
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
	r := op.job.nextRequest(op, inOperation)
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
		j.driver.Unlisten()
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

package comm

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// An operation is work in progress: usually one fabric Op, and otherwise
// something that a goroutine or a set of other operations will finish. It is
// recycled, so only its one owner may use it. That is its request, if it has
// one, or else its then, or else the goroutine that waits for it. Only job, which is
// set once, is read later and without the lock, by requests that it has served.
//
// Every function here needs the job's lock.
type operation struct {
	// What a plain receive touches comes first, and fits three cache lines.
	fabric.Op
	job *Job
	call
	onFabric   bool
	finished   bool
	pooled     bool   // it belongs to the job's receivers
	held       bool   // a send whose result waits for the end of Close
	generation uint32 // see outcome

	request    *Request
	waiters    progress.Queue
	done       chan struct{} // made by Request.Done
	list       *operationList
	next, prev *operation

	status  Status
	then    func(*operation)  // runs when it finishes, and frees it
	staging *bufpool.Buffer   // what Buf is, when that is not the caller's memory
	cancel  func() bool       // for one that is not on the fabric; may be nil
	about   func() waits.Wait // likewise
	unpack  *view             // where a staged receive belongs; kept for reuse
}

// An operationList holds unfinished operations, in the order in which they were added.
type operationList struct {
	first, last *operation
}

func (l *operationList) add(op *operation) {
	if op.list, op.prev = l, l.last; l.last != nil {
		l.last.next = op
	} else {
		l.first = op
	}
	l.last = op
}

func (l *operationList) remove(op *operation) {
	if op.prev != nil {
		op.prev.next = op.next
	} else {
		l.first = op.next
	}
	if op.next != nil {
		op.next.prev = op.prev
	} else {
		l.last = op.prev
	}
	op.list, op.prev, op.next = nil, nil, nil
}

func (l *operationList) moveTo(other *operationList) {
	l.each(func(op *operation) {
		l.remove(op)
		other.add(op)
	})
}

// each calls f on the operations, which it may finish.
func (l *operationList) each(f func(*operation)) {
	for op := l.first; op != nil; {
		next := op.next
		f(op)
		op = next
	}
}

func (j *Job) newOperation(c call) *operation {
	op := j.spare.Get()
	if op.job == nil {
		op.job, op.Done = j, completed
	}
	op.verb, op.peer, op.tag = c.verb, c.peer, c.tag
	if op.team != c.team {
		op.team = c.team
	}
	return op
}

// operationOf returns the operation of an Op that the fabric gives back. That is sound
// because every Op that this package starts is the first field of one. It spares each
// completion a call, and each operation a closure.
func operationOf(op *fabric.Op) *operation { return (*operation)(unsafe.Pointer(op)) }

const _ = -unsafe.Offsetof(operation{}.Op) // which compiles only if it is zero

// completed is the fabric's Done.
func completed(done *fabric.Op) { operationOf(done).finish() }

// letGo drops what a finished operation refers to. While the collector runs, a store of
// a pointer costs many times a test, so here and elsewhere on a message's path the test
// comes first.
func (op *operation) letGo() {
	if op.then != nil || op.staging != nil || op.done != nil || op.cancel != nil || op.about != nil {
		op.then, op.staging, op.done, op.cancel, op.about = nil, nil, nil, nil, nil
		if op.unpack != nil {
			*op.unpack = view{}
		}
	}
	op.Buf, op.request = nil, nil
}

// free recycles op.
func (op *operation) free() {
	if op.letGo(); op.Err != nil {
		op.Err = nil
	}
	if op.Flags, op.onFabric, op.finished, op.status = 0, false, false, (Status{}); op.pooled {
		op.job.receivers.put(op)
	} else {
		op.generation++
		op.job.spare.Put(op)
	}
}

// started follows the fabric call that starts op, given that call's result.
func (op *operation) started(done bool, list *operationList) {
	if done {
		op.finish()
		return
	}
	op.onFabric = true
	list.add(op)
}

// fail finishes an operation that the fabric does not have.
func (op *operation) fail(err error) {
	op.Err = err
	op.finish()
}

// finish settles op's status and error, and hands it to its owner.
func (op *operation) finish() {
	if op.list != nil {
		op.list.remove(op)
	}
	if op.held {
		return
	}
	if op.verb == verbRecv {
		op.finishReceive()
	}
	if op.Err != nil || op.staging != nil {
		op.Err = op.wrap(op.Err)
		op.staging.Free()
	}
	op.finished, op.onFabric = true, false
	op.job.driver.Broadcast(&op.waiters)
	switch {
	case op.then != nil:
		op.then(op)
	case op.request != nil:
		op.deliver()
	}
}

func (op *operation) finishReceive() {
	truncated := op.Err == fabric.ErrTruncated //nolint:errorlint // fabrics give it bare, and this is the fast path
	if op.Err != nil && !truncated {
		op.status = Status{Source: op.peer, Tag: op.tag}
		return
	}
	op.team.inTransit--
	op.status = op.team.statusOf(op.Envelope, op.Size)
	if truncated {
		op.peer, op.tag = op.status.Source, op.status.Tag
		op.Err = fmt.Errorf("%w: %d bytes sent, buffer holds %d", ErrTruncated, op.Size, len(op.Buf))
	} else if op.staging != nil {
		op.unpack.scatter(op.Buf[:op.Size])
	}
}

// withdraw tries to cancel op, and if it can, finishes it with reason.
func (op *operation) withdraw(reason error) bool {
	if !op.takeBack() {
		return false
	}
	op.fail(reason)
	return true
}

// takeBack tries to undo the start of op.
func (op *operation) takeBack() bool {
	if !op.onFabric {
		return !op.finished && op.cancel != nil && op.cancel()
	}
	// A one-sided operation is several messages, whose order is their identity.
	if op.verb > verbProbe || op.held || !op.job.fabric.Cancel(&op.Op) {
		return false
	}
	if op.onFabric = false; op.list != nil {
		op.list.remove(op)
	}
	if op.verb == verbSend {
		op.team.inTransit--
		op.job.stats.Messages--
		op.job.stats.Bytes -= int64(len(op.Buf))
	}
	return true
}

// wait waits for an operation that the caller owns.
func (op *operation) wait(ctx context.Context) error {
	return op.job.wait(ctx, &op.waiters, func() bool { return op.finished }, op.awaited)
}

// await is the end of a blocking call: it waits for op and frees it, unless the
// context ends and op cannot be withdrawn.
func (op *operation) await(ctx context.Context) (Status, error) {
	if !op.finished {
		if err := op.wait(ctx); err != nil && !op.finished && !op.withdraw(err) {
			if op.verb != verbRecv {
				return Status{}, op.inFlight(op.wrap(err))
			}
			_ = op.wait(context.Background()) // it has matched, so it finishes
		}
	}
	status, err := op.status, op.Err
	op.free()
	return status, err
}

// inFlight gives an unfinished operation to the request in an InFlightError.
func (op *operation) inFlight(err error) error {
	return &InFlightError{Request: op.newRequest(), err: err}
}

// join returns an operation that finishes when all of parts have, with the
// status of the first and the earliest error. It takes over the parts, none of
// which has another owner.
func (j *Job) join(parts ...*operation) *operation {
	whole, left := j.newOperation(call{}), len(parts)
	whole.about = func() waits.Wait {
		return parts[slices.IndexFunc(parts, func(part *operation) bool { return part != nil })].awaited()
	}
	for i, part := range parts {
		part.then = func(part *operation) {
			if i == 0 {
				whole.status = part.status
			}
			if whole.Err == nil {
				whole.Err = part.Err
			}
			part.free()
			parts[i] = nil
			if left--; left == 0 {
				whole.finish()
			}
		}
		if part.finished {
			part.then(part)
		}
	}
	return whole
}

package core

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// An Operation is work in progress. Usually it is one Op on the fabric. Otherwise a
// goroutine or other operations finish it.
//
// Operations are recycled, so each has one owner, who alone may use and free it: its
// request if it has one, or else its Then, or else the goroutine that waits for it.
//
// Every method needs the worker's lock.
type Operation struct {
	// What a pooled receive touches comes first, and fits three cache lines.
	fabric.Op
	worker     *Worker // set once, so a request may read it without the lock, at any time
	Call       Call
	onFabric   bool
	finished   bool
	pooling    pooling
	ending     ending
	generation uint32 // changes when it is recycled: see outcome

	request    *Request
	waiters    progress.Queue
	done       chan struct{} // made by Request.Done
	watches    *watch        // of the calls of WaitAny that have seen its request
	list       *List
	next, prev *Operation

	Status  Status
	Then    func(*Operation) // runs when it finishes, and must free it
	Staging *bufpool.Buffer  // Buf's memory, if that is the library's; freed when it finishes

	// For an operation that is not on the fabric. Any may be nil.
	Describe func() waits.Wait
	cancel   func() bool
	runner   chan struct{} // closed when the goroutine that Run has started ends

	view      *datatype.View // the buffer, if that is not contiguous; kept for reuse
	lendsView bool           // the fabric is given view in place of Buf
	unpacks   bool           // it receives into Staging, which is then unpacked into view
}

// An ending says what becomes of an operation's result.
type ending uint8

const (
	usual   ending = iota
	held           // it is a send whose result waits for the end of Close
	revoked        // its team's error takes the place of its result
)

// NewOperation returns an operation that the caller owns.
func (w *Worker) NewOperation(c Call) *Operation {
	op := w.operations.Get()
	if op.worker == nil {
		op.worker, op.Done = w, fabricDone
	}
	op.Call.Rank, op.Call.Tag = c.Rank, c.Tag
	if op.Call.Team != c.Team || op.Call.Verb != c.Verb { // a test is cheaper than a write barrier
		op.Call.Team, op.Call.Verb = c.Team, c.Verb
	}
	return op
}

// operationOf returns the Operation of an Op that the fabric gives back. That is sound
// because every Op that this package starts is the first field of one. It spares each
// completion a call, and each operation a closure.
func operationOf(op *fabric.Op) *Operation { return (*Operation)(unsafe.Pointer(op)) }

const _ = -unsafe.Offsetof(Operation{}.Op) // which compiles only if it is zero

// fabricDone is the [fabric.Op.Done] of every operation but a pooled receive.
func fabricDone(done *fabric.Op) { operationOf(done).Finish() }

// dropReferences lets the collector have what a finished operation refers to.
//
// While the collector runs, storing a pointer costs many times as much as testing it. So
// here, and elsewhere on a message's path, the test comes first.
func (op *Operation) dropReferences() {
	if op.Then != nil || op.Staging != nil || op.done != nil || op.cancel != nil || op.Describe != nil || op.runner != nil || op.lendsView {
		op.Then, op.Staging, op.done, op.cancel, op.Describe, op.runner = nil, nil, nil, nil, nil, nil
		op.dropView()
	}
	op.Buf, op.request = nil, nil
}

// Free recycles op.
func (op *Operation) Free() {
	op.dropReferences()
	if op.Err != nil {
		op.Err = nil
	}
	op.Flags, op.onFabric, op.finished, op.Status = 0, false, false, Status{}
	if op.pooling != notPooled {
		op.worker.receives.put(op)
		return
	}
	op.generation++
	op.worker.operations.Put(op)
}

// started follows the fabric call that starts op, given that call's result.
func (op *Operation) started(done bool, list *List) {
	if done {
		op.Finish()
		return
	}
	op.onFabric = true
	list.Add(op)
}

// Run starts a goroutine, without the lock, that polls for op until it has finished it.
func (op *Operation) Run(f func()) {
	ended := make(chan struct{})
	op.runner = ended
	op.worker.job.GoLocked(func() {
		defer close(ended)
		f()
	})
}

// AwaitRunner waits until that goroutine or the context ends, with the lock released. A waiter that
// polled instead would take the core from that goroutine, and have to wake it for each message.
func (op *Operation) AwaitRunner(ctx context.Context) {
	w, ended := op.worker, op.runner
	w.Unlock()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	w.Lock()
}

// Finished reports whether op has its result.
func (op *Operation) Finished() bool { return op.finished }

// HasWaiter reports whether a goroutine sleeps until op finishes.
func (op *Operation) HasWaiter() bool { return !op.waiters.Empty() }

// Complete finishes an operation that the fabric does not have, with an error or nil.
func (op *Operation) Complete(err error) {
	op.Err = err
	op.Finish()
}

// Finish puts op's status and error in their final form, and hands it to its owner.
func (op *Operation) Finish() {
	if op.list != nil {
		op.list.remove(op)
	}
	if op.ending != usual {
		if op.ending == held {
			return
		}
		op.ending, op.Err = usual, op.Call.Team.ended
	}
	if op.Call.Verb == VerbRecv {
		op.finishReceive()
	}
	if op.Err != nil || op.Staging != nil {
		op.Err = op.Call.Wrap(op.Err)
		op.endStaging()
	}
	op.finished, op.onFabric = true, false
	op.worker.Broadcast(&op.waiters)
	switch {
	case op.Then != nil:
		op.Then(op)
	case op.request != nil:
		op.deliver()
	}
}

// WhenFinished makes then the owner of op, and calls it at once if op has finished.
func (op *Operation) WhenFinished(then func(*Operation)) {
	op.Then = then
	if op.finished {
		then(op)
	}
}

// Withdraw tries to cancel op. If it can, it finishes op with reason as the error.
func (op *Operation) Withdraw(reason error) bool {
	if !op.undoStart() {
		return false
	}
	op.Complete(reason)
	return true
}

// undoStart tries to cancel op, and leave it as it was before it started.
func (op *Operation) undoStart() bool {
	if !op.onFabric {
		return !op.finished && op.cancel != nil && op.cancel()
	}
	w, verb := op.worker, op.Call.Verb
	if verb != nil && verb.Irrevocable || op.ending == held || !w.fabric.Cancel(&op.Op) {
		return false
	}
	op.onFabric, op.ending = false, usual
	if op.list != nil {
		op.list.remove(op)
	}
	if verb == VerbSend {
		op.Call.Team.inTransit--
		w.Counters.Messages--
		w.Counters.Bytes -= int64(op.BufferSize())
	}
	return true
}

// Wait waits for an operation that the caller owns. Its error is the context's alone.
func (op *Operation) Wait(ctx context.Context) error {
	return op.worker.WaitUntil(ctx, &op.waiters, func() bool { return op.finished }, op.Awaited)
}

// Result ends a blocking call: it waits for op, frees it, and returns its result. If the
// context ends first and op cannot be withdrawn, the error is [Operation.InFlight]'s.
func (op *Operation) Result(ctx context.Context) (Status, error) {
	if !op.finished {
		err := op.Wait(ctx)
		if !op.finished && !op.Withdraw(err) {
			if op.Call.Verb != VerbRecv {
				return Status{}, op.InFlight(op.Call.Wrap(err))
			}
			_ = op.Wait(context.Background()) // the receive has matched, so it will finish
		}
	}
	status, err := op.Status, op.Err
	op.Free()
	return status, err
}

// InFlight gives an unfinished operation to a new request, and returns that in the error
// of the call that err has interrupted.
func (op *Operation) InFlight(err error) error {
	return op.worker.job.config.InFlightError(op.NewRequest(), err)
}

// Awaited describes a wait for the operation.
func (op *Operation) Awaited() waits.Wait {
	switch {
	case op.Describe != nil:
		return op.Describe()
	case op.Call.Verb == nil:
		return waits.Wait{What: "a request"}
	}
	return op.Call.Awaited()
}

// AllOf returns an operation that finishes when all of parts have, with the status of
// the first and the earliest error. It takes over the parts, and sets each entry to nil
// as that part finishes.
func (w *Worker) AllOf(parts []*Operation) *Operation {
	whole, left := w.NewOperation(Call{}), len(parts)
	whole.Describe = func() waits.Wait { return cmp.Or(parts...).Awaited() }
	for i, part := range parts {
		part.WhenFinished(func(part *Operation) {
			if i == 0 {
				whole.Status = part.Status
			}
			whole.Err = cmp.Or(whole.Err, part.Err)
			part.Free()
			parts[i] = nil
			left--
			if left == 0 {
				whole.Finish()
			}
		})
	}
	return whole
}

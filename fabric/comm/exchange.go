package comm

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// An exchange carries the messages of one collective at a time, as the
// [algorithm.Exchange] of its member. It is used under the job's lock, which it
// releases to wait and to call the program's Op.
//
// Collectives on a team run in order, so a receive takes whatever its peer sends
// next. The tag then shows, at no cost, whether the peer is in the same one.
type exchange struct {
	member  algorithm.Member
	team    *Team
	channel uint8

	ctx       context.Context
	signature signature
	seq       uint64
	tag       int
	combiner  combiner
	err       error // once set, it carries nothing more

	active   operationList
	waiters  progress.Queue
	onSend   func(*operation)
	onRecv   func(*operation)
	borrowed *bufpool.Buffer // scratch that the team does not keep
	orphan   *operation      // finishes when active empties, after an interruption
	unlocked bool            // the Op is running

	// For windDown.
	tally tally
}

// A combiner is an [Op] of any element type.
type combiner interface {
	combine(acc, in []byte)
}

func newExchange(t *Team, channel uint8) *exchange {
	x := &exchange{team: t, channel: channel}
	x.member = algorithm.Member{Exchange: x, Rank: t.rank, Size: t.Size(), ScratchLimit: t.collectives.limit, ElemSize: 1}
	x.onSend, x.onRecv = x.settle, x.received
	return x
}

// Send implements [algorithm.Exchange].
func (x *exchange) Send(to int, data []byte) {
	if x.err != nil {
		return
	}
	j := x.team.job
	op := j.idle
	op.Buf, op.Flags = data, 0
	done := x.team.sendOnFabric(op, to, x.tag, x.channel)
	if fastpath.On && done && op.Err == nil {
		op.Buf = nil
		return
	}
	j.idle, op.then = j.newOperation(call{}), x.onSend
	op.started(done, &x.active)
}

// Recv implements [algorithm.Exchange].
func (x *exchange) Recv(from int, buf []byte) {
	if x.err != nil {
		return
	}
	j := x.team.job
	op := j.newOperation(call{peer: from})
	op.Envelope, op.Buf, op.then = x.team.from(from, AnyTag, x.channel), buf, x.onRecv
	op.started(j.fabric.Recv(&op.Op), &x.active)
}

// start adds any other fabric operation to those that Wait waits for.
func (x *exchange) start(begin func(*fabric.Op) (done bool)) {
	if x.err == nil {
		op := x.team.job.newOperation(call{})
		op.then = x.onSend
		op.started(begin(&op.Op), &x.active)
	}
}

func (x *exchange) received(op *operation) {
	if (op.Err == nil || errors.Is(op.Err, fabric.ErrTruncated)) && (op.Tag != x.tag || op.Size != len(op.Buf)) {
		op.Err = x.mismatch(op.peer, op.Tag, fmt.Sprintf(": rank %d expected a message of %d bytes, and rank %d sent one of %d",
			x.team.rank, len(op.Buf), op.peer, op.Size))
	}
	x.settle(op)
}

// mismatch returns the error for a member whose collective has another tag.
func (x *exchange) mismatch(rank, tag int, evidence string) error {
	if mine, theirs := kindOfTag(x.tag), kindOfTag(tag); mine != theirs {
		return fmt.Errorf("%w: rank %d called %v, but rank %d called %v", ErrMismatch, x.team.rank, mine, rank, theirs)
	}
	if !x.team.job.settings.Check {
		evidence += " (WEFT_CHECK=1 tells more)"
	}
	return fmt.Errorf("%w: rank %d and rank %d disagree on the root or a length%s", ErrMismatch, x.team.rank, rank, evidence)
}

// settle takes a finished send or receive.
func (x *exchange) settle(op *operation) {
	err := op.Err
	op.free()
	if err != nil {
		x.abort(err)
	}
	if x.active.first != nil {
		return
	}
	x.team.job.driver.Broadcast(&x.waiters)
	if orphan := x.orphan; orphan != nil {
		x.orphan = nil
		orphan.finish()
	}
}

// abort fails the collective, and withdraws what can be.
func (x *exchange) abort(err error) {
	if x.err != nil {
		return
	}
	x.err = err
	x.active.each(func(op *operation) { op.withdraw(err) })
	d := x.team.job.driver
	d.Broadcast(&x.waiters)
	d.Broadcast(&d.Activity)
}

// Wait implements [algorithm.Exchange].
func (x *exchange) Wait() bool {
	return x.waitUntil(&x.waiters, func() bool { return x.active.first == nil })
}

// waitUntil waits as part of the collective, and reports whether that goes on.
func (x *exchange) waitUntil(q *progress.Queue, done func() bool) bool {
	if err := x.team.job.wait(x.ctx, q, func() bool { return x.err != nil || done() }, x.awaited); err != nil {
		x.abort(err)
	}
	return x.err == nil
}

// Scratch implements [algorithm.Exchange].
func (x *exchange) Scratch(n int) []byte {
	c := &x.team.collectives
	if c.keepsScratch && n <= c.limit && x.channel == channelCollective {
		if n > len(c.scratch) {
			// Words, so that it is aligned for any element.
			c.scratch = bytesOf(make([]uint64, (min(max(n, 2*len(c.scratch)), c.limit)+7)/8))
		}
		return c.scratch[:n:n]
	}
	if x.borrowed == nil || n > len(x.borrowed.Bytes) {
		x.borrowed.Free()
		x.borrowed = bufpool.Get(n)
	}
	return x.borrowed.Bytes[:n:n]
}

// Combine implements [algorithm.Exchange].
func (x *exchange) Combine(acc, in []byte) {
	if len(acc) == 0 {
		return
	}
	x.withoutLock(func() { x.combiner.combine(acc, in) })
}

// withoutLock calls what may be slow, or is the program's own.
func (x *exchange) withoutLock(f func()) {
	d := x.team.job.driver
	x.unlocked = true
	d.Unlock()
	f()
	d.Lock()
	x.unlocked = false
}

// reduceWith sets the reduction for the algorithms that follow.
func (x *exchange) reduceWith(op combiner, elem int) {
	x.combiner, x.member.ElemSize = op, max(elem, 1)
}

// allreduce combines one value over the team, in place.
func allreduce[T any](x *exchange, v *T, op Op[T]) bool {
	x.reduceWith(op, sizeOf[T]())
	x.member.Allreduce(bytesOfValue(v), bytesOfValue(v))
	return x.err == nil
}

// release lets go of what the collective that has just ended was using.
func (x *exchange) release() {
	if x.active.first == nil {
		x.borrowed.Free()
	}
	x.ctx, x.combiner, x.borrowed = nil, nil, nil
}

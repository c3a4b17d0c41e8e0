package comm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Special ranks and tags.
const (
	// AnySource and AnyTag are wildcards for receives and probes.
	AnySource = -1
	AnyTag    = -1

	// ProcNull is a rank that takes no part. A send, receive, probe, post or
	// window access with it completes at once and does nothing. Its Status has
	// Source ProcNull, Tag AnyTag and no Bytes.
	ProcNull = -2

	// MaxTag is the largest tag, on every fabric. The smallest is 0.
	MaxTag = 1<<24 - 1
)

var nullStatus = Status{ProcNull, AnyTag, 0}

// Send sends buf to rank dst of the team, and returns when buf may be reused.
// At any size that may be only once a receive has matched it, so ranks that all
// send before they receive can deadlock: use [Sendrecv] or [Isend]. If the context
// ends first, either nothing was sent or the error is an [*InFlightError].
func Send[T any](ctx context.Context, t *Team, buf []T, dst, tag int, opts ...Opt) error {
	if fastpath.On && len(opts) == 0 && (number[T]() || checkElement[T]() == nil) {
		return t.send(ctx, bytesOf(buf), dst, tag)
	}
	_, err := runTransfer(ctx, call{verbSend, t, dst, tag}, buf, opts)
	return err
}

// Isend starts a [Send], and never waits.
func Isend[T any](t *Team, buf []T, dst, tag int, opts ...Opt) *Request {
	if fastpath.On && len(opts) == 0 && (number[T]() || checkElement[T]() == nil) {
		return t.isend(bytesOf(buf), dst, tag)
	}
	return launchTransfer(call{verbSend, t, dst, tag}, buf, opts)
}

// send is Send with no options, as most are. Unless it has something to refuse, it
// builds no transfer, which would double the cost of a small message.
func (t *Team) send(ctx context.Context, buf []byte, dst, tag int) (err error) {
	if !t.addresses(dst, tag) {
		_, err = runTransfer(ctx, call{verbSend, t, dst, tag}, buf, nil)
		return err
	}
	j := t.job
	j.driver.Lock()
	j.prefetchHint.Prefetch(t.members.JobRank(dst))
	if err := usable(ctx); err != nil || t.state >= teamShut {
		return t.unlockRefusing(call{verbSend, t, dst, tag}, err)
	}
	op := t.idleSend(buf, 0)
	t.address(op, dst, tag)
	if done := j.fabric.Send(&op.Op); done && op.Err == nil {
		op.Buf = nil
	} else {
		_, err = t.keepSend(dst, done).await(ctx)
	}
	j.driver.Unlock()
	return err
}

func (t *Team) isend(buf []byte, dst, tag int) (r *Request) {
	if !t.addresses(dst, tag) {
		return launchTransfer(call{verbSend, t, dst, tag}, buf, nil)
	}
	j := t.job
	if j.driver.Lock(); t.state >= teamShut {
		return failedRequest(t.unlockRefusing(call{verbSend, t, dst, tag}, nil))
	}
	op := t.idleSend(buf, j.driver.DeferFlush())
	t.address(op, dst, tag)
	if done := j.fabric.Send(&op.Op); done && op.Err == nil && brief(len(op.Buf)) {
		if j.slabLeft == 0 {
			j.newSlab()
		}
		r, op.Buf = j.nextRequest(op, outcomeOf(t.rank, op.Tag, len(op.Buf))), nil
	} else {
		r = t.keepSend(dst, done).newRequest()
	}
	j.driver.Unlock()
	return r
}

// unlockRefusing ends a call with cause, or if that is nil, because the team is shut.
func (t *Team) unlockRefusing(c call, cause error) error {
	defer t.job.driver.Unlock()
	return c.wrap(cmp.Or(cause, t.closed()))
}

// idleSend counts a send of the program's, and readies the job's idle operation for
// it. A send that succeeds at once needs no other.
func (t *Team) idleSend(buf []byte, flags fabric.Flags) *operation {
	j := t.job
	op := j.idle
	op.Buf, op.Flags, op.Channel = buf, flags|j.sendFlags, channelUser
	t.inTransit++
	j.countSend(len(buf))
	return op
}

// keepSend takes the idle operation for a send that has not simply succeeded, given
// what the fabric's Send reported.
func (t *Team) keepSend(dst int, done bool) *operation {
	op := t.job.idle
	t.job.idle = t.job.newOperation(call{})
	op.call, op.status = call{verbSend, t, dst, op.Tag}, Status{t.rank, op.Tag, len(op.Buf)}
	op.started(done, &t.active)
	return op
}

// address fills in a send's envelope, but for the channel.
func (t *Team) address(op *operation, dst, tag int) {
	op.Peer, op.Tag, op.Context = t.members.JobRank(dst), tag, t.contextOf(dst)
}

func (j *Job) countSend(bytes int) {
	j.stats.Messages++
	j.stats.Bytes += int64(bytes)
}

func (t *Team) sendOnFabric(op *operation, dst, tag int, channel uint8) (done bool) {
	t.address(op, dst, tag)
	if op.Channel = channel; channel == channelUser {
		t.inTransit++
	}
	t.job.countSend(len(op.Buf))
	return t.job.fabric.Send(&op.Op)
}

// runTransfer is a blocking send or receive of any kind.
func runTransfer[T any](ctx context.Context, c call, buf []T, opts []Opt) (Status, error) {
	x := transfer{call: c}
	describe(&x, buf, opts)
	return x.run(ctx)
}

// launchTransfer is a non-blocking send or receive of any kind.
func launchTransfer[T any](c call, buf []T, opts []Opt) *Request {
	x := transfer{call: c}
	describe(&x, buf, opts)
	return x.launch()
}

// run is a blocking send or receive.
func (x *transfer) run(ctx context.Context) (Status, error) {
	if x.err == nil {
		x.err = usable(ctx)
	}
	if x.err != nil {
		return Status{}, x.wrap(x.err)
	}
	d := x.team.job.driver
	d.Lock()
	status, err := x.start(0).await(ctx)
	d.Unlock()
	return status, err
}

// launch is a non-blocking send or receive.
func (x *transfer) launch() *Request {
	if x.err != nil {
		return failedRequest(x.wrap(x.err))
	}
	d := x.team.job.driver
	d.Lock()
	r := x.start(fabric.More).newRequest()
	d.Unlock()
	return r
}

// start begins a transfer that has passed its checks. The operation, which may
// have finished, is the caller's.
func (x *transfer) start(flags fabric.Flags) *operation {
	t := x.team
	op := t.job.newOperation(x.call)
	switch {
	case t.state >= teamShut:
		op.fail(t.closed())
	case x.peer == ProcNull:
		op.status, op.finished = nullStatus, true
	case x.verb == verbRecv:
		op.receiveInto(&x.view)
		t.postReceive(op)
	case x.mode == Buffered:
		op.status = Status{t.rank, x.tag, x.size()}
		op.Err, op.finished = x.sendCopy(), true
	default:
		if op.Buf = x.bytes; x.layout != nil {
			op.stage(&x.view)
		}
		if op.Flags = flags | t.job.sendFlags; x.mode == Sync {
			op.Flags = fabric.Sync
		}
		t.postSend(op)
	}
	return op
}

// stage has op send a copy of a view.
func (op *operation) stage(v *view) {
	op.staging = bufpool.Get(v.size())
	op.Buf = op.staging.Bytes
	v.gather(op.Buf)
}

func (t *Team) postSend(op *operation) {
	op.status = Status{t.rank, op.tag, len(op.Buf)}
	t.job.owe(op)
	op.started(t.sendOnFabric(op, op.peer, op.tag, channelUser), &t.active)
}

// owe lets the driver decide whether a send that has the flag More keeps it.
func (j *Job) owe(op *operation) {
	if op.Flags&fabric.More != 0 {
		op.Flags = op.Flags&^fabric.More | j.driver.DeferFlush()
	}
}

// bufferedCost is what a copy counts against the limit. Even an empty one takes
// memory.
func bufferedCost(size int) int { return max(size, 64) }

// sendCopy is a Buffered send.
func (x *transfer) sendCopy() error {
	t, j := x.team, x.team.job
	if err := j.dead[t.members.JobRank(x.peer)]; err != nil {
		return x.wrap(err)
	}
	cost, limit := bufferedCost(x.size()), j.settings.BufferedLimit
	if cost > limit-j.buffered {
		j.driver.Poll() // earlier copies may have been received since
		if t.state >= teamShut {
			return x.wrap(t.closed())
		}
	}
	if cost > limit-j.buffered {
		return x.wrap(fmt.Errorf("%w: Buffered sends hold %d bytes, this one needs %d, and WEFT_BUFFERED_LIMIT is %d",
			ErrExhausted, j.buffered, cost, limit))
	}
	j.buffered += cost
	op := j.newOperation(x.call)
	op.stage(&x.view)
	op.then = func(op *operation) {
		op.job.buffered -= bufferedCost(len(op.Buf))
		op.free()
	}
	t.postSend(op)
	return nil
}

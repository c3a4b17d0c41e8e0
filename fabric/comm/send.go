package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// Special ranks and tags.
const (
	// AnySource and AnyTag are wildcards for receives and probes.
	AnySource = -1
	AnyTag    = -1

	// ProcNull is a rank that takes no part. An operation with it completes at
	// once, with Status{ProcNull, AnyTag, 0}.
	ProcNull = -2

	// MaxTag is the largest tag, on every fabric. The smallest is 0.
	MaxTag = 1<<24 - 1
)

var nullStatus = Status{ProcNull, AnyTag, 0}

// Send sends buf to rank dst of the team, and returns when buf may be reused.
func Send[T any](ctx context.Context, t *Team, buf []T, dst, tag int, opts ...Opt) error {
	x := transfer{call: call{verbSend, t, dst, tag}}
	describe(&x, buf, opts)
	_, err := x.run(ctx)
	return err
}

// Isend starts a [Send], and never waits.
func Isend[T any](t *Team, buf []T, dst, tag int, opts ...Opt) *Request {
	x := transfer{call: call{verbSend, t, dst, tag}}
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
		if op.Flags = flags; x.mode == Sync {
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
	j := t.job
	op.Envelope = t.to(op.peer, op.tag, channelUser)
	op.status = Status{t.rank, op.tag, len(op.Buf)}
	t.inTransit++
	j.stats.Messages++
	j.stats.Bytes += int64(len(op.Buf))
	if op.Flags&fabric.More != 0 {
		j.driver.Owe()
	}
	op.started(j.fabric.Send(&op.Op), &t.active)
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

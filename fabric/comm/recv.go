package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Recv receives into buf the first message from rank src of the team with this
// tag. Either may be a wildcard. The message may be shorter than buf, and [Count]
// gives its length. A longer one is consumed, gives [ErrTruncated], and leaves
// the contents of buf unspecified.
func Recv[T any](ctx context.Context, t *Team, buf []T, src, tag int, opts ...Opt) (Status, error) {
	if fastpath.On && len(opts) == 0 && (number[T]() || checkElement[T]() == nil) {
		return t.recv(ctx, bytesOf(buf), src, tag)
	}
	return runTransfer(ctx, call{verbRecv, t, src, tag}, buf, opts)
}

// Irecv starts a [Recv].
func Irecv[T any](t *Team, buf []T, src, tag int, opts ...Opt) *Request {
	if fastpath.On && len(opts) == 0 && (number[T]() || checkElement[T]() == nil) {
		return t.irecv(bytesOf(buf), src, tag)
	}
	return launchTransfer(call{verbRecv, t, src, tag}, buf, opts)
}

// recv and irecv are for a receive with no options. What they have in common is written
// twice to save a call.
func (t *Team) recv(ctx context.Context, buf []byte, src, tag int) (Status, error) {
	if !t.names(src, tag) || usable(ctx) != nil {
		return runTransfer(ctx, call{verbRecv, t, src, tag}, buf, nil)
	}
	j := t.job
	j.driver.Lock()
	if t.state >= teamShut || j.receivers.free == nil && !j.receivers.grow(j) {
		j.driver.Unlock()
		return runTransfer(ctx, call{verbRecv, t, src, tag}, buf, nil)
	}
	op := j.receivers.take(t, buf, src, tag)
	op.Peer, op.Tag, op.Context = t.members.JobRank(src), tag, t.context
	if j.fabric.Recv(&op.Op) {
		received(&op.Op)
	} else {
		_ = j.driver.Wait(ctx, &op.waiters, func() bool { return op.finished }, op.awaited) // await reports it
	}
	status, err := op.status, error(nil)
	if op.finished && op.Err == nil {
		op.finished = false
		j.receivers.put(op)
	} else {
		status, err = op.await(ctx)
	}
	j.driver.Unlock()
	return status, err
}

func (t *Team) irecv(buf []byte, src, tag int) *Request {
	if !t.names(src, tag) {
		return launchTransfer(call{verbRecv, t, src, tag}, buf, nil)
	}
	j := t.job
	j.driver.Lock()
	if t.state >= teamShut || j.receivers.free == nil && !j.receivers.grow(j) {
		j.driver.Unlock()
		return launchTransfer(call{verbRecv, t, src, tag}, buf, nil)
	}
	op := j.receivers.take(t, buf, src, tag)
	op.Peer, op.Tag, op.Context = t.members.JobRank(src), tag, t.context
	if j.slabLeft == 0 {
		j.newSlab()
	}
	r := j.nextRequest(op, inside(op))
	op.request = r
	if j.fabric.Recv(&op.Op) {
		received(&op.Op)
	}
	j.driver.Unlock()
	return r
}

// receiveInto gives op the buffer for a view.
func (op *operation) receiveInto(v *view) {
	if op.Buf = v.bytes; v.layout != nil {
		if op.unpack == nil {
			op.unpack = new(view)
		}
		op.staging, *op.unpack = bufpool.Get(v.size()), *v
		op.Buf = op.staging.Bytes
	}
}

func (t *Team) postReceive(op *operation) {
	if t.state >= teamShut {
		op.fail(t.closed())
		return
	}
	op.Envelope = t.from(op.peer, op.tag, channelUser)
	done := t.job.fabric.Recv(&op.Op)
	op.started(done, &t.active)
	if !done && t.dead != nil && op.peer == AnySource {
		op.withdraw(t.dead)
	}
}

func (t *Team) statusOf(env fabric.Envelope, size int) Status {
	source, _ := t.members.RankOf(env.Peer)
	return Status{source, env.Tag, size}
}

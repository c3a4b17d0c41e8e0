package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// Recv receives into buf the first message from rank src of the team with this
// tag. Either may be a wildcard. The message may be shorter than buf.
func Recv[T any](ctx context.Context, t *Team, buf []T, src, tag int, opts ...Opt) (Status, error) {
	if len(opts) == 0 && plain[T]() && t.selects(src, tag) {
		return t.recv(ctx, bytesOf(buf), src, tag)
	}
	x := transfer{call: call{verbRecv, t, src, tag}}
	describe(&x, buf, opts)
	return x.run(ctx)
}

// Irecv starts a [Recv].
func Irecv[T any](t *Team, buf []T, src, tag int, opts ...Opt) *Request {
	if len(opts) == 0 && plain[T]() && t.selects(src, tag) {
		return t.irecv(bytesOf(buf), src, tag)
	}
	x := transfer{call: call{verbRecv, t, src, tag}}
	describe(&x, buf, opts)
	return x.launch()
}

func (t *Team) recv(ctx context.Context, buf []byte, src, tag int) (Status, error) {
	if err := usable(ctx); err != nil {
		return Status{}, call{verbRecv, t, src, tag}.wrap(err)
	}
	j := t.job
	j.driver.Lock()
	op := j.newOperation(call{verbRecv, t, src, tag})
	op.Buf = buf
	t.postReceive(op)
	status, err := op.await(ctx)
	j.driver.Unlock()
	return status, err
}

// irecv bounds the rate of small messages, so it has postReceive's usual case
// written out.
func (t *Team) irecv(buf []byte, src, tag int) *Request {
	j := t.job
	j.driver.Lock()
	op := j.spare.Get()
	op.Buf, op.verb, op.peer, op.tag = buf, verbRecv, src, tag
	if op.team != t {
		op.team = t
	}
	if op.job == nil {
		op.job, op.Done = j, op.completed
	}
	r := j.blankRequest()
	r.op, op.request = op, r
	if t.state >= teamShut || op.peer == AnySource {
		t.postReceive(op)
	} else {
		op.Peer, op.Tag, op.Context, op.Channel = t.members.JobRank(op.peer), op.tag, t.context, channelUser
		if j.fabric.Recv(&op.Op) {
			op.finish()
		} else {
			op.onFabric = true
			t.active.add(op)
		}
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
	op.Peer, op.Tag, op.Context, op.Channel = op.peer, op.tag, t.context, channelUser
	if op.peer != AnySource {
		op.Peer = t.members.JobRank(op.peer)
	}
	if t.job.fabric.Recv(&op.Op) {
		op.finish()
		return
	}
	op.onFabric = true
	t.active.add(op)
	if t.dead != nil && op.peer == AnySource {
		op.withdraw(t.dead)
	}
}

func (t *Team) statusOf(env fabric.Envelope, size int) Status {
	source, _ := t.members.RankOf(env.Peer)
	return Status{source, env.Tag, size}
}

package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// Recv receives into buf the first message from rank src of the team with this
// tag. Either may be a wildcard. The message may be shorter than buf, and [Count]
// gives its length. A longer one is consumed, gives [ErrTruncated], and leaves
// the contents of buf unspecified.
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
	op := j.idle
	op.Envelope, op.Buf = t.from(src, tag, channelUser), buf
	done := t.state >= teamShut
	if done {
		op.Err = t.closed()
	} else if done = j.fabric.Recv(&op.Op); done && op.Err == nil {
		// A message that is already here needs no operation of its own.
		status := t.statusOf(op.Envelope, op.Size)
		op.Buf = nil
		t.inTransit--
		j.driver.Unlock()
		return status, nil
	}
	j.idle = j.newOperation(call{})
	op.call = call{verbRecv, t, src, tag}
	t.posted(op, done)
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
	op.Envelope = t.from(op.peer, op.tag, channelUser)
	t.posted(op, t.job.fabric.Recv(&op.Op))
}

// posted follows the fabric's Recv, given its result.
func (t *Team) posted(op *operation, done bool) {
	op.started(done, &t.active)
	if !done && t.dead != nil && op.peer == AnySource {
		op.withdraw(t.dead)
	}
}

func (t *Team) statusOf(env fabric.Envelope, size int) Status {
	source, _ := t.members.RankOf(env.Peer)
	return Status{source, env.Tag, size}
}

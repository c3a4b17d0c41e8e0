package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// Recv receives into buf the first message from rank src of the team with this
// tag. Either may be a wildcard. The message may be shorter than buf.
func Recv[T any](ctx context.Context, t *Team, buf []T, src, tag int, opts ...Opt) (Status, error) {
	x := transfer{call: call{verbRecv, t, src, tag}}
	describe(&x, buf, opts)
	return x.run(ctx)
}

// Irecv starts a [Recv].
func Irecv[T any](t *Team, buf []T, src, tag int, opts ...Opt) *Request {
	x := transfer{call: call{verbRecv, t, src, tag}}
	describe(&x, buf, opts)
	return x.launch()
}

// receiveInto gives op the buffer for a view.
func (op *operation) receiveInto(v *view) {
	if op.Buf = v.bytes; v.layout != nil {
		op.staging, op.unpack = bufpool.Get(v.size()), *v
		op.Buf = op.staging.Bytes
	}
}

func (t *Team) postReceive(op *operation) {
	op.Envelope = t.from(op.peer, op.tag, channelUser)
	op.started(t.job.fabric.Recv(&op.Op), &t.active)
	if t.dead != nil && op.peer == AnySource {
		op.withdraw(t.dead)
	}
}

func (t *Team) statusOf(env fabric.Envelope, size int) Status {
	source, _ := t.members.RankOf(env.Peer)
	return Status{source, env.Tag, size}
}

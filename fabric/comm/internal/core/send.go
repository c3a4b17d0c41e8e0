package core

// The fast paths of a send with no options, which most are. They build no Transfer, which
// would double the cost of a small message. Bad arguments and ProcNull go to transfer.go.

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Send implements comm.Send.
func (t *Team) Send(ctx context.Context, buf []byte, dst, tag int) (err error) {
	if !t.Has(dst) || uint(tag) > MaxTag {
		_, err = runTransfer(ctx, t.Call(VerbSend, dst, tag), buf)
		return err
	}
	w := t.worker
	w.Lock()
	w.hint.Prefetch(t.members.JobRank(dst))
	if errs.CheckContext(ctx) != nil || t.disturbed {
		w.Unlock()
		_, err = runTransfer(ctx, t.Call(VerbSend, dst, tag), buf)
		return err
	}
	op := t.prepareSendLocked(buf, 0)
	t.address(op, dst, tag)
	done := w.fabric.Send(&op.Op)
	if done && op.Err == nil {
		op.Buf = nil
	} else {
		_, err = t.keepSendLocked(dst, done).Result(ctx)
	}
	w.Unlock()
	return err
}

// Isend implements comm.Isend.
func (t *Team) Isend(buf []byte, dst, tag int) (r *Request) {
	if !t.Has(dst) || uint(tag) > MaxTag || t.worker.checksLoans() {
		return startTransfer(t.Call(VerbSend, dst, tag), buf)
	}
	w := t.worker
	w.Lock()
	if t.disturbed {
		w.Unlock()
		return startTransfer(t.Call(VerbSend, dst, tag), buf)
	}
	op := t.prepareSendLocked(buf, w.DeferFlush())
	t.address(op, dst, tag)
	done := w.fabric.Send(&op.Op)
	if done && op.Err == nil && fitsShortOutcome(len(op.Buf)) {
		if w.slabLeft == 0 {
			w.newSlab()
		}
		r = w.takeRequest(op, shortOutcome(t.rank, op.Tag, len(op.Buf)))
		op.Buf = nil
	} else {
		r = t.keepSendLocked(dst, done).NewRequest()
	}
	w.Unlock()
	return r
}

// prepareSendLocked counts a send of the program's, and fills in the worker's nextSend for
// it. A send that succeeds at once leaves that operation where it is.
func (t *Team) prepareSendLocked(buf []byte, flags fabric.Flags) *Operation {
	w := t.worker
	op := w.nextSend
	op.Buf, op.Flags, op.Channel = buf, flags|w.sendFlags, ChannelUser
	t.inTransit++
	w.countSend(len(buf))
	return op
}

// keepSendLocked takes nextSend for a send that has not simply succeeded. Done is what
// the fabric's Send returned.
func (t *Team) keepSendLocked(dst int, done bool) *Operation {
	w := t.worker
	op := w.nextSend
	w.nextSend = w.NewOperation(Call{})
	op.Call = t.Call(VerbSend, dst, op.Tag)
	op.Status = Status{t.rank, op.Tag, op.BufferSize()}
	op.started(done, &t.active)
	return op
}

// SendOnChannelLocked sends one of a collective's messages. Unless that succeeds at once,
// it becomes an operation in the list, with then as its Then. Blocking says that the caller will wait for it.
func (t *Team) SendOnChannelLocked(channel uint8, buf []byte, dst, tag int, blocking bool, list *List, then func(*Operation)) {
	w := t.worker
	op := w.nextSend
	op.Buf, op.Flags, op.Channel = buf, 0, channel
	if !blocking && len(buf) > longExchange {
		w.DeferFlush()
		op.Flags = fabric.More
	}
	t.address(op, dst, tag)
	w.countSend(len(buf))
	// In a teardown every member waits for all, so none runs ahead.
	if w.pacer != nil && channel == ChannelCollective && w.pacer.pace(op) {
		op.Buf = nil
		return
	}
	done := w.fabric.Send(&op.Op)
	if fastpath.On && done && op.Err == nil {
		op.Buf = nil
		return
	}
	w.nextSend = w.NewOperation(Call{})
	op.Then = then
	op.started(done, list)
}

// address fills in a send's envelope, but for the channel.
func (t *Team) address(op *Operation, dst, tag int) {
	op.Peer, op.Tag, op.Context = t.members.JobRank(dst), tag, t.contextOf(dst)
}

func (w *Worker) countSend(bytes int) {
	w.Counters.Messages++
	w.Counters.Bytes += int64(bytes)
}

// deferFlush lets the driver decide whether a send that has the flag More keeps it.
func (op *Operation) deferFlush() {
	if op.Flags&fabric.More != 0 {
		op.Flags = op.Flags&^fabric.More | op.worker.DeferFlush()
	}
}

package core

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// Sendrecv implements comm.Sendrecv. It is the fast path, which joins those of Send and Recv.
func (t *Team) Sendrecv(ctx context.Context, out []byte, dst, sendTag int, in []byte, src, recvTag int) (Status, error) {
	_, overlap := datatype.Overlap(out, in)
	if !overlap && t.Has(dst) && uint(sendTag) <= MaxTag && t.isSourceOrAny(src) && isTagOrAny(recvTag) && errs.CheckContext(ctx) == nil {
		w := t.worker
		w.Lock()
		if !t.disturbed && (w.receives.isReady() || w.reserveReceive()) {
			status, err := t.sendrecvLocked(ctx, out, dst, sendTag, in, src, recvTag)
			w.Unlock()
			return status, err
		}
		w.Unlock()
	}
	send, recv := plainTransfer(t.Call(VerbSend, dst, sendTag), out), plainTransfer(t.Call(VerbRecv, src, recvTag), in)
	return Sendrecv(ctx, &send, &recv)
}

// longExchange is the length above which a Sendrecv, or a non-blocking collective, sends as Isend
// does. That tells the fabric that this rank has other work. Shm then copies the data to its ring only
// if all of it fits at once, and otherwise has the receiver fetch it.
const longExchange = 64 << 10

// sendrecvLocked needs a receive to have been reserved.
func (t *Team) sendrecvLocked(ctx context.Context, out []byte, dst, sendTag int, in []byte, src, recvTag int) (Status, error) {
	w := t.worker
	w.hint.Prefetch(t.members.JobRank(dst))
	var flags fabric.Flags
	if len(out) > longExchange {
		flags = w.DeferFlush()
	}
	send := t.prepareSendLocked(out, flags)
	t.address(send, dst, sendTag)
	done := w.fabric.Send(&send.Op)
	if !done || send.Err != nil {
		recv := plainTransfer(t.Call(VerbRecv, src, recvTag), in)
		return w.finishSendrecv(ctx, t.keepSendLocked(dst, done), &recv)
	}
	send.Buf = nil

	recv := w.receives.free
	recv.Peer, recv.Tag, recv.Context = t.peerOrAny(src), recvTag, t.context
	if w.triesDirect() {
		if size, ok := w.direct.RecvDirect(&recv.Envelope, in, w.maySpin); ok {
			w.directTries = 0
			status := t.statusOf(recv.Envelope, size)
			t.inTransit--
			w.PollIfDue()
			return status, nil
		}
	}
	w.receives.take(t, in, src, recvTag)
	if w.fabric.Recv(&recv.Op) {
		pooledReceiveDone(&recv.Op)
		w.PollIfDue()
	}
	if err := recv.Wait(ctx); !recv.finished {
		w.receives.listWaiting() // so that it finishes as any other operation does
		sent := w.NewOperation(t.Call(VerbSend, dst, sendTag))
		sent.Complete(nil)
		return w.interruptSendrecv(ctx, sent, recv, err)
	}
	return recv.Result(ctx)
}

// Sendrecv is the general path of comm.Sendrecv.
func Sendrecv(ctx context.Context, out, in *Transfer) (Status, error) {
	if err := out.check(ctx); err != nil {
		return Status{}, err
	}
	if in.Err != nil {
		return Status{}, in.Call.Wrap(in.Err)
	}
	_, out.sendCopy = datatype.Overlap(out.View.Bytes, in.View.Bytes)

	var flags fabric.Flags
	if out.View.Size() > longExchange {
		flags = fabric.More
	}
	w := out.Call.Team.worker
	w.Lock()
	defer w.Unlock()
	return w.finishSendrecv(ctx, out.startLocked(flags), in)
}

// finishSendrecv is the rest of a Sendrecv whose send has started.
func (w *Worker) finishSendrecv(ctx context.Context, send *Operation, in *Transfer) (Status, error) {
	if send.Err != nil {
		return send.Result(ctx)
	}
	recv := in.startLocked(0)
	err := send.Wait(ctx)
	if send.finished && send.Err != nil {
		recv.Withdraw(errs.ErrCanceled)
	}
	if err == nil {
		err = recv.Wait(ctx)
	}
	if err != nil && (!send.finished || !recv.finished) {
		return w.interruptSendrecv(ctx, send, recv, err)
	}
	status, err := recv.Result(ctx)
	if _, sendErr := send.Result(ctx); sendErr != nil {
		return status, sendErr
	}
	return status, err
}

// interruptSendrecv withdraws both halves, or else leaves both in flight.
func (w *Worker) interruptSendrecv(ctx context.Context, send, recv *Operation, cause error) (Status, error) {
	if send.Call.Rank == ProcNull {
		send.Free()
		return recv.Result(ctx)
	}
	if send.ending != revoked && send.undoStart() {
		if recv.Call.Rank == ProcNull || recv.Withdraw(cause) {
			recv.Free()
			send.Complete(cause)
			return send.Result(ctx)
		}
		send.postSend() // the receive has matched, so the send must be made after all
	}
	awaited := recv.Call
	if recv.finished {
		awaited = send.Call
	}
	parts := []*Operation{recv, send}
	whole := w.AllOf(parts)
	whole.cancel = func() bool {
		sendFinished := parts[1] == nil
		if !sendFinished || !recv.undoStart() {
			return false
		}
		recv.Free()
		return true
	}
	return Status{}, whole.InFlight(awaited.Wrap(cause))
}

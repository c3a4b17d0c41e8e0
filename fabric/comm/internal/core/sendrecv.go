package core

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// Sendrecv implements comm.Sendrecv.
func Sendrecv(ctx context.Context, out, in *Transfer) (Status, error) {
	if err := out.check(ctx); err != nil {
		return Status{}, err
	}
	if in.Err != nil {
		return Status{}, in.Call.Wrap(in.Err)
	}
	_, out.sendCopy = datatype.Overlap(out.View.Bytes, in.View.Bytes)

	w := out.Call.Team.worker
	w.Lock()
	defer w.Unlock()
	send := out.startLocked(0)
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
	if send.undoStart() {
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

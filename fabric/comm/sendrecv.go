package comm

import "context"

// Sendrecv sends and receives at once, so ranks that all call it cannot
// deadlock. The buffers may overlap. The status is the receive's.
//
// If the context ends once the send has been made, the receive stays posted,
// and the error is an [*InFlightError]. Canceling its request withdraws that
// receive, if the send has completed.
func Sendrecv[T any](ctx context.Context, t *Team, send []T, dst, sendTag int, recv []T, src, recvTag int) (Status, error) {
	out, in := transfer{call: call{verbSend, t, dst, sendTag}}, transfer{call: call{verbRecv, t, src, recvTag}}
	describe(&out, send, nil)
	describe(&in, recv, nil)
	return sendrecv(ctx, &out, &in)
}

func sendrecv(ctx context.Context, out, in *transfer) (Status, error) {
	if out.err == nil {
		out.err = usable(ctx)
	}
	if out.err != nil {
		return Status{}, out.wrap(out.err)
	}
	if in.err != nil {
		return Status{}, in.wrap(in.err)
	}
	if _, overlap := offsetIn(out.bytes, in.bytes); overlap {
		out.layout, out.elem = &Layout{runs: []run{{0, 1}}, elements: 1}, len(out.bytes) // a layout is sent from a copy
	}

	d := out.team.job.driver
	d.Lock()
	defer d.Unlock()
	send := out.start(0)
	if send.Err != nil {
		return send.await(ctx)
	}
	recv := in.start(0)
	err := send.wait(ctx)
	if send.finished && send.Err != nil {
		recv.withdraw(ErrCanceled)
	}
	if err == nil {
		err = recv.wait(ctx)
	}
	if err != nil && (!send.finished || !recv.finished) {
		return interruptSendrecv(ctx, send, recv, err)
	}
	status, err := recv.await(ctx)
	if _, sendErr := send.await(ctx); sendErr != nil {
		return status, sendErr
	}
	return status, err
}

// interruptSendrecv withdraws both halves or neither.
func interruptSendrecv(ctx context.Context, send, recv *operation, cause error) (Status, error) {
	t := send.team
	if send.peer == ProcNull {
		send.free()
		return recv.await(ctx)
	}
	if send.takeBack() {
		if recv.peer == ProcNull || recv.withdraw(cause) {
			recv.free()
			send.fail(cause)
			return send.await(ctx)
		}
		t.postSend(send)
	}
	waitingFor := recv.call
	if recv.finished {
		waitingFor = send.call
	}
	parts := []*operation{recv, send}
	whole := t.job.join(parts...) // which sets each to nil as it finishes
	whole.cancel = func() bool {
		if parts[1] != nil || !parts[0].takeBack() {
			return false
		}
		parts[0].free()
		return true
	}
	return Status{}, whole.inFlight(waitingFor.wrap(cause))
}

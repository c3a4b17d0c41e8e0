package core

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/host"
)

// A Transfer is the arguments of any send or receive: the general path.
type Transfer struct {
	Call           Call
	View           datatype.View
	Sync, Buffered bool     // a send's mode
	Claimed        *Message // what a receive is for, if it is not to match
	Err            error    // why its arguments are refused

	sendCopy bool // the buffer may change while it is sent
	lent     bool // its request has a loan: see loan_race.go
}

// plainTransfer returns a transfer that has no options.
func plainTransfer(c Call, buf []byte) Transfer {
	return Transfer{Call: c, View: datatype.View{Bytes: buf}, Err: c.Check()}
}

func runTransfer(ctx context.Context, c Call, buf []byte) (Status, error) {
	x := plainTransfer(c, buf)
	return x.Run(ctx)
}

func startTransfer(c Call, buf []byte) *Request {
	x := plainTransfer(c, buf)
	return x.Start()
}

// check returns why a blocking transfer may not start, or nil.
func (x *Transfer) check(ctx context.Context) error {
	if x.Err == nil {
		x.Err = errs.CheckContext(ctx)
	}
	if x.Err == nil {
		return nil
	}
	return x.Call.Wrap(x.Err)
}

// Run is a blocking send or receive.
func (x *Transfer) Run(ctx context.Context) (Status, error) {
	if err := x.check(ctx); err != nil {
		return Status{}, err
	}
	if x.Claimed != nil {
		ctx = context.Background() // the message has matched, so its receive is not withdrawn
	}
	w := x.Call.Team.worker
	w.Lock()
	x.makeRoomLocked()
	status, err := x.startLocked(0).Result(ctx)
	w.Unlock()
	return status, err
}

// Start is a non-blocking send or receive.
func (x *Transfer) Start() *Request {
	if x.Err != nil {
		return FailedRequest(x.Call.Wrap(x.Err))
	}
	w := x.Call.Team.worker
	w.Lock()
	x.makeRoomLocked()
	x.prepareLoanLocked()
	r := x.requestLocked()
	r.openLoanLocked(x)
	w.Unlock()
	return r
}

// requestLocked has fast paths for the two kinds of transfer that make up a halo exchange, and
// that Isend and Irecv leave to it: those with a layout, and those with ProcNull.
func (x *Transfer) requestLocked() *Request {
	t, w := x.Call.Team, x.Call.Team.worker
	switch {
	case !fastpath.On || t.disturbed || x.Claimed != nil || raceEnabled && x.lent:
	case x.Call.Rank == ProcNull:
		return w.succeededRequest(NullStatus)
	case x.View.Contiguous() || w.views == nil || x.Sync || x.Buffered:
	case x.Call.Verb == VerbSend:
		return t.isendViewLocked(&x.View, x.Call.Rank, x.Call.Tag)
	case w.reserveReceive():
		return t.irecvViewLocked(&x.View, x.Call.Rank, x.Call.Tag)
	}
	return x.startLocked(fabric.More).NewRequest()
}

// startLocked begins a transfer that has passed its checks, and never releases the lock.
// The caller owns the operation, which may have finished.
func (x *Transfer) startLocked(flags fabric.Flags) *Operation {
	t := x.Call.Team
	op := t.worker.NewOperation(x.Call)
	err := t.CheckOpenLocked()
	if err == nil && x.Claimed != nil {
		err = x.Claimed.unclaimLocked()
	}
	if err == nil && x.Call.Verb == VerbSend && x.Call.Rank != ProcNull {
		err = t.CheckAliveLocked(x.Call.Rank)
	}
	switch {
	case err != nil:
		op.Complete(err)
	case x.Call.Rank == ProcNull:
		op.Status, op.finished = NullStatus, true
	case x.Claimed != nil:
		op.ReceiveInto(x.receiveViewLocked())
		op.recvClaimed(x.Claimed.claim, &t.active)
	case x.Call.Verb == VerbRecv:
		op.ReceiveInto(x.receiveViewLocked())
		op.postReceive()
	case x.Buffered:
		op.Status = Status{t.rank, x.Call.Tag, x.View.Size()}
		op.Err, op.finished = x.Call.Wrap(x.sendBufferedLocked()), true
	default:
		if x.sendCopy || !op.lend(&x.View) {
			op.stage(&x.View)
		}
		op.Flags = flags | t.worker.sendFlags
		if x.Sync {
			op.Flags = fabric.Sync | t.worker.sendFlags
		}
		op.postSend()
	}
	return op
}

// postSend gives one of the program's sends to the fabric.
func (op *Operation) postSend() {
	t, size := op.Call.Team, op.BufferSize()
	op.Status = Status{t.rank, op.Call.Tag, size}
	op.Channel = ChannelUser
	t.address(op, op.Call.Rank, op.Call.Tag)
	t.inTransit++
	op.worker.countSend(size)
	op.deferFlush()
	op.Send(&t.active)
}

// postReceive gives one of the program's receives to the fabric.
func (op *Operation) postReceive() {
	t := op.Call.Team
	op.Envelope = t.From(op.Call.Rank, op.Call.Tag, ChannelUser)
	op.Recv(&t.active)
	if !t.disturbed || op.finished {
		return
	}
	if err := t.checkSourceLocked(op.Call.Rank); err != nil {
		op.Withdraw(err)
	}
}

// bufferedCost is what a Buffered send's copy counts against the limit. Even an empty one
// takes memory.
func bufferedCost(size int) int { return max(size, 64) }

func (x *Transfer) fitsBufferLocked() bool {
	t := x.Call.Team
	return bufferedCost(x.View.Size()) <= t.job.Settings().BufferedLimit-t.worker.buffered
}

// makeRoomLocked polls if a Buffered send would not fit, since earlier copies may have been
// received by now. It may release the lock.
func (x *Transfer) makeRoomLocked() {
	if x.Buffered && !x.fitsBufferLocked() {
		x.Call.Team.worker.Poll()
	}
}

// sendBufferedLocked sends a copy, with an operation that nobody waits for.
func (x *Transfer) sendBufferedLocked() error {
	t := x.Call.Team
	w, cost := t.worker, bufferedCost(x.View.Size())
	if !x.fitsBufferLocked() {
		return fmt.Errorf("%w: Buffered sends hold %d bytes, this one needs %d, and WEFT_BUFFERED_LIMIT is %d",
			host.ErrExhausted, w.buffered, cost, t.job.Settings().BufferedLimit)
	}
	w.buffered += cost
	op := w.NewOperation(x.Call)
	op.stage(&x.View)
	op.Then = func(op *Operation) {
		op.worker.buffered -= bufferedCost(len(op.Buf))
		op.Free()
	}
	op.postSend()
	return nil
}

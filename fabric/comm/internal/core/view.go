package core

// Buffers that are not contiguous. A fabric that takes views packs and unpacks them itself, a
// frame at a time. For any other, an operation stages a packed copy of the whole.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// lend has op give the fabric the program's own buffer, and reports false if the fabric
// cannot take it.
func (op *Operation) lend(v *datatype.View) bool {
	switch {
	case v.Contiguous():
		op.Buf = v.Bytes
	case op.worker.views != nil:
		op.keepView(v)
		op.lendsView = true
	default:
		return false
	}
	return true
}

// stage has op send a packed copy of a view.
func (op *Operation) stage(v *datatype.View) {
	op.Staging = bufpool.Get(v.Size())
	op.Buf = op.Staging.Bytes
	v.Pack(op.Buf, 0)
}

// ReceiveInto gives op the buffer that it is to fill.
func (op *Operation) ReceiveInto(v *datatype.View) {
	if !op.lend(v) {
		op.keepView(v)
		op.Staging = bufpool.Get(v.Size())
		op.Buf, op.unpacks = op.Staging.Bytes, true
	}
}

// endStaging follows an operation that has finished, and may have a packed copy.
func (op *Operation) endStaging() {
	if op.unpacks && op.Err == nil {
		op.view.Unpack(op.Buf[:op.Size], 0)
	}
	op.Staging.Free()
}

// SendViewOnChannelLocked is [Team.SendOnChannelLocked] for a view.
func (t *Team) SendViewOnChannelLocked(channel uint8, v *datatype.View, dst, tag int, list *List, then func(*Operation)) {
	w := t.worker
	op := w.NewOperation(Call{})
	if !op.lend(v) {
		op.stage(v)
	}
	op.Channel, op.Then = channel, then
	t.address(op, dst, tag)
	w.countSend(v.Size())
	if w.pacer != nil && w.pacer.pace(op) {
		op.Complete(nil)
		return
	}
	op.Send(list)
}

// keepView copies a view, which may be on its caller's stack, to op.view.
func (op *Operation) keepView(v *datatype.View) {
	if op.view == nil {
		op.view = new(datatype.View)
	}
	*op.view = *v
}

func (op *Operation) dropView() {
	if op.view != nil {
		*op.view, op.lendsView, op.unpacks = datatype.View{}, false, false
	}
}

// BufferSize returns how many bytes op sends, or has room for.
func (op *Operation) BufferSize() int {
	if op.lendsView {
		return op.view.Size()
	}
	return len(op.Buf)
}

// isendViewLocked is the fast path of Isend, on a fabric that takes views.
func (t *Team) isendViewLocked(v *datatype.View, dst, tag int) *Request {
	w, size := t.worker, v.Size()
	op := t.prepareSendLocked(nil, w.DeferFlush())
	w.Counters.Bytes += int64(size)
	op.lend(v)
	t.address(op, dst, tag)
	done := w.views.SendView(&op.Op, op.view)
	if !done || op.Err != nil || !fitsShortOutcome(size) {
		return t.keepSendLocked(dst, done).NewRequest()
	}
	op.dropView()
	return w.succeededRequest(Status{t.rank, tag, size})
}

// irecvViewLocked is the same for Irecv. It needs a receive to have been reserved.
func (t *Team) irecvViewLocked(v *datatype.View, src, tag int) *Request {
	w := t.worker
	op := w.receives.take(t, nil, src, tag)
	op.Peer, op.Tag, op.Context = t.peerOrAny(src), tag, t.context
	op.lend(v)
	op.Done = pooledViewDone
	r := op.NewRequest()
	if w.views.RecvView(&op.Op, op.view) {
		pooledViewDone(&op.Op)
	}
	return r
}

// pooledViewDone is pooledReceiveDone for a receive that may have a view, which the pool
// must not keep.
func pooledViewDone(done *fabric.Op) {
	done.Done = pooledReceiveDone
	if done.Err == nil { // Finish needs the view to word an error, and then drops it
		operationOf(done).dropView()
	}
	pooledReceiveDone(done)
}

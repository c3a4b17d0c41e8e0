package core

// Buffers that are not contiguous. A fabric that takes views packs and unpacks them itself, a
// frame at a time. For any other, an operation stages a packed copy of the whole.

import (
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// sendFrom gives op the buffer that it is to send.
func (op *Operation) sendFrom(v *datatype.View) {
	switch {
	case v.Contiguous():
		op.Buf = v.Bytes
	case op.worker.views != nil:
		op.keepView(v)
		op.lendsView = true
	default:
		op.stage(v)
	}
}

// stage has op send a packed copy of a view.
func (op *Operation) stage(v *datatype.View) {
	op.Staging = bufpool.Get(v.Size())
	op.Buf = op.Staging.Bytes
	v.Pack(op.Buf, 0)
}

// receiveInto gives op the buffer that it is to fill.
func (op *Operation) receiveInto(v *datatype.View) {
	switch {
	case v.Contiguous():
		op.Buf = v.Bytes
	case op.worker.views != nil:
		op.keepView(v)
		op.lendsView = true
	default:
		op.keepView(v)
		op.Staging = bufpool.Get(v.Size())
		op.Buf = op.Staging.Bytes
	}
}

// keepView copies a view, which may be on its caller's stack, to op.view.
func (op *Operation) keepView(v *datatype.View) {
	if op.view == nil {
		op.view = new(datatype.View)
	}
	*op.view = *v
}

// bufferSize returns how many bytes op sends, or has room for.
func (op *Operation) bufferSize() int {
	if op.lendsView {
		return op.view.Size()
	}
	return len(op.Buf)
}

package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Special ranks and tags.
const (
	// AnySource and AnyTag are wildcards for receives and probes.
	AnySource = -1
	AnyTag    = -1

	// ProcNull is a rank that takes no part. A send, receive, probe, post or
	// window access with it completes at once and does nothing. Its Status has
	// Source ProcNull, Tag AnyTag and no Bytes.
	ProcNull = -2

	// MaxTag is the largest tag, on every fabric. The smallest is 0.
	MaxTag = 1<<24 - 1
)

// Send sends buf to rank dst of the team, and returns when buf may be reused.
// At any size that may be only once a receive has matched it, so ranks that all
// send before they receive can deadlock: use [Sendrecv] or [Isend]. If the context
// ends first, either nothing was sent or the error is an [*InFlightError].
func Send[T any](ctx context.Context, t *Team, buf []T, dst, tag int, opts ...Opt) error {
	if fastpath.On && len(opts) == 0 && (datatype.IsNumber[T]() || datatype.Check[T]() == nil) {
		return t.core().Send(ctx, datatype.Bytes(buf), dst, tag)
	}
	_, err := runTransfer(ctx, t.core().Call(core.VerbSend, dst, tag), buf, opts)
	return err
}

// Isend starts a [Send], and never waits.
func Isend[T any](t *Team, buf []T, dst, tag int, opts ...Opt) *Request {
	if fastpath.On && len(opts) == 0 && (datatype.IsNumber[T]() || datatype.Check[T]() == nil) {
		return (*Request)(t.core().Isend(datatype.Bytes(buf), dst, tag))
	}
	return startTransfer(t.core().Call(core.VerbSend, dst, tag), buf, opts)
}

// Sendrecv sends and receives at once, so ranks that all call it cannot
// deadlock. The buffers may overlap. The status is the receive's.
//
// If the context ends once the send has been made, the receive stays posted,
// and the error is an [*InFlightError]. Canceling its request withdraws that
// receive, if the send has completed.
func Sendrecv[T any](ctx context.Context, t *Team, send []T, dst, sendTag int, recv []T, src, recvTag int) (Status, error) {
	if fastpath.On && (datatype.IsNumber[T]() || datatype.Check[T]() == nil) {
		return t.core().Sendrecv(ctx, datatype.Bytes(send), dst, sendTag, datatype.Bytes(recv), src, recvTag)
	}
	out := fillTransfer(new(core.Transfer), t.core().Call(core.VerbSend, dst, sendTag), send, nil)
	in := fillTransfer(new(core.Transfer), t.core().Call(core.VerbRecv, src, recvTag), recv, nil)
	return core.Sendrecv(ctx, out, in)
}

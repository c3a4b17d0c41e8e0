package comm

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// Recv receives into buf the first message from rank src of the team with this
// tag. Either may be a wildcard. The message may be shorter than buf, and [Count]
// gives its length. A longer one is consumed, gives [ErrTruncated], and leaves
// the contents of buf unspecified.
func Recv[T any](ctx context.Context, t *Team, buf []T, src, tag int, opts ...Opt) (Status, error) {
	if fastpath.On && len(opts) == 0 && (datatype.IsNumber[T]() || datatype.Check[T]() == nil) {
		return t.core().Recv(ctx, datatype.Bytes(buf), src, tag)
	}
	return runTransfer(ctx, t.core().Call(core.VerbRecv, src, tag), buf, opts)
}

// Irecv starts a [Recv].
func Irecv[T any](t *Team, buf []T, src, tag int, opts ...Opt) *Request {
	if fastpath.On && len(opts) == 0 && (datatype.IsNumber[T]() || datatype.Check[T]() == nil) {
		return (*Request)(t.core().Irecv(datatype.Bytes(buf), src, tag))
	}
	return startTransfer(t.core().Call(core.VerbRecv, src, tag), buf, opts)
}

// RecvNew is like [Recv], but allocates a slice of the message's length. A
// message that is no whole number of elements is consumed, and gives [ErrType].
// So is one that this rank has no room for, which gives [ErrExhausted].
func RecvNew[T any](ctx context.Context, t *Team, src, tag int) ([]T, Status, error) {
	p := core.Probe{Call: t.core().Call(core.VerbRecv, src, tag), Claim: true}
	if err := datatype.Check[T](); err != nil {
		return nil, Status{}, p.Call.Wrap(err)
	}
	if err := p.Wait(ctx); err != nil {
		return nil, Status{}, err
	}
	buf, err := allocateMessage[T](p.Status)
	if err != nil {
		return nil, p.Status, cmp.Or(p.Message.Discard(), p.Message.Call().Wrap(err))
	}
	status, err := Mrecv(context.Background(), (*Message)(p.Message), buf) // it is claimed, so ctx no longer counts
	if err != nil {
		return nil, status, err
	}
	return buf, status, nil
}

// allocateMessage returns a buffer of a message's size.
func allocateMessage[T any](s Status) ([]T, error) {
	if err := datatype.CheckStated(s.Source, s.Bytes, 1); err != nil {
		return nil, err
	}
	count := Count[T](s)
	if count < 0 {
		return nil, fmt.Errorf("%w: %d bytes are no whole number of %v, which has %d", ErrType, s.Bytes, reflect.TypeFor[T](), datatype.Size[T]())
	}
	return datatype.Allocate[T](count)
}

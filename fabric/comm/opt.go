package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// An Opt modifies a send or a receive. It is a [Mode] or a [*Layout], and a
// call takes at most one of each.
type Opt interface {
	isOpt()
}

// A Mode says when a send completes. Without one, a send completes when its
// buffer may be reused, which at any size may be only once it has matched.
type Mode uint8

const (
	// Sync completes once a receive has matched the message.
	Sync Mode = iota + 1

	// Buffered completes at once, on a copy. A rank holds up to
	// WEFT_BUFFERED_LIMIT bytes of such copies, 128 MiB by default, and past
	// that the send gives [ErrExhausted].
	Buffered

	// Ready says that the receive is already posted. It acts as a standard
	// send.
	Ready
)

func (Mode) isOpt()    {}
func (*Layout) isOpt() {}

// String returns the mode's name.
func (m Mode) String() string {
	if m > Ready {
		return fmt.Sprintf("Mode(%d)", uint8(m))
	}
	return [...]string{"standard", "Sync", "Buffered", "Ready"}[m]
}

// runTransfer is a blocking send or receive of any kind.
func runTransfer[T any](ctx context.Context, c core.Call, buf []T, opts []Opt) (Status, error) {
	return fillTransfer(new(core.Transfer), c, buf, opts).Run(ctx)
}

// startTransfer is a non-blocking send or receive of any kind.
func startTransfer[T any](c core.Call, buf []T, opts []Opt) *Request {
	return (*Request)(fillTransfer(new(core.Transfer), c, buf, opts).Start())
}

// fillTransfer checks a call's arguments and puts them in a blank transfer, which it returns.
// The caller makes that, so that it stays on the stack and is not copied.
func fillTransfer[T any](x *core.Transfer, c core.Call, buf []T, opts []Opt) *core.Transfer {
	x.Call = c
	if !datatype.IsNumber[T]() {
		x.Err = datatype.Check[T]()
	}
	if x.Err != nil {
		return x
	}
	x.View.Bytes = datatype.Bytes(buf)
	if len(opts) > 0 {
		x.Err = applyOpts(x, opts, len(buf), datatype.Size[T]())
	}
	if x.Err == nil {
		x.Err = c.Check()
	}
	return x
}

func applyOpts(x *core.Transfer, opts []Opt, count, elemSize int) error {
	var mode Mode
	var layout *Layout
	receiving := x.Call.Verb == core.VerbRecv
	for _, opt := range opts {
		switch opt := opt.(type) {
		case Mode:
			switch {
			case opt > Ready:
				return errs.Invalidf("there is no %v", opt)
			case opt != 0 && receiving:
				return errs.Invalidf("%v is a mode for sends", opt)
			case mode != 0 && mode != opt:
				return errs.Invalidf("both %v and %v are given", mode, opt)
			}
			mode = opt
		case *Layout:
			if opt == nil {
				return errs.Invalidf("a layout is nil")
			}
			if layout != nil {
				return errs.Invalidf("two layouts are given")
			}
			layout = opt
		default:
			return errs.Invalidf("an Opt is nil")
		}
	}
	x.Sync, x.Buffered = mode == Sync, mode == Buffered
	if layout == nil {
		return nil
	}
	return x.View.Select((*datatype.Layout)(layout), count, elemSize, receiving)
}

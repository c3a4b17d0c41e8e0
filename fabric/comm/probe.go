package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// Probe waits for a message that a [Recv] with these arguments would match, and
// describes it without receiving it. Where several goroutines receive on one
// team, use [Mprobe].
func Probe(ctx context.Context, t *Team, src, tag int) (Status, error) {
	p := core.Probe{Call: t.core().Call(core.VerbProbe, src, tag)}
	err := p.Wait(ctx)
	return p.Status, err
}

// Iprobe is like [Probe], but makes progress and reports whether there is such a
// message now.
func Iprobe(t *Team, src, tag int) (Status, bool, error) {
	p := core.Probe{Call: t.core().Call(core.VerbProbe, src, tag)}
	err := p.Poll()
	return p.Status, p.Found, err
}

// Mprobe is like [Probe], but claims the message, so that only [Mrecv] or
// [Imrecv] can receive it. It copies nothing.
func Mprobe(ctx context.Context, t *Team, src, tag int) (*Message, error) {
	p := core.Probe{Call: t.core().Call(core.VerbProbe, src, tag), Claim: true}
	err := p.Wait(ctx)
	return (*Message)(p.Message), err
}

// Improbe is like [Mprobe], but makes progress and returns nil if there is no
// such message now.
func Improbe(t *Team, src, tag int) (*Message, error) {
	p := core.Probe{Call: t.core().Call(core.VerbProbe, src, tag), Claim: true}
	err := p.Poll()
	return (*Message)(p.Message), err
}

// A Message has been claimed by [Mprobe] or [Improbe]. It is to be received or
// discarded once; a second attempt gives [ErrInvalid].
type Message core.Message

func (m *Message) core() *core.Message { return (*core.Message)(m) }

// Status describes the message.
func (m *Message) Status() Status { return m.core().Status() }

// Mrecv receives a claimed message into buf. If the context has already ended
// or an argument is bad, the message stays claimed.
func Mrecv[T any](ctx context.Context, m *Message, buf []T, opts ...Opt) (Status, error) {
	return claimedTransfer(new(core.Transfer), m, buf, opts).Run(ctx)
}

// Imrecv starts an [Mrecv].
func Imrecv[T any](m *Message, buf []T, opts ...Opt) *Request {
	return (*Request)(claimedTransfer(new(core.Transfer), m, buf, opts).Start())
}

// claimedTransfer is fillTransfer for the receive of a claimed message.
func claimedTransfer[T any](x *core.Transfer, m *Message, buf []T, opts []Opt) *core.Transfer {
	x.Claimed, x.Err = m.core(), m.core().Check()
	if x.Err != nil {
		return x
	}
	return fillTransfer(x, m.core().Call(), buf, opts)
}

// Discard drops the message, without waiting. Its sender succeeds.
func (m *Message) Discard() error { return m.core().Discard() }

package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
)

// Probe waits for a message that a [Recv] with these arguments would match, and
// describes it without receiving it. Where several goroutines receive on one
// team, use [Mprobe].
func Probe(ctx context.Context, t *Team, src, tag int) (Status, error) {
	p := prober{call: call{verbProbe, t, src, tag}}
	p.wait(ctx)
	return p.status, p.wrap(p.err)
}

// Iprobe is like [Probe], but makes progress and reports whether there is such a
// message now.
func Iprobe(t *Team, src, tag int) (Status, bool, error) {
	p := prober{call: call{verbProbe, t, src, tag}}
	p.poll()
	return p.status, p.found, p.wrap(p.err)
}

// Mprobe is like [Probe], but claims the message, so that only [Mrecv] or
// [Imrecv] can receive it. It copies nothing.
func Mprobe(ctx context.Context, t *Team, src, tag int) (*Message, error) {
	p := prober{call: call{verbProbe, t, src, tag}, claim: true}
	p.wait(ctx)
	return p.message, p.wrap(p.err)
}

// Improbe is like [Mprobe], but makes progress and returns nil if there is no
// such message now.
func Improbe(t *Team, src, tag int) (*Message, error) {
	p := prober{call: call{verbProbe, t, src, tag}, claim: true}
	p.poll()
	return p.message, p.wrap(p.err)
}

// A prober is one probe: its arguments, then its results.
type prober struct {
	call
	claim bool

	found   bool
	status  Status
	message *Message
	err     error
}

func (p *prober) wait(ctx context.Context) {
	if p.err = p.checkEnvelope(); p.err == nil {
		p.err = usable(ctx)
	}
	if p.err != nil {
		return
	}
	j := p.team.job
	j.driver.Lock()
	defer j.driver.Unlock()
	if err := j.wait(ctx, &j.driver.Activity, p.look, p.awaited); err != nil {
		p.err = err
	}
}

func (p *prober) poll() {
	if p.err = p.checkEnvelope(); p.err != nil {
		return
	}
	d := p.team.job.driver
	d.Lock()
	defer d.Unlock()
	d.Poll()
	p.look()
}

// look reports whether the probe has its answer.
func (p *prober) look() bool {
	if p.found || p.err != nil {
		return true
	}
	t, j := p.team, p.team.job
	if p.err = t.closed(); p.err != nil {
		return true
	}
	var m fabric.Message
	switch {
	case p.peer == ProcNull:
		p.found = true
	case p.claim:
		m, p.found = j.fabric.Claim(t.from(p.peer, p.tag, channelUser))
	default:
		m, p.found = j.fabric.Probe(t.from(p.peer, p.tag, channelUser))
	}
	if !p.found {
		p.err = t.deathOf(p.peer)
		return p.err != nil
	}
	if p.status = nullStatus; p.peer != ProcNull {
		p.status = t.statusOf(m.Envelope, m.Size)
	}
	if p.claim {
		p.message = &Message{team: t, status: p.status, claim: m}
		if t.claimed == nil {
			t.claimed = make(map[*Message]struct{})
		}
		t.claimed[p.message] = struct{}{}
	}
	return true
}

// A Message has been claimed by [Mprobe] or [Improbe]. It is to be received or
// discarded once; a second attempt gives [ErrInvalid].
type Message struct {
	_       noCopy
	team    *Team
	status  Status
	claim   fabric.Message
	dropped bool // by a Destroy, which may since have failed
}

// Status describes the message.
func (m *Message) Status() Status {
	if m == nil {
		return Status{}
	}
	return m.status
}

// Mrecv receives a claimed message into buf. If the context has already ended
// or an argument is bad, the message stays claimed.
func Mrecv[T any](ctx context.Context, m *Message, buf []T, opts ...Opt) (Status, error) {
	x := m.transfer()
	describe(&x, buf, opts)
	if x.err == nil {
		x.err = usable(ctx)
	}
	return m.receive(&x)
}

// Imrecv starts an [Mrecv].
func Imrecv[T any](m *Message, buf []T, opts ...Opt) *Request {
	x := m.transfer()
	if describe(&x, buf, opts); x.err != nil {
		return failedRequest(m.refusal(&x))
	}
	d := m.team.job.driver
	d.Lock()
	defer d.Unlock()
	return m.start(&x).newRequest()
}

// Discard drops the message, without waiting. Its sender succeeds.
func (m *Message) Discard() error {
	x := m.transfer()
	if x.team == nil {
		return m.refusal(&x)
	}
	d := m.team.job.driver
	d.Lock()
	defer d.Unlock()
	if err := m.take(); err != nil {
		return x.wrap(err)
	}
	m.discard()
	return nil
}

func (m *Message) transfer() transfer {
	if m == nil {
		return transfer{call: call{verb: verbRecv}}
	}
	return transfer{call: call{verbRecv, m.team, m.status.Source, max(m.status.Tag, 0)}}
}

func (m *Message) refusal(x *transfer) error {
	if x.team == nil {
		return fmt.Errorf("recv of a claimed message: %w", invalidf("the message is nil"))
	}
	return x.wrap(x.err)
}

// receive waits whatever the context does, since the message has matched.
func (m *Message) receive(x *transfer) (Status, error) {
	if x.err != nil {
		return Status{}, m.refusal(x)
	}
	d := m.team.job.driver
	d.Lock()
	defer d.Unlock()
	return m.start(x).await(context.Background())
}

// take uses up the claim.
func (m *Message) take() error {
	t := m.team
	if err := t.closed(); err != nil {
		return err
	}
	if m.dropped {
		return errTeamClosed
	}
	if _, ok := t.claimed[m]; !ok {
		return invalidf("the message has already been received or discarded")
	}
	delete(t.claimed, m)
	return nil
}

func (m *Message) start(x *transfer) *operation {
	t := m.team
	op := t.job.newOperation(x.call)
	if err := m.take(); err != nil {
		op.fail(err)
	} else if x.peer == ProcNull {
		op.status, op.finished = nullStatus, true
	} else {
		op.receiveInto(&x.view)
		op.started(t.job.fabric.RecvClaimed(m.claim, &op.Op), &t.active)
	}
	return op
}

// discard drops a message whose claim has been used up.
func (m *Message) discard() {
	if t := m.team; m.status.Source != ProcNull {
		t.inTransit--
		op := t.job.newOperation(call{})
		op.then = (*operation).free
		op.started(t.job.fabric.RecvClaimed(m.claim, &op.Op), &t.active)
	}
}

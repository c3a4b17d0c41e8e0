package core

import (
	"cmp"
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Probe is the arguments of a probe, and then its results.
type Probe struct {
	Call  Call
	Claim bool // the message is taken out of matching, as by MPI_Mprobe

	Found   bool
	Status  Status
	Message *Message // if it was claimed
	err     error
}

// Wait waits for a message.
func (p *Probe) Wait(ctx context.Context) error {
	if err := cmp.Or(p.Call.Check(), errs.CheckContext(ctx)); err != nil {
		return p.Call.Wrap(err)
	}
	w := p.Call.Team.worker
	w.Lock()
	defer w.Unlock()
	if p.lookLocked() {
		w.FlushDeferred()
	} else {
		w.probes.wait(ctx, p)
	}
	return p.Call.Wrap(p.err)
}

// Poll makes progress, and looks for a message once.
func (p *Probe) Poll() error {
	if err := p.Call.Check(); err != nil {
		return p.Call.Wrap(err)
	}
	w := p.Call.Team.worker
	w.Lock()
	defer w.Unlock()
	w.Poll()
	p.lookLocked()
	return p.Call.Wrap(p.err)
}

// answered reports whether the probe has a message, or an error.
func (p *Probe) answered() bool { return p.Found || p.err != nil }

// lookLocked looks for the probe's answer, and reports whether there is one.
func (p *Probe) lookLocked() bool {
	t, src := p.Call.Team, p.Call.Rank
	p.err = t.CheckOpenLocked()
	if p.err != nil {
		return true
	}
	var m fabric.Message
	switch {
	case src == ProcNull:
		p.Found = true
	case p.Claim:
		m, p.Found = t.worker.fabric.Claim(t.From(src, p.Call.Tag, ChannelUser))
	default:
		m, p.Found = t.worker.Probe(t.From(src, p.Call.Tag, ChannelUser))
	}
	if !p.Found {
		p.err = t.checkSourceLocked(src)
		return p.err != nil
	}
	p.Status = NullStatus
	if src != ProcNull {
		p.Status = t.statusOf(m.Envelope, m.Size)
	}
	if p.Claim {
		p.Message = &Message{team: t, status: p.Status, claim: m}
		if t.claimed == nil {
			t.claimed = make(map[*Message]struct{})
		}
		t.claimed[p.Message] = struct{}{}
	}
	return true
}

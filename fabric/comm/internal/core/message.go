package core

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Message has been claimed by a [Probe], and is to be received or discarded once.
type Message struct {
	_       noCopy
	team    *Team
	status  Status
	claim   fabric.Message
	dropped bool // by a Destroy, which may since have failed and reopened the team
}

var errNilMessage = fmt.Errorf("recv of a claimed message: %w", errs.Invalidf("the message is nil"))

// Status describes the message, which may be nil.
func (m *Message) Status() Status {
	if m == nil {
		return Status{}
	}
	return m.status
}

// Call returns the Call of the message's receive. It has no Team if the message is nil or
// a zero value.
func (m *Message) Call() Call {
	if m == nil {
		return Call{Verb: VerbRecv}
	}
	return m.team.Call(VerbRecv, m.status.Source, max(m.status.Tag, 0)) // ProcNull's has AnyTag
}

// Recv receives the message, given a transfer with its Call. The message has matched, so
// once the receive has started, the context does not end the wait.
func (m *Message) Recv(ctx context.Context, x *Transfer) (Status, error) {
	if x.Call.Team == nil {
		return Status{}, errNilMessage
	}
	if err := x.check(ctx); err != nil {
		return Status{}, err
	}
	w := m.team.worker
	w.Lock()
	defer w.Unlock()
	return m.startLocked(x).Result(context.Background())
}

// Irecv starts a Recv.
func (m *Message) Irecv(x *Transfer) *Request {
	switch {
	case x.Call.Team == nil:
		return FailedRequest(errNilMessage)
	case x.Err != nil:
		return FailedRequest(x.Call.Wrap(x.Err))
	}
	w := m.team.worker
	w.Lock()
	defer w.Unlock()
	return m.startLocked(x).NewRequest()
}

// Discard implements comm.Message.Discard.
func (m *Message) Discard() error {
	if m == nil || m.team == nil {
		return errNilMessage
	}
	w := m.team.worker
	w.Lock()
	defer w.Unlock()
	if err := m.unclaimLocked(); err != nil {
		return m.Call().Wrap(err)
	}
	m.discardLocked()
	return nil
}

// unclaimLocked uses up the claim, or returns why it cannot be used.
func (m *Message) unclaimLocked() error {
	t := m.team
	if err := t.CheckOpenLocked(); err != nil {
		return err
	}
	if m.dropped {
		return errs.ErrTeamClosed
	}
	if _, ok := t.claimed[m]; !ok {
		return errs.Invalidf("the message has already been received or discarded")
	}
	delete(t.claimed, m)
	return nil
}

func (m *Message) startLocked(x *Transfer) *Operation {
	op := m.team.worker.NewOperation(x.Call)
	err := m.unclaimLocked()
	switch {
	case err != nil:
		op.Complete(err)
	case m.status.Source == ProcNull:
		op.Status, op.finished = NullStatus, true
	default:
		op.receiveInto(&x.View)
		op.recvClaimed(m.claim, &m.team.active)
	}
	return op
}

// discardLocked drops a message whose claim has been used up.
func (m *Message) discardLocked() {
	if m.status.Source != ProcNull {
		m.team.inTransit--
		m.team.worker.discardClaimed(m.claim, &m.team.active)
	}
}

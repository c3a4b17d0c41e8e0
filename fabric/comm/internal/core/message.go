package core

import (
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

// Status describes the message, which may be nil.
func (m *Message) Status() Status {
	if m == nil {
		return Status{}
	}
	return m.status
}

// Call returns the Call of the message's receive.
func (m *Message) Call() Call {
	return m.team.Call(VerbRecv, m.status.Source, max(m.status.Tag, 0)) // ProcNull's has AnyTag
}

// Check returns an error if the message is nil or a zero value.
func (m *Message) Check() error {
	if m == nil || m.team == nil {
		return fmt.Errorf("recv of a claimed message: %w", errs.Invalidf("the message is nil"))
	}
	return nil
}

// Discard implements comm.Message.Discard.
func (m *Message) Discard() error {
	if err := m.Check(); err != nil {
		return err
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

// discardLocked drops a message whose claim has been used up.
func (m *Message) discardLocked() {
	if m.status.Source == ProcNull {
		return
	}
	t := m.team
	list := &t.active
	if t.RemovedLocked() { // Close no longer looks at its list
		list = &t.worker.Background
	}
	t.inTransit--
	t.worker.discardClaimed(m.claim, list)
}

package core

// Context ids. Each member picks its own free id for a new team, and senders
// use the receiver's. So ids need no agreement, and teams that are made at the
// same time cannot collide.

import (
	"iter"

	"github.com/weft-hpc/weft/internal/fifo"
)

// ControlContext carries the job's own messages. Teams have the other contexts.
const ControlContext = 0

type contextTable struct {
	limit    int
	teams    []*Team            // by id, for every id that has been used; nil if not in use
	clean    []uint16           // freed by Destroy: no message for them exists
	released fifo.Queue[uint16] // freed by Release: the program says that none exists
	serial   uint64             // teams that this rank has tried to make
}

func newContextTable(limit int) contextTable {
	return contextTable{limit: limit, teams: make([]*Team, ControlContext+1)}
}

// ContextLimit returns the number of context ids that the fabric has.
func (j *Job) ContextLimit() int { return j.contexts.limit }

// TeamsLocked yields the teams that have formed and have not been removed.
func (j *Job) TeamsLocked() iter.Seq[*Team] {
	return func(yield func(*Team) bool) {
		for t := range j.contexts.formed {
			if !t.RemovedLocked() && !yield(t) {
				return
			}
		}
	}
}

// formed yields the teams that have formed, even those that are retiring.
func (c *contextTable) formed(yield func(*Team) bool) {
	for _, t := range c.teams {
		if t != nil && t.state != teamForming && !yield(t) {
			return
		}
	}
}

// TeamAtLocked returns the formed team that receives in a context, or nil.
func (j *Job) TeamAtLocked(context uint16) *Team {
	if t := j.contexts.at(uint64(context)); t != nil && t.state != teamForming && !t.RemovedLocked() {
		return t
	}
	return nil
}

// at returns the team with this context, or nil. The number may be a peer's, and out of range.
func (c *contextTable) at(context uint64) *Team {
	if context >= uint64(len(c.teams)) {
		return nil
	}
	return c.teams[context]
}

// ReserveTeamLocked returns a team that has only a context, or nil if none is free.
// Released ids come last and oldest first, which gives any message that the
// program overlooked the longest time to arrive and be discarded.
func (j *Job) ReserveTeamLocked() *Team {
	c := &j.contexts
	t := &Team{job: j, worker: j.worker, attributes: make([]any, keyCount)}
	switch {
	case len(c.clean) > 0:
		last := len(c.clean) - 1
		t.context = c.clean[last]
		c.clean = c.clean[:last]
	case len(c.teams) < c.limit:
		t.context = uint16(len(c.teams))
		c.teams = append(c.teams, nil)
	case c.released.Len() > 0:
		t.context = c.released.Pop()
		j.worker.discardArrived(AnySource, t.context, teamChannels)
	default:
		return nil
	}
	c.teams[t.context] = t
	return t
}

// A Reuse says when a context that is freed may serve another team.
type Reuse uint8

// The choices follow from what may still arrive in the context.
const (
	ReuseNow  Reuse = iota // nothing, as the members have made sure
	ReuseLast              // nothing, if the program is right
)

// FreeContextLocked frees that of a team which is retiring, or which never formed.
func (t *Team) FreeContextLocked(reuse Reuse) {
	j, c := t.job, &t.job.contexts
	if t.state == teamForming {
		t.forgetLocked()
	}
	t.state = teamRemoved
	c.teams[t.context] = nil
	for channel := range t.discarders {
		t.stopDiscardingLocked(channel)
	}
	if t.drain.started {
		t.dropClaimedLocked(AnySource)
		j.worker.discardArrived(AnySource, t.context, teamChannels)
	}
	if reuse == ReuseNow {
		c.clean = append(c.clean, t.context)
	} else {
		c.released.Push(t.context)
	}
	for _, context := range t.unformed {
		c.released.Push(context)
	}
	for _, feature := range j.features {
		feature.Retired(t)
	}
	t.handleEarlyLocked()
}

// GiveUpLocked drops a team whose making has failed here. Other members may have made it and may
// send to it, so its context is freed only with its parent's.
func (t *Team) GiveUpLocked(parent *Team) {
	t.state = teamRemoved
	t.job.contexts.teams[t.context] = nil
	parent.unformed = append(parent.unformed, t.context)
	t.forgetLocked()
	t.handleEarlyLocked()
}

func (t *Team) forgetLocked() {
	for _, feature := range t.job.features {
		feature.Forget(t)
	}
}

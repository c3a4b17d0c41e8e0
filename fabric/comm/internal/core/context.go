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
		for _, t := range j.contexts.teams {
			if t != nil && t.state != teamForming && !yield(t) {
				return
			}
		}
	}
}

// TeamAtLocked returns the formed team that receives in a context, or nil.
func (j *Job) TeamAtLocked(context uint16) *Team {
	if t := j.contexts.at(uint64(context)); t != nil && t.state != teamForming {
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
		j.worker.discardArrived(t.context)
	default:
		return nil
	}
	c.teams[t.context] = t
	return t
}

// A Reuse says when a removed team's context may serve another team.
type Reuse uint8

// The choices follow from what may still arrive in the context.
const (
	ReuseNow   Reuse = iota // nothing, as the members have counted
	ReuseLast               // nothing, if the program is right
	ReuseNever              // messages, at any time
)

// RemoveLocked takes a team out of the job. It may be one that never formed.
func (t *Team) RemoveLocked(reuse Reuse) {
	c := &t.job.contexts
	t.state = teamRemoved
	c.teams[t.context] = nil
	for _, feature := range t.job.features {
		feature.Forget(t)
	}
	switch reuse {
	case ReuseNow:
		c.clean = append(c.clean, t.context)
	case ReuseLast:
		c.released.Push(t.context)
	}
}

package comm

// Context ids. Each member picks its own free id for a new team, and senders
// use the receiver's. So ids need no agreement, and teams that are made at the
// same time cannot collide.

import (
	"iter"

	"github.com/weft-hpc/weft/internal/fifo"
)

// serviceContext carries the job's own messages. Teams have the others.
const serviceContext = 0

type contextTable struct {
	limit    int
	teams    []*Team            // by id, for every id that has been used; nil if not in use
	clean    []uint16           // freed by Destroy: no message for them exists
	released fifo.Queue[uint16] // freed by Release, on the program's word
	serial   uint64             // teams that this rank has tried to make
}

func newContextTable(limit int) contextTable {
	return contextTable{limit: limit, teams: make([]*Team, serviceContext+1)}
}

// live yields the teams that have formed and not gone.
func (c *contextTable) live() iter.Seq[*Team] {
	return func(yield func(*Team) bool) {
		for _, t := range c.teams {
			if t != nil && t.state != teamForming && !yield(t) {
				return
			}
		}
	}
}

// reserveTeam returns a team that has only a context, or nil if none is free.
// Released ids come last and oldest first, which gives any message that the
// program overlooked the longest time to arrive and be discarded.
func (j *Job) reserveTeam() *Team {
	c := &j.contexts
	t := &Team{job: j}
	switch {
	case len(c.clean) > 0:
		t.context, c.clean = c.clean[len(c.clean)-1], c.clean[:len(c.clean)-1]
	case len(c.teams) < c.limit:
		t.context, c.teams = uint16(len(c.teams)), append(c.teams, nil)
	case c.released.Len() > 0:
		t.context = c.released.Pop()
		j.sweep(t.context)
	default:
		return nil
	}
	c.teams[t.context] = t
	return t
}

// What becomes of a team's id.
type fate uint8

const (
	fateClean fate = iota
	fateReleased
	fateRetired // messages for it may come at any time, so it is never used again
)

// remove takes a team out of the job.
func (t *Team) remove(f fate) {
	c := &t.job.contexts
	t.state, c.teams[t.context] = teamGone, nil
	t.dropPosts()
	t.dropBoard()
	t.collectives.scratch = nil
	switch f {
	case fateClean:
		c.clean = append(c.clean, t.context)
	case fateReleased:
		c.released.Push(t.context)
	}
}

package comm

// A team breaks from a sequence number on, so a member that is still finishing
// an earlier collective is not disturbed. The news spreads between neighbours,
// each passing on whatever is earlier than it knew.

import (
	"errors"
	"fmt"
	"strings"
)

// breakBy breaks the team because a collective has failed here.
func (t *Team) breakBy(seq uint64, k kind, cause error) {
	// Every member finds a checked mismatch for itself, and news would only
	// get there first.
	var checked checkedMismatch
	t.breakFrom(seq, fmt.Sprintf("%v failed on rank %d: %v", k, t.rank, cause), !errors.As(cause, &checked))
}

// breakFrom fails every collective from seq on, and may tell the others.
func (t *Team) breakFrom(seq uint64, reason string, spread bool) {
	c, j := &t.collectives, t.job
	if seq >= c.brokenFrom {
		return
	}
	c.brokenFrom, c.whyBroken = seq, fmt.Errorf("%w: %s", ErrTeamBroken, reason)
	j.logger.Debug("team broken", "team", t, "reason", reason)
	j.note("team broken", t)
	if spread {
		t.spreadBreak(reason)
	}
	t.stopCollectives()
	j.disown(origin{t.id, seq}, reason)
}

// An origin is the collective that made a team.
type origin struct {
	parent teamID
	seq    uint64
}

// disown breaks the teams that a parent made from some collective on. That has
// failed on a member, who therefore lacks the team and would be waited for.
func (j *Job) disown(from origin, reason string) {
	for t := range j.contexts.live() {
		if t != j.world && t.origin.parent == from.parent && t.origin.seq >= from.seq {
			t.lackMember("not every member has it: " + reason)
		}
	}
}

// hasAudience reports whether any rank could still be waiting for news.
func (j *Job) hasAudience() bool {
	return j.state < jobLeaving && (j.local == nil || !j.local.over.Load())
}

func (t *Team) spreadBreak(reason string) {
	j := t.job
	if !j.hasAudience() {
		return
	}
	payload := []byte(strings.ToValidUTF8(reason[:min(len(reason), maxInline)], ""))
	t.neighbours(func(rank int) {
		j.notify(t.members.JobRank(rank), noticeBroken, t.about(rank, t.collectives.brokenFrom, 0), payload, 0)
	})
}

// stopCollectives fails those that are past the break.
func (t *Team) stopCollectives() {
	c := &t.collectives
	t.job.driver.Broadcast(&c.turned)
	for _, q := range c.queued {
		t.job.driver.Broadcast(q)
	}
	if c.turn < c.brokenFrom {
		return
	}
	if c.exchange != nil {
		c.exchange.abort(c.whyBroken)
	}
	t.discardCollectives()
}

// discardCollectives frees the members who are sending to a collective that
// this rank will never run. It lasts as long as the job, as does the context.
func (t *Team) discardCollectives() {
	if c := &t.collectives; c.sink == nil {
		c.sink = t.job.discardAll(t.context, channelCollective, func(*operation) {})
	}
}

// endCollectives fails this rank's collectives because the team is shut. The
// others are told if it had any under way.
func (t *Team) endCollectives() {
	c := &t.collectives
	if c.turn < c.brokenFrom {
		c.brokenFrom, c.whyBroken = c.turn, t.closed()
		if c.next > c.turn {
			t.spreadBreak(fmt.Sprintf("rank %d has closed the job or the team", t.rank))
		}
		t.stopCollectives()
	}
}

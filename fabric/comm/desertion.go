package comm

// A member that calls Close has deserted any collective that it has not called.
// In a correct program there is none, so the news must be cheap: it tells only
// the next member, who keeps quiet unless it does call such a collective, and
// then tells all. If that member closes too, it tells the next in its turn.

import "fmt"

// A desertion is the earliest that a rank knows of on a team.
type desertion struct {
	rank   int
	from   uint64 // the first collective that it has not called
	why    string // if it is not that the rank has called Close
	heeded bool   // the team is broken, and the neighbours know
}

func (d *desertion) String() string {
	if d.why != "" {
		return d.why
	}
	return fmt.Sprintf("rank %d has called Close instead of this collective", d.rank)
}

// desert is a team's part in the start of Close.
func (t *Team) desert() {
	if !t.destroying && t.Size() > 1 {
		t.tellOfDesertion((t.rank+1)%t.Size(), noticeClosing, t.rank, t.collectives.next)
	}
}

func (t *Team) tellOfDesertion(to int, kind noticeKind, rank int, from uint64) {
	t.job.notify(t.members.JobRank(to), kind, t.about(to, from, uint64(rank)), nil, 0)
}

// hearOfDesertion takes the news, which matters if some member is waiting.
func (t *Team) hearOfDesertion(rank int, from uint64, matters bool) {
	c := &t.collectives
	if c.desertion == nil || from < c.desertion.from {
		matters = matters || c.desertion != nil && c.desertion.heeded
		c.desertion = &desertion{rank: rank, from: from}
	}
	if matters || c.next > c.desertion.from || t.destroying {
		t.heedDesertion()
	}
}

// heedDesertion fails what waits for the member that has left, here and on the
// others. That includes Destroy, which outlasts any other break.
func (t *Team) heedDesertion() {
	c := &t.collectives
	d := c.desertion
	if d == nil || d.heeded {
		return
	}
	d.heeded = true
	if t.job.hasAudience() {
		t.neighbours(func(to int) { t.tellOfDesertion(to, noticeDeserted, d.rank, d.from) })
	}
	t.breakFrom(d.from, d.String(), false)
	if c.teardown != nil {
		t.failIfDeserted(c.teardown)
	}
}

// lackMember is for a team that some member never had.
func (t *Team) lackMember(why string) {
	c := &t.collectives
	if c.desertion != nil && c.desertion.why != "" {
		return
	}
	c.desertion = &desertion{why: why, heeded: true}
	t.breakFrom(0, why, true)
	if c.teardown != nil {
		t.failIfDeserted(c.teardown)
	}
}

// failIfDeserted ends the waves of a Destroy. The world's are those of Close.
func (t *Team) failIfDeserted(x *exchange) {
	if d := t.collectives.desertion; d != nil && t != t.job.world {
		x.abort(fmt.Errorf("%w: %v", ErrTeamBroken, d))
	}
}

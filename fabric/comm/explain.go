package comm

// What a wait says of itself: in the error of one that its context ends, and in
// reports. None of it costs anything before it is asked for.

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// maxExamined bounds the messages and teams that an explanation looks at.
const maxExamined = 1024

// wait is [progress.Driver.Wait], with an error that explains itself.
func (j *Job) wait(ctx context.Context, q *progress.Queue, done func() bool, about func() waits.Wait) error {
	if err := j.driver.Wait(ctx, q, done, about); err != nil {
		return j.explain(err, about())
	}
	return nil
}

// explain adds what the caller cannot know to the error of an interrupted wait.
func (j *Job) explain(err error, w waits.Wait) error {
	if w.Collective.N > 0 && len(w.Peers) > 0 {
		err = fmt.Errorf("%w while waiting for %s", err, waits.Ranks(w.Peers))
		if name := w.Collective.Team; name != closeName && name != j.world.String() {
			err = fmt.Errorf("%w of the job", err)
		}
	}
	if list := j.unmatched(w.Peers); len(list.Items) > 0 {
		err = fmt.Errorf("%w; unmatched here: %v", err, list)
	}
	return err
}

// awaited describes a wait for the call.
func (c call) awaited() waits.Wait {
	w := waits.Wait{What: c.String()}
	if peer, ok := c.team.JobRank(c.peer); ok {
		if w.Peers = []int{peer}; peer != c.peer {
			w.What += fmt.Sprintf(" (job rank %d)", peer)
		}
	}
	return w
}

// awaited describes a wait for the operation.
func (op *operation) awaited() waits.Wait {
	switch {
	case op.about != nil:
		return op.about()
	case op.verb == verbOther:
		return waits.Wait{What: "a request"}
	}
	return op.call.awaited()
}

// awaited describes a wait for the team's collective number seq.
func (t *Team) awaited(s signature, seq uint64) waits.Wait {
	return waits.Wait{What: fmt.Sprintf("%v on %v", s, t), Collective: waits.Collective{Team: t.String(), N: seq + 1}}
}

// awaited describes a wait in the collective that the exchange carries.
func (x *exchange) awaited() waits.Wait {
	t := x.team
	w := t.awaited(x.signature, x.seq)
	if x.channel == channelTeardown {
		w = t.awaited(newPlan(kindDestroy).signature, t.collectives.next-1)
		if t == t.job.world {
			w.What, w.Collective = "Close", waits.Collective{Team: closeName, N: 1}
		}
	}
	x.active.each(func(op *operation) {
		if op.Peer >= 0 {
			w.Peers = append(w.Peers, op.Peer)
		}
	})
	if b := x.member.Segment; b != nil {
		for _, rank := range b.MissingRanks() {
			w.Peers = append(w.Peers, t.members.JobRank(rank))
		}
	}
	slices.Sort(w.Peers)
	w.Peers = slices.Compact(w.Peers)
	return w
}

// closeName stands for a team of all ranks whose only collective is Close.
const closeName = "job"

// unmatched lists the program's messages that wait for a receive, those from some
// ranks first.
func (j *Job) unmatched(first []int) (list waits.List) {
	counts, examined := map[fabric.Message]int{}, 0
	for m := range j.arrivals(first) {
		if examined++; examined > maxExamined {
			list.Cut = true
			break
		}
		if m.Handle = 0; m.Context != serviceContext {
			counts[m]++
		}
	}
	late := func(m fabric.Message) int64 { return boolCount(!slices.Contains(first, m.Peer)) }
	for _, m := range slices.SortedFunc(maps.Keys(counts), func(a, b fabric.Message) int {
		return cmp.Or(cmp.Compare(late(a), late(b)), cmp.Compare(a.Context, b.Context), a.Peer-b.Peer, a.Tag-b.Tag, a.Size-b.Size)
	}) {
		list.Add(counts[m], func() string {
			if counts[m] > 1 {
				return fmt.Sprintf("%d times %s", counts[m], describeMessage(j.teamAt(m.Context), m))
			}
			return describeMessage(j.teamAt(m.Context), m)
		})
	}
	return list
}

// arrivals yields the unmatched messages on teams' user channels, as far as the
// fabric shows them. Probes find the oldest on each team, and from some ranks.
func (j *Job) arrivals(from []int) iter.Seq[fabric.Message] {
	if lister, ok := j.backEnd.(fabric.Lister); ok {
		return lister.Unmatched(channelUser)
	}
	found := map[fabric.Envelope]fabric.Message{}
	for _, t := range j.someTeams() {
		for _, peer := range append([]int{AnySource}, from...) {
			m, ok := j.fabric.Probe(fabric.Envelope{Peer: peer, Tag: AnyTag, Context: t.context, Channel: channelUser})
			if ok {
				found[m.Envelope] = m
			} else if peer == AnySource {
				break
			}
		}
	}
	return maps.Values(found)
}

// someTeams returns the live teams, or the first maxExamined.
func (j *Job) someTeams() (teams []*Team) {
	for t := range j.contexts.live() {
		if teams = append(teams, t); len(teams) == maxExamined {
			break
		}
	}
	return teams
}

// teamAt returns the formed team that receives in a context, or nil.
func (j *Job) teamAt(context uint16) *Team {
	if teams := j.contexts.teams; int(context) < len(teams) && teams[context] != nil && teams[context].state != teamForming {
		return teams[context]
	}
	return nil
}

// describeMessage describes one that has arrived. Its team may be nil.
func describeMessage(t *Team, m fabric.Message) string {
	if t == nil {
		return fmt.Sprintf("%d bytes from rank %d, tag %d", m.Size, m.Peer, m.Tag)
	}
	return fmt.Sprintf("%d bytes on %v from rank %d, tag %d", m.Size, t, t.statusOf(m.Envelope, 0).Source, m.Tag)
}

// Package diag tells the user what a rank is doing: in the error of a wait that was
// interrupted, in reports of what it waits for, in a warning when it has stalled, and on a
// timeline. None of it costs a message anything before it is asked for.
package diag

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// maxExamined bounds the messages, waits and teams that an explanation or a report looks at.
const maxExamined = 1024

// ExplainLocked adds what the caller cannot know to the error of an interrupted wait. It is
// for [core.Config.Explain].
func ExplainLocked(j *core.Job, err error, wait waits.Wait) error {
	if wait.Collective.N > 0 && len(wait.Peers) > 0 {
		err = fmt.Errorf("%w while waiting for %s", err, waits.Ranks(wait.Peers))
		if name := wait.Collective.Team; name != core.CloseTeamName && name != j.World().String() {
			err = fmt.Errorf("%w of the job", err)
		}
	}
	if list := listUnmatchedLocked(j, wait.Peers); len(list.Items) > 0 {
		err = fmt.Errorf("%w; unmatched here: %v", err, list)
	}
	return err
}

// listUnmatchedLocked lists the program's messages that wait for a receive. Those from the
// awaited ranks come first.
func listUnmatchedLocked(j *core.Job, awaited []int) (list waits.List) {
	counts, examined := map[fabric.Message]int{}, 0
	for m := range unmatchedLocked(j, awaited) {
		if examined == maxExamined {
			list.Cut = true
			break
		}
		examined++
		if m.Context != core.ControlContext {
			counts[fabric.Message{Envelope: m.Envelope, Size: m.Size}]++
		}
	}
	group := func(m fabric.Message) int {
		if slices.Contains(awaited, m.Peer) {
			return 0
		}
		return 1
	}
	for _, m := range slices.SortedFunc(maps.Keys(counts), func(a, b fabric.Message) int {
		return cmp.Or(group(a)-group(b), cmp.Compare(a.Context, b.Context), a.Peer-b.Peer, a.Tag-b.Tag, a.Size-b.Size)
	}) {
		list.Add(counts[m], func() string {
			text := core.DescribeMessage(j.TeamAtLocked(m.Context), m)
			if counts[m] > 1 {
				return fmt.Sprintf("%d times %s", counts[m], text)
			}
			return text
		})
	}
	return list
}

// unmatchedLocked yields the unmatched messages on the user channel. If the fabric cannot
// list them, probes find the oldest on each team, and the oldest from each awaited rank.
func unmatchedLocked(j *core.Job, awaited []int) iter.Seq[fabric.Message] {
	if all := j.Worker().Unmatched(); all != nil {
		return all
	}
	found := map[fabric.Envelope]fabric.Message{}
	for _, t := range someTeamsLocked(j) {
		for _, peer := range append([]int{core.AnySource}, awaited...) {
			m, ok := j.Worker().Probe(fabric.Envelope{Peer: peer, Tag: core.AnyTag, Context: t.Context(), Channel: core.ChannelUser})
			if ok {
				found[m.Envelope] = m
			} else if peer == core.AnySource {
				break
			}
		}
	}
	return maps.Values(found)
}

// someTeamsLocked returns the job's teams, or the first maxExamined.
func someTeamsLocked(j *core.Job) (teams []*core.Team) {
	for t := range j.TeamsLocked() {
		if len(teams) == maxExamined {
			break
		}
		teams = append(teams, t)
	}
	return teams
}

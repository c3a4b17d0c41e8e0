// Package diag tells the user what a rank is doing: in the error of a wait that was
// interrupted, in reports of what it waits for, in a warning when it has stalled, on a
// timeline, and in profiles. None of it costs a message anything before it is asked for.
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
	group := func(m fabric.Message) int {
		if slices.Contains(awaited, m.Peer) {
			return 0
		}
		return 1
	}
	compare := func(a alike, b fabric.Message) int {
		return cmp.Or(group(a.Message)-group(b), cmp.Compare(a.Context, b.Context), a.Peer-b.Peer, a.Tag-b.Tag, a.Size-b.Size)
	}
	// Every wait that times out comes here, so only the few that are shown are kept in order.
	shown, examined := make([]alike, 0, waits.MaxItems+1), 0
	for m := range unmatchedLocked(j, awaited) {
		if examined == maxExamined {
			list.Cut = true
			break
		}
		examined++
		if m.Context == core.ControlContext {
			continue
		}
		i, found := slices.BinarySearchFunc(shown, m, compare)
		if !found {
			shown = slices.Insert(shown, i, alike{Message: m})
		}
		shown[i].count++
		if len(shown) > waits.MaxItems {
			list.More += shown[waits.MaxItems].count
			shown = shown[:waits.MaxItems]
		}
	}
	for _, m := range shown {
		text := core.DescribeMessage(j.TeamAtLocked(m.Context), m.Message)
		if m.count > 1 {
			text = fmt.Sprintf("%d times %s", m.count, text)
		}
		list.Items = append(list.Items, text)
	}
	return list
}

// alike counts the messages that have one envelope and size.
type alike struct {
	fabric.Message
	count int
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

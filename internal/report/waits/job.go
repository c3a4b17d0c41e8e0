package waits

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// GoesOn is the heading of a report that SIGQUIT has asked for.
const GoesOn = "the job goes on; this is what its ranks are doing:"

// TimedOut returns the heading of the report that ends a job with [StatusTimeout].
func TimedOut(limit time.Duration) string { return fmt.Sprintf("the job timed out after %v", limit) }

// StatusTimeout is the exit status of a job that has timed out, as timeout(1) gives.
const StatusTimeout = 124

// Describe returns the report for a job: lines about its ranks, then the cycles. Each line
// begins with a newline and is indented, to follow a heading.
func Describe(ranks []Rank) string {
	j := job{ranks: ranks, lateFor: map[Collective][]int{}}
	found := j.cycles()

	// The ranks of a short cycle are those that the reader will look up.
	var wanted []int
	for _, cycle := range found {
		if len(wanted)+len(cycle) <= MaxItems {
			wanted = append(wanted, cycle...)
		}
	}
	var lines []string
	for _, e := range j.entries(wanted) {
		lines = append(lines, j.lines(e)...)
	}

	var cycles List
	for _, cycle := range found {
		cycles.Add(1, func() string { return describeCycle(cycle) })
	}
	for _, text := range cycles.Items {
		lines = append(lines, "cycle: "+text)
	}
	if cycles.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more cycles", cycles.More))
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

func describeCycle(cycle []int) string {
	var names []string
	for _, rank := range append(cycle, cycle[0]) {
		names = append(names, Ranks([]int{rank}))
	}
	if len(names) > 2*MaxItems {
		names = slices.Replace(names, MaxItems, len(names)-2, fmt.Sprintf("%d more", len(names)-2-MaxItems))
	}
	return strings.Join(names, " -> ")
}

type job struct {
	ranks   []Rank
	lateFor map[Collective][]int
}

// late returns the members of a team that have not called a collective.
func (j *job) late(c Collective) []int {
	late, known := j.lateFor[c]
	if !known {
		for rank := range j.ranks {
			if n, member := j.ranks[rank].Called[c.Team]; member && n < c.N {
				late = append(late, rank)
			}
		}
		j.lateFor[c] = late
	}
	return late
}

// needs returns the ranks that a rank waits for. A collective waits for those
// who are late, whichever member its algorithm happens to need next.
func (j *job) needs(rank int) (peers []int) {
	for _, w := range j.ranks[rank].Waits {
		if w.Collective.N > 0 && len(j.late(w.Collective)) > 0 {
			peers = append(peers, j.late(w.Collective)...)
			continue
		}
		for _, p := range w.Peers {
			if p >= 0 && p < len(j.ranks) && (!w.ForHandlers || j.ranks[p].handlersAreStuck()) {
				peers = append(peers, p)
			}
		}
	}
	return peers
}

func (r *Rank) handlersAreStuck() bool {
	return r.LacksHandler || slices.ContainsFunc(r.Waits, func(w Wait) bool { return w.InHandler })
}

// cycles returns cycles of ranks, in which each waits for the next. No two share a rank,
// and every cycle that is left out shares a rank with one that is returned.
func (j *job) cycles() (cycles [][]int) {
	const (
		unseen = iota
		onPath
		finished // in a cycle, or leads to no new one
	)
	state := make([]uint8, len(j.ranks))
	var path []int
	var visit func(rank int)
	visit = func(rank int) {
		state[rank] = onPath
		path = append(path, rank)
		for _, peer := range j.needs(rank) {
			switch {
			case state[rank] == finished:
			case state[peer] == unseen:
				visit(peer)
			case state[peer] == onPath:
				from := slices.Index(path, peer)
				cycles = append(cycles, slices.Clone(path[from:]))
				for _, r := range path[from:] {
					state[r] = finished
				}
				path = path[:from]
			}
		}
		if state[rank] == onPath {
			state[rank] = finished
			path = path[:len(path)-1]
		}
	}
	for rank := range j.ranks {
		if state[rank] == unseen {
			visit(rank)
		}
	}
	return cycles
}

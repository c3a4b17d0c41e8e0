package waits

import (
	"fmt"
	"slices"
	"strings"
)

// foldFrom is how many ranks in a row must do the same to share their lines.
const foldFrom = 8

// Describe returns the report for a job: lines about each rank, then the cycles.
func Describe(ranks []Rank) string {
	j := job{ranks: ranks, lateFor: map[Collective][]int{}}
	headlines := make([][]headline, len(ranks))
	for i := range ranks {
		headlines[i] = ranks[i].headlines(j.late)
	}
	alike := func(a, b int) bool {
		return slices.EqualFunc(headlines[a], headlines[b], func(x, y headline) bool { return x.text == y.text }) &&
			ranks[a].Pending.String() == ranks[b].Pending.String() && ranks[a].Unmatched.String() == ranks[b].Unmatched.String()
	}

	var lines []string
	for first := 0; first < len(ranks); {
		end, who := first+1, Ranks([]int{first})
		for end < len(ranks) && alike(first, end) {
			end++
		}
		if end-first >= foldFrom {
			who = fmt.Sprintf("each of rank %d to rank %d", first, end-1)
		} else {
			end = first + 1
		}
		lines = append(lines, ranks[first].lines(who, headlines[first])...)
		first = end
	}

	var cycles List
	for _, cycle := range j.cycles() {
		cycles.Add(1, func() string { return describeCycle(cycle) })
	}
	for _, text := range cycles.Items {
		lines = append(lines, "cycle: "+text)
	}
	if cycles.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more cycles", cycles.More))
	}
	return strings.Join(lines, "\n")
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
		} else {
			peers = append(peers, w.Peers...)
		}
	}
	return slices.DeleteFunc(peers, func(p int) bool { return p < 0 || p >= len(j.ranks) })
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

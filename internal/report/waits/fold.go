package waits

// Keeping the report of a large job short. Ranks that do the same share their lines. Of ranks
// that do the same but for some numbers, as in a halo exchange, only a few are shown.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/report/ranklist"
)

const (
	// foldFrom is how many ranks must do the same to share their lines.
	foldFrom = 8
	// examples is how many of a large family's groups are shown.
	examples = 2
)

// An entry is a paragraph of a report.
type entry struct {
	ranks []int // ascending
	like  int   // if not negative, the ranks are not described, but said to be like this one
}

// entries returns the paragraphs about all ranks, in order. The wanted ranks are described.
func (j *job) entries(wanted []int) (entries []entry) {
	for _, family := range groupBy(j.allRanks(), j.outline) {
		groups := groupBy(family, j.text)
		var hidden []int
		for i, group := range groups {
			isWanted := slices.ContainsFunc(group, func(rank int) bool { return slices.Contains(wanted, rank) })
			switch {
			case len(family) >= 2*foldFrom && len(groups) > 2*examples && i >= examples && !isWanted:
				hidden = append(hidden, group...)
			case len(group) >= foldFrom:
				entries = append(entries, entry{group, -1})
			default:
				for i := range group {
					entries = append(entries, entry{group[i : i+1], -1})
				}
			}
		}
		if len(hidden) > 0 {
			slices.Sort(hidden)
			entries = append(entries, entry{hidden, family[0]})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.ranks[0] - b.ranks[0] })
	return entries
}

func (j *job) allRanks() []int {
	all := make([]int, len(j.ranks))
	for i := range all {
		all[i] = i
	}
	return all
}

// groupBy divides ranks by a key, and keeps their order.
func groupBy(ranks []int, key func(rank int) string) (groups [][]int) {
	index := map[string]int{}
	for _, rank := range ranks {
		k := key(rank)
		i, seen := index[k]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			index[k] = i
		}
		groups[i] = append(groups[i], rank)
	}
	return groups
}

// text is the same for ranks that do the same.
func (j *job) text(rank int) string {
	r := &j.ranks[rank]
	var parts []string
	for _, h := range r.headlines(j.late) {
		parts = append(parts, h.text, h.stack)
	}
	return strings.Join(append(parts, r.details()...), "\n")
}

var numbers = regexp.MustCompile(`\d+`)

// outline is the same for ranks that do the same but for some numbers. They wait at the same
// places, or are not waiting and have goroutines in the same states.
func (j *job) outline(rank int) string {
	r := &j.ranks[rank]
	parts := []string{fmt.Sprint(len(r.Pending.Items) > 0, len(r.Unmatched.Items) > 0)}
	if len(r.Waits) == 0 {
		parts = append(parts, numbers.ReplaceAllString(r.Otherwise, ""))
	}
	for _, w := range r.Waits {
		verb, _, _ := strings.Cut(w.What, " ")
		parts = append(parts, verb+" "+w.Site+" "+w.Stack)
	}
	for _, g := range r.Goroutines.Items {
		state, _, _ := strings.Cut(g, ",")
		parts = append(parts, state)
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), "\n")
}

// details returns the lines that follow those about the rank's waits.
func (r *Rank) details() (lines []string) {
	for _, g := range r.Goroutines.Items {
		lines = append(lines, "    goroutine: "+g)
	}
	if r.Goroutines.More > 0 {
		lines = append(lines, fmt.Sprintf("    and %d more goroutines", r.Goroutines.More))
	}
	if len(r.Pending.Items) > 0 {
		lines = append(lines, "    pending: "+r.Pending.String())
	}
	if len(r.Unmatched.Items) > 0 {
		lines = append(lines, "    unmatched: "+r.Unmatched.String())
	}
	return lines
}

// lines puts an entry into words.
func (j *job) lines(e entry) (lines []string) {
	who := ranklist.Of(e.ranks).String()
	if len(e.ranks) > 1 {
		who = "each of " + who
	}
	if e.like >= 0 {
		lines = append(lines, fmt.Sprintf("%s is much like rank %d", who, e.like))
	} else {
		r := &j.ranks[e.ranks[0]]
		for _, h := range r.headlines(j.late) {
			lines = append(lines, who+" "+h.String())
			if h.stack != "" {
				lines = append(lines, "    stack: "+h.stack)
			}
		}
		lines = append(lines, r.details()...)
	}
	if where := j.processes(e.ranks); where != "" {
		lines = append(lines, "    process: "+where)
	}
	return lines
}

// processes says where some ranks run, as far as that is known.
func (j *job) processes(ranks []int) string {
	var first string
	hosts := map[string]bool{}
	for _, rank := range ranks {
		p := j.ranks[rank].Process
		if p.PID == 0 {
			p = j.ranks[(rank+1)%len(j.ranks)].Previous
		}
		switch {
		case p.PID == 0:
			continue
		case len(ranks) == 1:
			return p.String()
		case first == "":
			first = fmt.Sprintf("rank %d is %v", rank, p)
		}
		hosts[p.Host] = true
	}
	if len(hosts) > 1 {
		return fmt.Sprintf("%s, one of %d hosts", first, len(hosts))
	}
	return first
}

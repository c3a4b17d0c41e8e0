// Package ranklist names any number of ranks in a few words.
package ranklist

import (
	"fmt"
	"strings"
)

// maxNames is how many ranks, or runs of them, a List names.
const maxNames = 6

// A List is a set of ranks, as ascending runs with gaps between them.
type List []run

type run struct{ start, end int }

// Of returns the List of ranks that are in ascending order.
func Of(ranks []int) (l List) {
	for _, rank := range ranks {
		if last := len(l) - 1; last >= 0 && rank <= l[last].end {
			l[last].end = rank + 1
		} else {
			l = append(l, run{rank, rank + 1})
		}
	}
	return l
}

// Complement returns the other ranks of a job of this size.
func (l List) Complement(size int) (others List) {
	next := 0
	for _, r := range l {
		if r.start > next {
			others = append(others, run{next, r.start})
		}
		next = r.end
	}
	if next < size {
		others = append(others, run{next, size})
	}
	return others
}

// String reads like "rank 0 to rank 96, rank 98 and rank 99".
func (l List) String() string {
	var names []string
	more := 0
	for _, r := range l {
		switch n := r.end - r.start; {
		case len(names) >= maxNames:
			more += n
		case n > 2:
			names = append(names, fmt.Sprintf("rank %d to rank %d", r.start, r.end-1))
		default:
			for rank := r.start; rank < r.end; rank++ {
				names = append(names, fmt.Sprint("rank ", rank))
			}
		}
	}
	if more > 0 {
		names = append(names, fmt.Sprint(more, " more"))
	}
	return Join(names)
}

// Join puts commas between names, and "and" before the last.
func Join(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

package trace

// Correcting for the hosts' clocks. Ranks compare theirs now and then, each with one other
// rank. Those comparisons join the clocks in a tree, whose root is the first rank's clock.
// Between two comparisons, a clock is taken to drift at a steady rate.

import (
	"cmp"
	"math"
	"slices"
)

// A clock usually drifts from another by less than one part in usualDrift, and never by one
// in worstDrift. The second bound keeps a rank's times in order, whatever a file says.
const (
	usualDrift = 100_000
	worstDrift = 10
)

// A comparison says how far another clock was ahead when this one read some time.
type comparison struct{ time, ahead, uncertainty int64 }

// offsets turns the times of one clock into those of the root.
type offsets struct {
	parent      *offsets     // nil for the root
	comparisons []comparison // with the parent, in order of time; at least one
}

func (o *offsets) apply(time int64) int64 {
	for ; o.parent != nil; o = o.parent {
		time += interpolate(o.comparisons, time)
	}
	return time
}

func interpolate(cs []comparison, time int64) int64 {
	i, _ := slices.BinarySearchFunc(cs, time, func(c comparison, time int64) int { return cmp.Compare(c.time, time) })
	switch i {
	case 0:
		return cs[0].ahead
	case len(cs):
		return cs[i-1].ahead
	}
	a, b := cs[i-1], cs[i]
	return a.ahead + int64(math.Round(float64(b.ahead-a.ahead)*float64(time-a.time)/float64(b.time-a.time)))
}

// findOffsets sets the offsets of each track. It returns the ranks whose clocks no samples
// lead to, for which it goes by the dates in their headers.
func findOffsets(tracks []*track) (guessed []int) {
	if len(tracks) == 0 {
		return nil
	}
	links := linkClocks(tracks)
	byClock := map[uint64]*offsets{}
	// spread gives a clock its offsets, and then every clock that samples lead to from there.
	spread := func(from uint64, o *offsets) {
		byClock[from] = o
		for queue := []uint64{from}; len(queue) > 0; queue = queue[1:] {
			for _, l := range links[queue[0]] {
				if byClock[l.clock] == nil {
					byClock[l.clock] = &offsets{byClock[queue[0]], keepBest(l.comparisons)}
					queue = append(queue, l.clock)
				}
			}
		}
	}
	first, root := tracks[0], new(offsets)
	spread(first.Clock, root)
	for _, t := range tracks {
		if byClock[t.Clock] == nil {
			guessed = append(guessed, t.Rank)
		}
	}
	for _, t := range tracks {
		if byClock[t.Clock] == nil {
			ahead := first.Start + int64(t.Date.Sub(first.Date)) - t.Start
			spread(t.Clock, &offsets{root, []comparison{{ahead: ahead}}})
		}
		t.offsets = byClock[t.Clock]
	}
	return guessed
}

// A link holds the comparisons of a clock with the one that the link is listed under.
type link struct {
	clock       uint64
	comparisons []comparison
}

// linkClocks lists the links of each clock. A sample serves in both directions.
func linkClocks(tracks []*track) map[uint64][]*link {
	links, byPair := map[uint64][]*link{}, map[[2]uint64]*link{}
	add := func(clock, other uint64, c comparison) {
		l := byPair[[2]uint64{clock, other}]
		if l == nil {
			l = &link{clock: clock}
			byPair[[2]uint64{clock, other}] = l
			links[other] = append(links[other], l)
		}
		l.comparisons = append(l.comparisons, c)
	}
	for _, t := range tracks {
		for _, s := range t.samples {
			half := s.RoundTrip() / 2
			middle := s.Sent + half
			add(t.Clock, s.Clock, comparison{middle, s.Reading - middle, half})
			add(s.Clock, t.Clock, comparison{s.Reading, middle - s.Reading, half})
		}
	}
	return links
}

// keepBest sorts comparisons, and leaves out the poor ones. A comparison is poor if another
// tells more about its moment, even after allowing for drift. That is usual for one that a
// computing rank was slow to answer.
func keepBest(all []comparison) (kept []comparison) {
	slices.SortFunc(all, func(a, b comparison) int { return cmp.Compare(a.time, b.time) })
	for _, c := range all {
		for len(kept) > 0 && c.outweighs(kept[len(kept)-1]) {
			kept = kept[:len(kept)-1]
		}
		if len(kept) == 0 || !kept[len(kept)-1].outweighs(c) && c.canFollow(kept[len(kept)-1]) {
			kept = append(kept, c)
		}
	}
	return kept
}

func (c comparison) outweighs(other comparison) bool {
	return c.uncertainty+distance(c.time, other.time)/usualDrift < other.uncertainty
}

func (c comparison) canFollow(last comparison) bool {
	return distance(c.ahead, last.ahead) < (c.time-last.time)/worstDrift
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

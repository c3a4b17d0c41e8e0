package trace

// Keeping arrows from running backwards. Offsets are known only to half a round trip, and a
// coarse clock hides the order of events, so a receive may still seem to end before its send
// began. As on a Lamport clock, the receiver's time then jumps ahead. The delay fades, so that
// errors do not add up over a long run.
//
// An arrow's slack is how far its tail can be delayed with no need to delay its head. Only the
// arrows with less slack than the longest delay matter, so the others are not kept in memory.

import (
	"cmp"
	"math"
	"slices"
)

const (
	// minFlight is the least time, in nanoseconds, from an arrow's tail to its head.
	minFlight = tick
	// fading is how much time passes while a delay shrinks by one unit.
	fading = 1000
)

// A delay applies to a rank's times from some time on. Those are times on the root clock.
type delay struct{ from, length int64 }

// delays are in order of time. Each replaces the one before, and is longer than what is left of that.
type delays []delay

func (ds delays) apply(time int64) int64 {
	i, found := slices.BinarySearchFunc(ds, time, func(d delay, time int64) int { return cmp.Compare(d.from, time) })
	if !found {
		i--
	}
	if i < 0 {
		return time
	}
	return time + max(0, ds[i].length-(time-ds[i].from)/fading)
}

// A step is one end of an arrow, among those of its rank.
type step struct {
	time   int64 // on the root clock
	arrow  int32
	isHead bool
}

// A replay takes the steps of all ranks in an order in which they could have happened.
type replay struct {
	tracks  []*track
	arrows  []arrow
	steps   [][]step // by track: those that it has yet to take
	left    []bool   // by arrow: its tail has been taken
	dropped []bool   // by arrow
}

// findDelays sets the delays of each track, whose offsets are known. Every arrow then runs
// forwards, unless some were paired wrongly and form a cycle.
func findDelays(tracks []*track) error {
	for limit := int64(0); ; {
		tight, leastOther, err := findTightArrows(tracks, limit)
		if err != nil {
			return err
		}
		longest := delayFor(tracks, tight)
		if longest <= leastOther {
			return nil
		}
		limit = max(longest, 2*longest) // which may overflow
	}
}

// findTightArrows returns the arrows whose slack is less than limit, and the least slack of the others.
func findTightArrows(tracks []*track, limit int64) (tight []arrow, leastOther int64, err error) {
	leastOther = math.MaxInt64
	pairs := newPairing(func(a arrow) {
		slack := onRootClock(tracks, a.head) - onRootClock(tracks, a.tail) - minFlight
		if slack < limit {
			tight = append(tight, a)
		} else {
			leastOther = min(leastOther, slack)
		}
	})
	err = interleave(tracks, func(i int, e *Event) { pairs.add(i, tracks[i].Rank, e) })
	return tight, leastOther, err
}

func onRootClock(tracks []*track, at anchor) int64 { return tracks[at.track].offsets.apply(at.time) }

// delayFor gives each track the delays that some arrows need, and returns the longest.
func delayFor(tracks []*track, arrows []arrow) (longest int64) {
	for _, t := range tracks {
		t.delays = nil
	}
	r := replay{tracks, arrows, make([][]step, len(tracks)), make([]bool, len(arrows)), make([]bool, len(arrows))}
	for i, a := range arrows {
		r.addStep(a.tail, i, false)
		r.addStep(a.head, i, true)
	}
	for _, steps := range r.steps {
		slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.time, b.time) })
	}
	for i := range tracks {
		r.resume(int32(i))
	}
	for i := range tracks {
		for len(r.steps[i]) > 0 {
			r.dropped[r.steps[i][0].arrow] = true
			r.resume(int32(i))
		}
	}

	for _, t := range tracks {
		for _, d := range t.delays {
			longest = max(longest, d.length)
		}
	}
	return longest
}

func (r *replay) addStep(at anchor, arrow int, isHead bool) {
	r.steps[at.track] = append(r.steps[at.track], step{onRootClock(r.tracks, at), int32(arrow), isHead})
}

// resume advances a track, and then every track that this lets go on.
func (r *replay) resume(first int32) {
	for ready := []int32{first}; len(ready) > 0; {
		i := ready[len(ready)-1]
		ready = r.advance(i, ready[:len(ready)-1])
	}
}

// advance takes a track's steps, up to a head whose tail has not been taken. It appends to
// ready the tracks that were waiting for one of those steps.
func (r *replay) advance(i int32, ready []int32) []int32 {
	for ; len(r.steps[i]) > 0; r.steps[i] = r.steps[i][1:] {
		s := r.steps[i][0]
		a := r.arrows[s.arrow]
		switch {
		case r.dropped[s.arrow]:
		case !s.isHead:
			r.left[s.arrow] = true
			if theirs := r.steps[a.head.track]; len(theirs) > 0 && theirs[0].arrow == s.arrow {
				ready = append(ready, a.head.track)
			}
		case !r.left[s.arrow]:
			return ready
		default:
			r.tracks[i].delays.require(s.time, r.tracks[a.tail.track].place(a.tail.time)+minFlight)
		}
	}
	return ready
}

// require delays a time, and those after it, if it would otherwise come before earliest.
// It must be called in order of time.
func (ds *delays) require(time, earliest int64) {
	if ds.apply(time) >= earliest {
		return
	}
	if last := len(*ds) - 1; last >= 0 && (*ds)[last].from == time {
		*ds = (*ds)[:last]
	}
	*ds = append(*ds, delay{time, earliest - time})
}

package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A speed says how far apart two ranks' cores were during a figure. A virtual machine's
// host moves them without notice.
type speed int

const (
	mixed speed = iota // unknown, or not the same throughout
	near               // they shared a cache
	far
	quiet // they were near, and nothing ran on their other hardware threads
)

func (s speed) String() string { return [...]string{"mixed", "near", "far", "quiet"}[s] }

func parseSpeeds(s string) ([]speed, error) {
	switch s {
	case "near":
		return []speed{near}, nil
	case "far":
		return []speed{far}, nil
	case "both":
		return []speed{near, far}, nil
	case "all":
		return []speed{near, quiet, far}, nil
	}
	return nil, fmt.Errorf("%q: want near, far, both or all", s)
}

// farLine is the least nanoseconds that a cache line takes between far cores. It takes 20
// to 80 within a die, and 130 or more between dies or sockets.
const farLine = 115

// A sample is one figure of one round.
type sample struct {
	round         int
	value         float64
	before, after float64 // the nanoseconds that a cache line took, or zero
	loop          float64 // the most that the program's fixed loop took, or zero
	disturbed     bool    // a core ran that loop slowly
}

func (s sample) speed() speed {
	switch least, most := min(s.before, s.after), max(s.before, s.after); {
	case least >= farLine:
		return far
	case least > 0 && most < farLine:
		return near
	}
	return mixed
}

// A series is one setup's samples of a row, in the order of their rounds.
type series []sample

// at returns the samples of one speed, or all of them for mixed.
func (s series) at(want speed) series {
	if want == quiet {
		return slices.DeleteFunc(s.at(near), func(x sample) bool { return x.disturbed })
	}
	return slices.DeleteFunc(slices.Clone(s), func(x sample) bool { return want != mixed && x.speed() != want })
}

func (s series) median() float64 {
	var values []float64
	for _, x := range s {
		values = append(values, x.value)
	}
	return median(values)
}

// over returns the median ratio of each sample to the one of theirs that is nearest in
// time, so that a machine's drift cancels. It is NaN if either has none.
func (s series) over(theirs series) float64 {
	if len(theirs) == 0 {
		return math.NaN()
	}
	var ratios []float64
	for _, ours := range s {
		distance := func(x sample) int { return max(x.round-ours.round, ours.round-x.round) }
		nearest := slices.MinFunc(theirs, func(a, b sample) int { return cmp.Compare(distance(a), distance(b)) })
		ratios = append(ratios, ours.value/nearest.value)
	}
	return median(ratios)
}

// median is NaN for no values.
func median(values []float64) float64 {
	n := len(values)
	if n == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

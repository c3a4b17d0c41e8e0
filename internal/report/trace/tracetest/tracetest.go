// Package tracetest reads a merged timeline as a viewer would, for tests.
package tracetest

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/stretchr/testify/require"
)

// A Slice is an event on a lane. Its times are in nanoseconds.
type Slice struct {
	Name       string
	Rank, Lane int
	Start, End int64
	Args       Args
}

// Args are what a viewer shows of a selected Slice.
type Args struct {
	Team, Failure                     string
	Peer, Tag, Handler, Offset, Bytes int
}

// An Arrow joins two slices.
type Arrow struct{ From, To Slice }

// A Timeline is the content of a file in Chrome's trace format.
type Timeline struct {
	Ranks  []int
	Slices []Slice // by lane, and then by time
	Arrows []Arrow
}

type record struct {
	Ph, Name     string
	Pid, Tid, ID int
	Ts, Dur      float64
	Args         Args
}

func nanoseconds(microseconds float64) int64 { return int64(math.Round(microseconds * 1e3)) }

func byLaneAndTime(a, b Slice) int {
	return cmp.Or(a.Rank-b.Rank, a.Lane-b.Lane, cmp.Compare(a.Start, b.Start))
}

// Parse requires that a lane's times strictly increase, that each end of an arrow lies
// inside a slice, and that every arrow runs forwards. Perfetto compares the starts of the two
// slices for that, and Chromium the two ends.
func Parse(t require.TestingT, data []byte) (timeline Timeline) {
	var file struct{ TraceEvents []record }
	require.NoError(t, json.Unmarshal(data, &file))
	for _, r := range file.TraceEvents {
		start := nanoseconds(r.Ts)
		if r.Ph == "X" {
			timeline.Slices = append(timeline.Slices, Slice{r.Name, r.Pid, r.Tid, start, start + nanoseconds(r.Dur), r.Args})
		} else if r.Name == "process_name" {
			timeline.Ranks = append(timeline.Ranks, r.Pid)
		}
	}
	slices.SortFunc(timeline.Slices, byLaneAndTime)
	var last Slice
	for i, s := range timeline.Slices {
		overlaps := i > 0 && s.Rank == last.Rank && s.Lane == last.Lane && s.Start <= last.End
		require.True(t, s.Start >= 0 && s.Start < s.End && !overlaps, "%+v follows %+v", s, last)
		last = s
	}

	tails := map[int]record{}
	for _, r := range file.TraceEvents {
		switch r.Ph {
		case "s":
			tails[r.ID] = r
		case "f":
			tail, ok := tails[r.ID]
			require.True(t, ok, "arrow %d has no tail", r.ID)
			delete(tails, r.ID)
			a := Arrow{timeline.enclosing(t, tail), timeline.enclosing(t, r)}
			require.True(t, tail.Ts < r.Ts && a.From.Start < a.To.Start, "this runs backwards: %+v", a)
			timeline.Arrows = append(timeline.Arrows, a)
		}
	}
	require.Empty(t, tails)
	return timeline
}

func (timeline Timeline) enclosing(t require.TestingT, end record) Slice {
	at := Slice{Rank: end.Pid, Lane: end.Tid, Start: nanoseconds(end.Ts)}
	i, _ := slices.BinarySearchFunc(timeline.Slices, at, byLaneAndTime)
	require.Positive(t, i, "no slice encloses %+v", end)
	s := timeline.Slices[i-1]
	require.True(t, s.Rank == at.Rank && s.Lane == at.Lane && at.Start < s.End, "no slice encloses %+v", end)
	return s
}

// Named returns the slices that have a name.
func (timeline Timeline) Named(name string) []Slice {
	return slices.DeleteFunc(slices.Clone(timeline.Slices), func(s Slice) bool { return s.Name != name })
}

package trace

import (
	"fmt"
	"io"
	"math"

	"github.com/weft-hpc/weft/internal/report/ranklist"
)

// A track is a source, with what turns its times into those of the merged timeline.
type track struct {
	*Source
	samples []Sample
	first   int64 // the earliest time of an event, or MaxInt64
	lanes   int   // how many it uses
	offsets *offsets
	delays  delays
}

// place returns where one of the rank's times lies on the merged timeline.
func (t *track) place(time int64) int64 { return t.delays.apply(t.offsets.apply(time)) }

// Merge writes the events of a job's ranks as one file in Chrome's trace format. The warnings
// say what is missing from it.
func Merge(out io.Writer, sources []*Source) (warnings []string, err error) {
	tracks := make([]*track, len(sources))
	for i, s := range sources {
		t := &track{Source: s, first: math.MaxInt64}
		tracks[i] = t
		err := s.scan(func(l *line) {
			if e, ok := l.event(); ok {
				t.first, t.lanes = min(t.first, e.Start), max(t.lanes, e.Lane+1)
			} else if l.Kind == sampleLine {
				t.samples = append(t.samples, *l.Sample)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	warnings = describeDamage(sources)

	if guessed := findOffsets(tracks); len(guessed) > 0 {
		warnings = append(warnings, fmt.Sprintf("no file compares the clock of %v with that of rank %d, so the hosts' dates are trusted",
			ranklist.Of(guessed), tracks[0].Rank))
	}
	if err := findDelays(tracks); err != nil {
		return warnings, err
	}
	lost, err := writeChrome(out, tracks)
	if lost > 0 {
		warnings = append(warnings, fmt.Sprintf("the files disagree on the order of messages, so the trace lacks %d of their arrows", lost))
	}
	return warnings, err
}

// describeDamage names the files that lack their end.
func describeDamage(sources []*Source) (warnings []string) {
	var short []int
	for _, s := range sources {
		if s.damage != nil {
			warnings = append(warnings, fmt.Sprintf("left out %s from line %d on: %v", s.path, s.lines+1, s.damage))
		} else if s.path != "" && !s.ended {
			short = append(short, s.Rank)
		}
	}
	if len(short) > 0 {
		warnings = append(warnings, fmt.Sprintf("the trace of %v is truncated, as when a rank is killed or is still running", ranklist.Of(short)))
	}
	return warnings
}

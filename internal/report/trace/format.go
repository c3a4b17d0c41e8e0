package trace

// The stored format, which docs/traceformat.md defines. Every later release must read what
// an earlier one has written: testdata has a sample of each version.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	formatName    = "weft-trace"
	formatVersion = 1
)

// A Header says whose events a file holds.
type Header struct {
	Job  string `json:"job"` // differs between runs
	Rank int    `json:"rank"`
	Size int    `json:"size"`
	Host string `json:"host"`
	PID  int    `json:"pid"`

	// Clock is the ID of the clock that gives the file's times. It read Start at Date.
	Clock uint64    `json:"clock,string"`
	Start int64     `json:"start"`
	Date  time.Time `json:"date"`
}

// A firstLine starts a file.
type firstLine struct {
	identity
	Header
}

// An identity is what the first line of every version has.
type identity struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// A line is any but the first.
type line struct {
	Kind    string `json:"kind"` // that of an event, or one of those below
	Name    string `json:"name,omitempty"`
	Start   int64  `json:"start,omitempty"`
	End     int64  `json:"end,omitempty"`
	Lane    int    `json:"lane,omitempty"`
	Team    string `json:"team,omitempty"`
	Peer    int    `json:"peer,omitempty"`
	Tag     int    `json:"tag,omitempty"`
	Context int64  `json:"context,omitempty"`
	Bytes   int    `json:"bytes,omitempty"`
	Failure string `json:"failure,omitempty"`

	Sample *Sample `json:"sample,omitempty"`
}

// The kinds of line that are not events.
const (
	sampleLine = "clock"
	endLine    = "end"
)

// writeEvents writes a line for each event, with ahead added to its times.
func writeEvents(out io.Writer, events []Event, ahead int64) error {
	encoder := json.NewEncoder(out)
	var l line
	for _, e := range events {
		if int(e.Kind) >= len(kinds) {
			continue // a rank of a later release has sent it to this launcher
		}
		l = line{
			Kind: kinds[e.Kind].name, Name: e.Name, Start: e.Start + ahead, End: e.End + ahead, Lane: e.Lane,
			Team: e.Team, Peer: e.Peer, Tag: e.Tag, Context: e.Context, Bytes: e.Bytes, Failure: e.Failure,
		}
		if err := encoder.Encode(&l); err != nil {
			return err
		}
	}
	return nil
}

// event returns the line's event, unless it has none of a kind that this release knows.
func (l *line) event() (Event, bool) {
	for kind := range kinds {
		if kinds[kind].name == l.Kind {
			return Event{
				Kind: Kind(kind), Name: l.Name, Start: l.Start, End: l.End, Lane: l.Lane,
				Team: l.Team, Envelope: Envelope{l.Peer, l.Tag, l.Context}, Bytes: l.Bytes, Failure: l.Failure,
			}, true
		}
	}
	return Event{}, false
}

// isOfNewKind reports whether the line has a kind, and this release does not know that.
func (l *line) isOfNewKind() bool {
	_, isEvent := l.event()
	return !isEvent && l.Kind != "" && l.Kind != sampleLine && l.Kind != endLine
}

// check returns why no rank would have written the line, or nil.
func (l *line) check() error {
	switch {
	case l.Kind == "":
		return errors.New("it has no kind")
	case l.End < l.Start:
		return errors.New("it ends before it starts")
	case l.Lane < 0 || l.Lane > overflowLane:
		return fmt.Errorf("lane %d is not between 0 and %d", l.Lane, overflowLane)
	case l.Kind == sampleLine && (l.Sample == nil || l.Sample.RoundTrip() < 0):
		return errors.New("it has no valid sample")
	}
	return nil
}

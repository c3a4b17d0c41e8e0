package trace

// Writing Chrome's trace format. Each rank is a process there, and each lane a thread.

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
)

// shortest is the least length, in nanoseconds, that has a moment strictly inside.
const shortest = 2

// A point is a moment on a lane.
type point struct {
	Rank int     `json:"pid"`
	Lane int     `json:"tid"` // unique in the job, as a viewer expects of threads
	Time float64 `json:"ts"`  // in microseconds
}

// A record is an element of the file.
type record struct {
	Phase    string `json:"ph"`
	Name     string `json:"name"`
	Category string `json:"cat,omitempty"`
	point
	Duration float64    `json:"dur,omitempty"`
	Arrow    int        `json:"id,omitempty"`
	Binding  string     `json:"bp,omitempty"`
	Args     *arguments `json:"args,omitempty"`
}

type arguments struct {
	Name    string `json:"name,omitempty"`
	Labels  string `json:"labels,omitempty"`
	Order   *int   `json:"sort_index,omitempty"`
	Team    string `json:"team,omitempty"`
	Peer    *int   `json:"peer,omitempty"`
	Tag     *int   `json:"tag,omitempty"`
	Handler *int   `json:"handler,omitempty"`
	Offset  *int   `json:"offset,omitempty"`
	Bytes   int    `json:"bytes,omitempty"`
	Failure string `json:"failure,omitempty"`
}

func argumentsOf(e *Event) *arguments {
	args := &arguments{Team: e.Team, Peer: &e.Peer, Bytes: e.Bytes, Failure: e.Failure}
	switch e.Kind {
	case Send, Recv, Transfer:
		args.Tag = &e.Tag
	case Post, Handler:
		args.Handler = &e.Tag
	case Access:
		args.Offset = &e.Tag
	default:
		args.Peer = nil
	}
	return args
}

type chromeWriter struct {
	out   *bufio.Writer // keeps the first error
	json  *json.Encoder
	begun bool
	zero  int64 // the time of the first event
}

// writeChrome leaves out the arrows that would run backwards, and returns how many those are.
func writeChrome(out io.Writer, tracks []*track) (lost int, err error) {
	w := &chromeWriter{out: bufio.NewWriterSize(out, 1<<16), zero: math.MaxInt64}
	w.json = json.NewEncoder(w.out)
	fmt.Fprintln(w.out, `{"displayTimeUnit":"ns","traceEvents":[`)
	for _, t := range tracks {
		w.writeProcess(t)
		if t.first != math.MaxInt64 {
			w.zero = min(w.zero, t.place(t.first))
		}
	}
	drawn := 0
	pairs := newPairing(func(a arrow) {
		from, to := tracks[a.tail.track], tracks[a.head.track]
		if to.place(a.head.time) < from.place(a.tail.time)+minFlight {
			lost++
			return
		}
		drawn++
		w.writeArrow(drawn, a, from, to)
	})
	err = interleave(tracks, func(i int, e *Event) {
		w.writeEvent(tracks[i], e)
		pairs.add(i, tracks[i].Rank, e)
	})
	if err != nil {
		return lost, err
	}
	fmt.Fprintln(w.out, "]}")
	return lost, w.out.Flush()
}

func (w *chromeWriter) write(r *record) {
	if w.begun {
		fmt.Fprint(w.out, ",")
	}
	w.begun = true
	_ = w.json.Encode(r) // out keeps its error
}

func (w *chromeWriter) point(t *track, lane int, time int64) point {
	return point{t.Rank, threadOf(t, lane), microseconds(time - w.zero)}
}

func threadOf(t *track, lane int) int { return t.Rank*(overflowLane+1) + lane }

func microseconds(nanoseconds int64) float64 { return float64(nanoseconds) / 1e3 }

func (w *chromeWriter) writeProcess(t *track) {
	describe := func(name string, args arguments) {
		w.write(&record{Phase: "M", Name: name, point: point{Rank: t.Rank}, Args: &args})
	}
	describe("process_name", arguments{Name: fmt.Sprint("rank ", t.Rank)})
	describe("process_sort_index", arguments{Order: &t.Rank})
	if t.Host != "" {
		describe("process_labels", arguments{Labels: t.Host})
	}
	for lane := range t.lanes {
		name := fmt.Sprintf("lane %2d", lane) // viewers sort by name
		w.write(&record{Phase: "M", Name: "thread_name", point: point{Rank: t.Rank, Lane: threadOf(t, lane)}, Args: &arguments{Name: name}})
	}
}

// writeEvent writes a slice. Perfetto draws an arrow from whichever of its two slices starts
// first, and a receive often starts before its send. So the last moment of a receive is a
// slice of its own, which takes the arrow.
func (w *chromeWriter) writeEvent(t *track, e *Event) {
	args := argumentsOf(e)
	slice := func(name string, start, end int64) {
		w.write(&record{
			Phase: "X", Name: name, Category: kinds[e.Kind].category, point: w.point(t, e.Lane, start),
			Duration: microseconds(max(end-start, shortest)), Args: args,
		})
	}
	start, end := t.place(e.Start), t.place(e.End)
	switch {
	case e.Kind != Recv || e.Failure != "":
		slice(e.Name, start, end)
	case e.End-e.Start < tick:
		slice(e.Name, end-shortest, end)
	default:
		slice(e.Name, start, end-shortest-1)
		slice("received", end-shortest, end)
	}
}

// writeArrow puts each end just inside its slice, since it belongs to the one that encloses it.
func (w *chromeWriter) writeArrow(id int, a arrow, from, to *track) {
	tail, head := from.place(a.tail.time)+1, to.place(a.head.time)
	if a.kind == Recv {
		head--
	} else {
		head++
	}
	name := kinds[a.kind].category
	w.write(&record{Phase: "s", Name: name, Category: name, point: w.point(from, int(a.tail.lane), tail), Arrow: id})
	w.write(&record{Phase: "f", Name: name, Category: name, point: w.point(to, int(a.head.lane), head), Arrow: id, Binding: "e"})
}

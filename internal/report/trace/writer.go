package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/fifo"
)

// maxUnpaired bounds the sends and receives whose other end has not been seen.
const maxUnpaired = 1 << 20

// A Writer writes the events of all ranks as one file in Chrome's trace format.
// Each rank is a process there, and each lane a thread. It is safe for
// concurrent use.
type Writer struct {
	epoch int64

	mu       sync.Mutex // guards the rest
	out      *bufio.Writer
	json     *json.Encoder
	begun    bool
	routes   map[route]*unpaired // nil once there have been too many
	unpaired int
	arrows   int
}

// A route is a sender, a receiver and an envelope. Messages on one route match in order.
type route struct{ from, to, tag, context int }

// unpaired holds a route's sends or its receives, whichever are ahead.
type unpaired struct {
	kind Kind
	ends fifo.Queue[point]
}

// A point is a moment on a track.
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
	Order   *int   `json:"sort_index,omitempty"`
	Team    string `json:"team,omitempty"`
	Peer    *int   `json:"peer,omitempty"`
	Tag     *int   `json:"tag,omitempty"`
	Bytes   int    `json:"bytes,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// NewWriter starts the timeline of a job of size ranks, with time zero now.
func NewWriter(out io.Writer, size int) *Writer {
	w := &Writer{epoch: time.Now().UnixNano(), out: bufio.NewWriterSize(out, 1<<16), routes: map[route]*unpaired{}}
	w.json = json.NewEncoder(w.out)
	fmt.Fprintln(w.out, `{"displayTimeUnit":"ns","traceEvents":[`)
	for rank := range size {
		track := point{Rank: rank}
		w.writeLocked(&record{Phase: "M", Name: "process_name", point: track, Args: &arguments{Name: fmt.Sprint("rank ", rank)}})
		w.writeLocked(&record{Phase: "M", Name: "process_sort_index", point: track, Args: &arguments{Order: &rank}})
	}
	return w
}

func (w *Writer) writeLocked(r *record) {
	if w.begun {
		fmt.Fprint(w.out, ",")
	}
	w.begun = true
	_ = w.json.Encode(r) // out keeps its error for Close
}

// Add writes a batch that a rank's Recorder has delivered.
func (w *Writer) Add(rank int, events []Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range events {
		e := &events[i]
		at := func(t int64) point { return point{rank, rank*(overflowLane+1) + e.Lane, float64(t-w.epoch) / 1e3} }
		args := arguments{Team: e.Team, Bytes: e.Bytes, Failure: e.Failure}
		if e.Kind <= Transfer {
			args.Peer, args.Tag = &e.Peer, &e.Tag
		}
		w.writeLocked(&record{
			Phase: "X", Name: e.Name, Category: kindNames[e.Kind], point: at(e.Start),
			Duration: float64(e.End-e.Start) / 1e3, Args: &args,
		})
		// An arrow's end belongs to the slice that encloses it.
		switch {
		case e.Failure != "":
		case e.Kind == Send:
			w.pairLocked(route{rank, e.Peer, e.Tag, e.Context}, Send, at(e.Start+1))
		case e.Kind == Recv:
			w.pairLocked(route{e.Peer, rank, e.Tag, e.Context}, Recv, at(e.End-1))
		}
	}
}

// pairLocked takes one end of a message, and draws its arrow if it has the other.
func (w *Writer) pairLocked(r route, kind Kind, p point) {
	u := w.routes[r]
	if u == nil || u.kind == kind {
		w.unpaired++
		if w.unpaired > maxUnpaired {
			w.routes = nil // to skip one end would pair the later ones wrongly
		}
		if w.routes == nil {
			return
		}
		if u == nil {
			u = &unpaired{kind: kind}
			w.routes[r] = u
		}
		u.ends.Push(p)
		return
	}
	from, to := u.ends.Pop(), p
	if kind == Send {
		from, to = to, from
	}
	w.unpaired--
	if u.ends.Len() == 0 {
		delete(w.routes, r)
	}
	w.arrows++
	w.writeLocked(&record{Phase: "s", Name: "message", Category: "message", point: from, Arrow: w.arrows})
	w.writeLocked(&record{Phase: "f", Name: "message", Category: "message", point: to, Arrow: w.arrows, Binding: "e"})
}

// Close ends the file. The warning, if any, says what is missing from it.
func (w *Writer) Close() (warning string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.routes == nil {
		warning = fmt.Sprintf("the trace has no arrows after the first %d, since over %d messages were in flight", w.arrows, maxUnpaired)
	}
	fmt.Fprintln(w.out, "]}")
	return warning, w.out.Flush()
}

// Package waits describes what ranks are waiting for, and puts that into words:
// for one rank, and for a whole job with its cycles.
//
// Its types travel from a rank to a launcher that may be of another release, so
// their fields keep their names and meanings.
package waits

import (
	"fmt"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/report/ranklist"
)

// A Wait is one goroutine's blocked call.
type Wait struct {
	What  string // such as "recv on world from rank 1, tag 7"
	Peers []int  // the job ranks that it needs; empty if it names none

	// Collective is set if the call is one.
	Collective Collective

	// ForHandlers says that it needs only the peers' handlers to run, and no call of theirs.
	ForHandlers bool
	// InHandler says that the goroutine is running a handler.
	InHandler bool

	Age   time.Duration
	Site  string // the program's file and line; empty for the library's own goroutine
	Stack string // the program's frames, from Site outwards
}

// A Process is where a rank runs. Its PID is zero if that is not known.
type Process struct {
	Host string
	PID  int
}

func (p Process) String() string { return fmt.Sprintf("pid %d on %s", p.PID, p.Host) }

// A Collective is the Nth that is called on a team, counting from one.
type Collective struct {
	Team string
	N    uint64
}

// A List names a few things, and counts the rest.
type List struct {
	Items []string
	More  int
	// Cut says that counting was given up, and so there may be more still.
	Cut bool
}

// MaxItems is how many a List names.
const MaxItems = 8

// Add appends an item that stands for n things. It calls text only if the item
// is shown.
func (l *List) Add(n int, text func() string) {
	if len(l.Items) < MaxItems {
		l.Items = append(l.Items, text())
	} else {
		l.More += n
	}
}

func (l List) String() string {
	text := strings.Join(l.Items, "; ")
	switch {
	case l.Cut:
		text += "; and more"
	case l.More > 0:
		text += fmt.Sprintf("; and %d more", l.More)
	}
	return text
}

// A Rank is what one rank is doing.
type Rank struct {
	Waits []Wait // longest first
	// Otherwise is what it does if it has no Waits, such as "has exited".
	Otherwise string

	Pending   List // requests that no goroutine waits for
	Unmatched List // messages that have arrived and have no receive

	// Called counts the collectives that the rank has called, by team.
	Called map[string]uint64
	// LacksHandler says that a post to the rank waits for its handler to be registered.
	LacksHandler bool

	// Goroutines says where the program's goroutines are, if none of them waits in Weft.
	Goroutines List

	Process Process
	// Previous is that of the rank before this one, which may be unable to answer.
	Previous Process
}

// Summary lists the rank's waits.
func (r *Rank) Summary() (list List) {
	for _, h := range r.headlines(nil) {
		list.Items = append(list.Items, h.text)
	}
	return list
}

// A headline is a line about a rank. Its text leaves out the rank's number and how long it
// has waited, so that the lines of ranks that do the same can be compared.
type headline struct {
	text  string
	age   time.Duration // negative for a line that is not about a wait
	stack string
}

func (h headline) String() string {
	if h.age < 0 {
		return h.text
	}
	return fmt.Sprintf("has waited %v in %s", round(h.age), h.text)
}

// headlines returns a line for each wait. Late, if not nil, finds the members that have
// not called a collective.
func (r *Rank) headlines(late func(Collective) []int) []headline {
	if len(r.Waits) == 0 {
		return []headline{{text: r.Otherwise, age: -1}}
	}
	var lines []headline
	for _, w := range r.Waits[:min(len(r.Waits), MaxItems)] {
		text := w.What
		if w.Site != "" {
			text += ", at " + w.Site
		}
		if w.Collective.N > 0 {
			if late != nil && len(late(w.Collective)) > 0 {
				text += "; not called yet by " + Ranks(late(w.Collective))
			} else if len(w.Peers) > 0 {
				text += "; it needs " + Ranks(w.Peers)
			}
		}
		lines = append(lines, headline{text, w.Age, w.Stack})
	}
	if more := len(r.Waits) - MaxItems; more > 0 {
		lines = append(lines, headline{text: fmt.Sprintf("has %d more goroutines that wait", more), age: -1})
	}
	return lines
}

// Ranks names a few ranks, as in "rank 1, rank 2 and rank 5".
func Ranks(ranks []int) string {
	const most = 4
	var names []string
	for _, r := range ranks[:min(len(ranks), most)] {
		names = append(names, fmt.Sprint("rank ", r))
	}
	if len(ranks) > most {
		names = append(names, fmt.Sprint(len(ranks)-most, " more"))
	}
	return ranklist.Join(names)
}

// round keeps two or three digits.
func round(d time.Duration) time.Duration {
	switch {
	case d >= 10*time.Second:
		return d.Round(time.Second)
	case d >= time.Second:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}

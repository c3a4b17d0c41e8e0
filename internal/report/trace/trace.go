// Package trace makes a job's timeline.
//
// Each rank has a [Recorder], which hands its events in batches to a [File], or to the
// launcher's [Spool]. Either is read back as a [Source], and [Merge] joins the sources:
//
//  1. It finds how each host's clock differs from the first rank's (offsets.go).
//  2. It reads the sources side by side (interleave.go), and pairs each send with its receive (arrows.go).
//  3. It delays any receive that still seems to end before its send began (delays.go).
//  4. It reads and pairs the events again, and writes them in Chrome's trace format (chrome.go).
package trace

// An Event is something that one rank did. It travels to a launcher that may be
// of another release, so its fields keep their names and meanings.
type Event struct {
	Kind       Kind
	Name       string
	Start, End int64 // as [Now] gives them; in a File, on the host's clock
	Lane       int   // events of one rank and lane do not overlap

	Team     string // if it is known
	Envelope        // unless Kind is Collective or Team
	Bytes    int
	Failure  string // why it had no effect, or did not finish
}

// A Kind says how an event relates to those of other ranks.
type Kind uint8

// The Nth Send with some envelope is received by the Nth Recv with that one. Likewise, the
// Nth Post is run by the Nth Handler.
const (
	Send       Kind = iota
	Recv            // it took a message out of matching
	Transfer        // it received a message that an earlier Recv took
	Collective      // a whole call
	Team            // a change to a team or the job
	Post
	Handler
	Access // to a window
)

// kinds describes each Kind.
var kinds = [...]struct {
	name     string // in a File
	category string // in Chrome's format
}{
	Send:       {"send", "message"},
	Recv:       {"recv", "message"},
	Transfer:   {"transfer", "message"},
	Collective: {"collective", "collective"},
	Team:       {"team", "team"},
	Post:       {"post", "post"},
	Handler:    {"handler", "post"},
	Access:     {"access", "window"},
}

// An Envelope is that of a fabric. A receive that has not finished may have Any
// for its Peer or Tag.
//
// For a post or its handler, Tag is the handler's id and Context the team's. For an
// access, Tag is the offset.
type Envelope struct {
	Peer, Tag int
	Context   int64
}

// Any is a wildcard.
const Any = -1

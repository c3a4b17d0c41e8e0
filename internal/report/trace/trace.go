// Package trace makes a job's timeline. Each rank has a [Recorder], which hands
// its events to the launcher in batches, and the launcher has a [Writer], which
// pairs sends with receives and writes Chrome's trace format. Neither keeps more
// than what is in flight.
package trace

// An Event is something that one rank did. It travels to a launcher that may be
// of another release, so its fields keep their names and meanings.
type Event struct {
	Kind       Kind
	Name       string
	Start, End int64 // in nanoseconds since 1970
	Lane       int   // events of one rank and lane do not overlap

	Team     string // if it is known
	Envelope        // of a Send or Recv
	Bytes    int
	Failure  string // why it had no effect, or did not finish
}

// A Kind says how an event relates to those of other ranks.
type Kind uint8

// The Nth Send with some envelope is received by the Nth Recv with that one.
const (
	Send       Kind = iota
	Recv            // it took a message out of matching
	Transfer        // it received a message that an earlier Recv took
	Collective      // a whole call
	Team            // a change to a team or the job
)

var kindNames = map[Kind]string{Send: "message", Recv: "message", Transfer: "message", Collective: "collective", Team: "team"}

// An Envelope is that of a fabric. A receive that has not finished may have Any
// for its Peer or Tag.
type Envelope struct{ Peer, Tag, Context int }

// Any is a wildcard.
const Any = -1

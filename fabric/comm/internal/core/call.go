package core

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// The special ranks and tags, which package comm documents.
const (
	AnySource = -1
	AnyTag    = -1
	ProcNull  = -2
	MaxTag    = 1<<24 - 1
)

// Status has the fields of comm.Status, and so is assignable to that.
type Status = struct{ Source, Tag, Bytes int }

// NullStatus is that of any call with ProcNull.
var NullStatus = Status{ProcNull, AnyTag, 0}

// A Verb is a kind of call that names one peer. Its words make texts such as
// "recv on world from rank 2, tag 7".
type Verb struct {
	Name        string
	Preposition string // before the peer
	TagName     string // what a Call's Tag is; empty if it has none
	Wildcards   bool   // it takes AnySource and AnyTag

	// Irrevocable is for an operation that cannot be withdrawn, because its peer
	// identifies its messages by their order alone.
	Irrevocable bool

	Needs Need
}

// A Need is what a call needs of its peer.
type Need uint8

// The needs.
const (
	NeedsCall     Need = iota // one of the program's
	NeedsHandlers             // to run
	NeedsNothing              // the peer's library serves it, whatever the program is doing
)

// The point-to-point verbs. Features define their own.
var (
	VerbSend  = &Verb{Name: "send", Preposition: "to", TagName: "tag"}
	VerbRecv  = &Verb{Name: "recv", Preposition: "from", TagName: "tag", Wildcards: true}
	VerbProbe = &Verb{Name: "probe", Preposition: "from", TagName: "tag", Wildcards: true}
)

// A Call is what errors and reports say of an operation. The library's own operations
// have no Verb, and their errors are passed on as they are.
type Call struct {
	Verb      *Verb
	Team      *Team
	Rank, Tag int // as the program gave them
}

// Call returns a Call on the team, which may be nil.
func (t *Team) Call(v *Verb, rank, tag int) Call { return Call{v, t, rank, tag} }

// Check checks the team, rank and tag.
func (c Call) Check() error {
	switch {
	case c.Team.Has(c.Rank) && uint(c.Tag) <= MaxTag:
		return nil
	case c.Team.Job() == nil:
		return errs.ErrNilTeam
	case uint(c.Tag) > MaxTag && !c.anyTag():
		return errs.Invalidf("%s %d is not between 0 and %d", c.Verb.TagName, c.Tag, MaxTag)
	case c.Rank == ProcNull || c.anySource():
		return nil
	}
	return c.Team.CheckRank("rank", c.Rank)
}

func (c Call) anySource() bool { return c.Rank == AnySource && c.Verb.Wildcards }
func (c Call) anyTag() bool    { return c.Tag == AnyTag && c.Verb.Wildcards }

func (c Call) String() string {
	v := c.Verb
	peer, tag := fmt.Sprintf("rank %d", c.Rank), fmt.Sprintf(", %s %d", v.TagName, c.Tag)
	switch {
	case c.anySource():
		peer = "any rank"
	case c.Rank == ProcNull:
		peer = "ProcNull"
	}
	switch {
	case c.anyTag():
		tag = ", any tag"
	case v.TagName == "":
		tag = ""
	}
	return fmt.Sprintf("%s on %v %s %s%s", v.Name, c.Team, v.Preposition, peer, tag)
}

// Wrap says which call gave err, unless that is nil.
func (c Call) Wrap(err error) error {
	if err == nil || c.Verb == nil {
		return err
	}
	return fmt.Errorf("%v: %w", c, err)
}

// Awaited describes a wait for the call.
func (c Call) Awaited() waits.Wait {
	wait := waits.Wait{What: c.String(), ForHandlers: c.Verb.Needs == NeedsHandlers}
	if c.Team.Has(c.Rank) {
		peer := c.Team.JobRank(c.Rank)
		if c.Verb.Needs != NeedsNothing {
			wait.Peers = []int{peer}
		}
		if peer != c.Rank {
			wait.What += fmt.Sprintf(" (job rank %d)", peer)
		}
	}
	return wait
}

// DescribeMessage describes one that has arrived for a team, which may be nil.
func DescribeMessage(t *Team, m fabric.Message) string {
	if t == nil {
		return fmt.Sprintf("%d bytes from rank %d, tag %d", m.Size, m.Peer, m.Tag)
	}
	source, _ := t.RankOf(m.Peer)
	return fmt.Sprintf("%d bytes on %v from rank %d, tag %d", m.Size, t, source, m.Tag)
}

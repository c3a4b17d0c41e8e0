package comm

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
)

// A Team is an ordered set of ranks, with a space of messages and collectives
// of its own. It is MPI's communicator.
type Team struct {
	_ noCopy

	// These do not change once the team is formed.
	job      *Job
	id       teamID
	rank     int
	members  rankmap.Map
	context  uint16 // the id under which this rank receives
	contexts memberContexts
	origin   origin

	// The job's lock guards the rest.
	state      teamState
	destroying bool                  // Destroy has been called, though handlers may still make calls
	dead       *PeerError            // the first member known to be dead
	active     operationList         // the program's sends and receives
	claimed    map[*Message]struct{} // not yet received
	inTransit  int64                 // messages sent, less messages received
	sink       *standingReceive      // discards the program's messages once it is shut
	early      []func()              // what arrived while it was forming
	windows    int

	collectives collectiveState
	posts       *postState // nil until needed
}

type teamState uint8

const (
	teamForming teamState = iota // it has a context, and members may know it
	teamOpen
	teamShut // no call is accepted
	teamGone
)

// The channels of a team's context. The job's own context has others.
const (
	channelUser       = 0
	channelCollective = 1
	channelTeardown   = 2
)

// A teamID is the job rank of a team's rank 0, and that rank's count of the
// teams that it has tried to make.
type teamID uint64

const worldID teamID = 0

const serialShift = 22 // the bits of a job rank

// memberContexts holds the context id that each member chose for the team.
type memberContexts struct {
	all   uint16   // if they chose alike, as they usually do
	table []uint16 // otherwise
}

// Rank returns the caller's rank in the team, from 0 to Size-1. For a nil team
// it returns [ProcNull].
func (t *Team) Rank() int {
	if t == nil {
		return ProcNull
	}
	return t.rank
}

// Size returns the number of members, which for a nil team is 0.
func (t *Team) Size() int {
	if t == nil {
		return 0
	}
	return t.members.Size()
}

// Job returns the job that the team belongs to.
func (t *Team) Job() *Job {
	if t == nil {
		return nil
	}
	return t.job
}

// String returns the team's name, such as "world" or "team 4.17". It is the same
// on every member, and no other team of the job has it.
func (t *Team) String() string {
	switch {
	case t.Job() == nil:
		return "nil team"
	case t.id == worldID:
		return "world"
	}
	return fmt.Sprintf("team %d.%d", t.id%fabric.MaxRanks, t.id>>serialShift)
}

// JobRank returns a member's rank in the job, or false if there is no such
// member.
func (t *Team) JobRank(rank int) (int, bool) {
	if !t.has(rank) {
		return 0, false
	}
	return t.members.JobRank(rank), true
}

// RankOf returns the rank in the team of a rank of the job, or false if that is
// not a member.
func (t *Team) RankOf(jobRank int) (int, bool) {
	if t.Job() == nil {
		return 0, false
	}
	return t.members.RankOf(jobRank)
}

func (t *Team) has(rank int) bool { return uint(rank) < uint(t.Size()) }

func (t *Team) checkRank(what string, rank int) error {
	if !t.has(rank) {
		return invalidf("%s %d is not between 0 and %d", what, rank, t.Size()-1)
	}
	return nil
}

// closed returns why the team takes no more calls, or nil.
func (t *Team) closed() error {
	switch {
	case t.state < teamShut:
		return nil
	case t.job.state >= jobShut:
		return errJobClosed
	}
	return errTeamClosed
}

// contextOf returns the context in which a member receives.
func (t *Team) contextOf(rank int) uint16 {
	if t.contexts.table != nil {
		return t.contexts.table[rank]
	}
	return t.contexts.all
}

// from returns the envelope that selects messages from a member, or any.
func (t *Team) from(rank, tag int, channel uint8) fabric.Envelope {
	if rank != AnySource {
		rank = t.members.JobRank(rank)
	}
	return fabric.Envelope{Peer: rank, Tag: tag, Context: t.context, Channel: channel}
}

// form opens a reserved team, now that its members are known.
func (t *Team) form(id teamID, members rankmap.Map, contexts memberContexts, scratch int) {
	t.id, t.members, t.contexts, t.state = id, members, contexts, teamOpen
	t.rank, _ = members.RankOf(t.job.rank)
	t.collectives.init(t, scratch)
	for _, err := range t.job.dead {
		t.noteDeath(err)
	}
	for _, f := range t.early {
		f()
	}
	t.early = nil
}

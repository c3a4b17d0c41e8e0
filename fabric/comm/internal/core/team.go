package core

import (
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
)

// A Team is an ordered set of ranks, with a space of messages of its own.
type Team struct {
	_ noCopy

	// These do not change once the team has formed.
	job      *Job
	worker   *Worker
	id       TeamID
	name     string // the program's, or empty
	rank     int
	members  rankmap.Map
	context  uint16   // in which this rank receives
	contexts []uint16 // in which each member receives; nil if all chose the same, as is usual

	// The worker's lock guards the rest.
	state      teamState
	disturbed  bool // it is shut or revoked, or a member has failed, so calls take the general path
	destroying bool // Destroy has been called, though handlers may still make calls
	failures   memberFailures
	revocation *revocation // nil unless a member has called Revoke
	ended      error       // why it takes no more calls, if it is revoked or this rank is left out
	drain      drainState
	active     List                           // the program's sends and receives
	probes     []*waitingProbe                // in no order
	claimed    map[*Message]struct{}          // not yet received
	inTransit  int64                          // the program's messages sent, less those received
	discarders [teamChannels]*StandingReceive // drop the messages that nothing will receive
	unformed   []uint16                       // the contexts of children whose making failed here
	early      []func()                       // handles control messages that came while it was forming
	attributes []any                          // by Key
}

type teamState uint8

const (
	teamForming teamState = iota // it has a context, which members may already send to
	teamOpen
	teamShut     // no call is accepted
	teamRetiring // removed, but messages may yet come to its context
	teamRemoved
)

// The channels of a team's context.
const (
	ChannelUser       = 0
	ChannelCollective = 1
	ChannelTeardown   = 2 // Destroy and Close, which must work when collectives are broken
	teamChannels      = 3
)

// A TeamID is unique in the job. Its low bits are the job rank of the team's rank 0, and
// the rest is that rank's count of the teams that it has tried to make.
type TeamID uint64

const worldID TeamID = 0

// NewTeamIDLocked returns the id that a new team will have if this rank is its rank 0.
func (j *Job) NewTeamIDLocked() TeamID {
	j.contexts.serial++
	return TeamID(j.contexts.serial*fabric.MaxRanks) | TeamID(j.rank)
}

// FormLocked opens a reserved team, now that its members and their contexts are known.
// Contexts may be nil if every member chose the same as this one.
func (t *Team) FormLocked(id TeamID, members rankmap.Map, contexts []uint16) {
	t.id, t.members = id, members
	t.rank, _ = members.RankOf(t.job.rank)
	if slices.ContainsFunc(contexts, func(c uint16) bool { return c != t.context }) {
		t.contexts = contexts
	}
	t.state = teamOpen
	for _, err := range t.job.failed {
		t.memberFailedLocked(err)
	}
	t.handleEarlyLocked()
}

func (t *Team) handleEarlyLocked() {
	for _, handle := range t.early {
		handle()
	}
	t.early = nil
}

// SubsetLocked returns a stand-in for some of the world's members, among them this rank. It has
// the world's context, and serves only to address the messages of a collective.
func (j *Job) SubsetLocked(members rankmap.Map) *Team {
	t := &Team{job: j, worker: j.worker, context: j.world.context, members: members, state: teamOpen}
	t.rank, _ = members.RankOf(j.rank)
	return t
}

// SetName gives a team that has yet to form the program's name for it.
func (t *Team) SetName(name string) { t.name = name }

// Rank returns the caller's rank in the team, or for a nil team, ProcNull.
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

// Job returns the team's job, or nil for a team that is nil or a zero value.
func (t *Team) Job() *Job {
	if t == nil {
		return nil
	}
	return t.job
}

// Worker returns the worker that the team is bound to.
func (t *Team) Worker() *Worker { return t.worker }

// ID returns the team's id, which is the same on every member.
func (t *Team) ID() TeamID { return t.id }

// Context returns the context in which this rank receives on the team.
func (t *Team) Context() uint16 { return t.context }

// IsWorld reports whether t is the team of all ranks that the job began with.
func (t *Team) IsWorld() bool { return t == t.job.world }

// String returns a text such as `world`, `team 4.17` or `team 4.17 "rows"`.
func (t *Team) String() string {
	switch {
	case t.Job() == nil:
		return "nil team"
	case t.id == worldID:
		return "world"
	}
	text := fmt.Sprintf("team %d.%d", t.id%fabric.MaxRanks, t.id/fabric.MaxRanks)
	if t.name != "" {
		text += fmt.Sprintf(" %q", t.name)
	}
	return text
}

// Has reports whether a rank is that of a member.
func (t *Team) Has(rank int) bool { return uint(rank) < uint(t.Size()) }

// CheckRank returns an error unless a rank is that of a member. What names the argument.
func (t *Team) CheckRank(what string, rank int) error {
	if !t.Has(rank) {
		return errs.Invalidf("%s %d is not between 0 and %d", what, rank, t.Size()-1)
	}
	return nil
}

// Members returns the map between the team's ranks and the job's.
func (t *Team) Members() rankmap.Map { return t.members }

// JobRank returns the job rank of a member, which must be one.
func (t *Team) JobRank(rank int) int { return t.members.JobRank(rank) }

// RankOf returns the team rank of any job rank, or false if that is not a member.
func (t *Team) RankOf(jobRank int) (int, bool) {
	if t.Job() == nil {
		return 0, false
	}
	return t.members.RankOf(jobRank)
}

// contextOf returns the context in which a member receives.
func (t *Team) contextOf(rank int) uint16 {
	if t.contexts != nil {
		return t.contexts[rank]
	}
	return t.context
}

// From returns the envelope that selects messages from a member, or from AnySource.
func (t *Team) From(rank, tag int, channel uint8) fabric.Envelope {
	return fabric.Envelope{Peer: t.peerOrAny(rank), Tag: tag, Context: t.context, Channel: channel}
}

// peerOrAny returns the job rank of a member, or AnySource for itself.
func (t *Team) peerOrAny(rank int) int {
	if rank == AnySource {
		return fabric.AnySource
	}
	return t.members.JobRank(rank)
}

// Wrap says which operation on the team gave err, unless that is nil.
func (t *Team) Wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s on %v: %w", operation, t, err)
}

func (t *Team) isShutLocked() bool { return t.state >= teamShut }

// CheckOpenLocked returns why the team takes no more calls, or nil.
func (t *Team) CheckOpenLocked() error {
	if !t.isShutLocked() {
		return t.ended
	}
	return t.CheckNotShutLocked()
}

// CheckNotShutLocked is CheckOpenLocked for the calls that work on a revoked team.
func (t *Team) CheckNotShutLocked() error {
	switch {
	case !t.isShutLocked():
		return nil
	case t.job.state >= JobShut:
		return errs.ErrJobClosed
	}
	return errs.ErrTeamClosed
}

// DestroyingLocked reports whether this rank has called Destroy.
func (t *Team) DestroyingLocked() bool { return t.destroying }

// RemovedLocked reports whether the team has been destroyed or released.
func (t *Team) RemovedLocked() bool { return t.state >= teamRetiring }

// IdleLocked reports whether the program's sends and receives on a shut team have all finished.
func (t *Team) IdleLocked() bool { return t.active.Empty() }

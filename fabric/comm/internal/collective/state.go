// Package collective runs a team's collectives. It puts them in order, carries their
// messages, finds members that disagree, and breaks the team when one fails. Making and
// destroying teams and the handshake of Close are collectives too, so they are here.
// The algorithms themselves are in package algorithm.
//
// To add a collective, give it a row in kind.go, and a function in package comm that
// checks its arguments, fills in a [Plan] and calls [Run].
//
// A function that is given an [Exchange] runs within a collective, and so with the worker's
// lock held. So does every method of Exchange and of the unexported types, and a function
// whose name ends in Locked. Any other function takes the lock itself.
package collective

import (
	"math"
	"math/bits"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// The package's control messages. Each is about a team.
const (
	controlBroken      core.ControlKind = 2 // see broken.go
	controlClosing     core.ControlKind = 3 // see missing.go
	controlMissingSeen core.ControlKind = 4
)

// A feature is the package's state for one job.
type feature struct {
	core.NopLifecycle
	job        *core.Job
	segments   int                 // that are mapped
	unfinished []*Exchange         // those of removed teams that still had operations
	builtInOps map[uintptr]BuiltIn // the answers of identify

	spareCalls     freelist.List[nonBlocking]
	spareExchanges freelist.List[Exchange]

	children map[core.TeamID]map[*teamState]struct{} // by parent, which may have been removed

	survivors   rankmap.Map  // the ranks that take part in Close
	closing     *Exchange    // nil until Close
	silentHosts map[int]bool // by their numbers in the world's placement
}

// A teamState is the package's state for one team.
type teamState struct {
	feature  *feature
	team     *core.Team
	worker   *core.Worker
	creation creation
	checked  bool // members compare signatures

	placement *placement.Map // nil until the world's first collective
	anyOrder  bool           // every member has asked for that, once placement is known

	// Each collective takes a sequence number when it is called, and runs in its turn.
	called, turn uint64                     // the next number to give out, and the one to run
	turnPassed   progress.Queue             // woken by every turn, and by a break
	queued       map[uint64]*progress.Queue // where those beyond the next turn wait

	started      fifo.Queue[*nonBlocking] // those that wait for their turn, in order
	running      *nonBlocking             // the one whose turn it is, or nil
	inRunStarted bool

	exchange *Exchange // made by the first collective
	teardown *Exchange // made by Destroy or Close

	brokenFrom uint64 // the first collective that cannot finish, or unbroken
	whyBroken  error
	announced  *breakage      // nil unless this member has told the others
	missing    *missingMember // nil until one is known

	shrunk bool // Shrink has made a team of its survivors

	scratchLimit int // the same on every member
	keepsScratch bool
	scratch      []byte

	segment     segmentState
	handOffTags uint64 // the sum of the tags of its hand-offs
}

const unbroken = math.MaxUint64

var stateKey = core.NewKey[teamState]()

// InstallLocked adds collectives to a job. It is for [core.Config.Features].
func InstallLocked(j *core.Job) {
	f := &feature{
		job: j, builtInOps: map[uintptr]BuiltIn{}, children: map[core.TeamID]map[*teamState]struct{}{},
		survivors: j.World().Members(), silentHosts: map[int]bool{},
	}
	j.AddFeatureLocked(f)
	j.Worker().HandleControl(controlBroken, f.receiveBroken)
	j.Worker().HandleControl(controlClosing, f.missingHandler(false))
	j.Worker().HandleControl(controlMissingSeen, f.missingHandler(true))
	var hosts *placement.Map
	if j.IsOnOneHost() {
		hosts = placement.OneHost(j.World().Size())
	}
	f.attach(j.World(), creation{}, j.World().Size(), hosts, Options{Scratch: -1}.orSettings(j))
}

// attach gives a team its state.
func (f *feature) attach(t *core.Team, from creation, size int, hosts *placement.Map, options Options) {
	scratch := options.Scratch
	s := &teamState{
		feature: f, team: t, worker: t.Worker(), creation: from, checked: f.job.Settings().Check,
		placement: hosts, anyOrder: options.AnyOrder,
		brokenFrom: unbroken, keepsScratch: scratch != 0, scratchLimit: max(scratch, minScratch),
	}
	if scratch <= 0 {
		s.scratchLimit = RecommendedScratch(size)
	}
	stateKey.Set(t, s)
	if !t.IsWorld() {
		f.addChild(s)
	}
}

const (
	minScratch      = 16 << 10
	scratchPerLevel = 1 << 20
)

// RecommendedScratch implements comm.RecommendedScratch.
func RecommendedScratch(teamSize int) int {
	if teamSize < 1 {
		return 0
	}
	return max(bits.Len(uint(teamSize-1))*scratchPerLevel, minScratch)
}

// exchanges yields those that the team has made.
func (s *teamState) exchanges(yield func(*Exchange) bool) {
	for _, x := range [...]*Exchange{s.exchange, s.teardown} {
		if x != nil && !yield(x) {
			return
		}
	}
}

// PeerFailed ends any Destroy or Close that needs the rank. Other collectives fail when a
// message to or from it does.
func (f *feature) PeerFailed(err *fabric.PeerError) {
	f.abortCloseIfItNeeds(err)
	for s := range stateKey.All(f.job) {
		if s.teardown != nil {
			s.teardown.Abort(s.team.CheckAliveLocked(core.AnySource))
		}
		s.repeatBreak(err.Rank)
	}
	if network.IsUnreachable(err) {
		f.checkHostOf(err.Rank)
	}
}

// Leave makes sure that no member waits for a collective that this rank will never call,
// and that this rank's Destroy does not wait for a member that has gone.
func (f *feature) Leave(t *core.Team) (hasHandlers bool) {
	if !t.IsWorld() {
		stateKey.Get(t).actOnMissing()
		return false
	}
	if f.closing.Failed() { // the others will see this rank fail
		return false
	}
	for s := range stateKey.All(f.job) {
		s.announceClosing()
	}
	return false
}

func (f *feature) Count(t *core.Team, sum *core.Counts) {
	if stateKey.Get(t).brokenFrom != unbroken {
		sum.Broken++
	}
}

func (f *feature) Forget(t *core.Team) {
	s := stateKey.Get(t)
	if s == nil {
		return // it never formed
	}
	for x := range s.exchanges {
		if !x.active.Empty() {
			f.unfinished = slices.DeleteFunc(f.unfinished, (*Exchange).TransfersFinished)
			f.unfinished = append(f.unfinished, x)
		}
	}
	f.removeChild(s)
	s.unmapSegment()
	s.scratch = nil
}

func (f *feature) Shut() {
	for s := range stateKey.All(f.job) {
		s.failRemaining()
	}
}

func (f *feature) Abandon() {
	exchanges := f.unfinished
	if f.closing != nil {
		exchanges = append(exchanges, f.closing)
	}
	for s := range stateKey.All(f.job) {
		s.unmapSegment()
		exchanges = slices.AppendSeq(exchanges, s.exchanges)
	}
	for _, x := range exchanges {
		x.Abort(errs.ErrJobClosed)
		x.active.Abandon()
	}
}

func (f *feature) Describe(t *core.Team, r *waits.Rank) {
	s := stateKey.Get(t)
	r.Called[t.String()] = s.called
	s.describeStarted(r)
}

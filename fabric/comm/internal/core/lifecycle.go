package core

import (
	"iter"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A Lifecycle is how a feature takes part in failures, Destroy, Close and reports. The
// core loops over the features at each of those, and calls them with the lock held.
//
// Only Close ends the world. So where a method is told which team is ending, the world
// stands for the whole job.
type Lifecycle interface {
	// PeerFailed follows the first report that a rank has failed. If that was another rank's, it
	// also follows the fabric's: see [Job.HasStoppedLocked]. The rank may be this one, left out.
	PeerFailed(err *fabric.PeerError)

	// TeamRevoked follows the moment from which a team's calls give [Team.CheckRevokedLocked].
	TeamRevoked(t *Team)

	// CheckDestroy returns why the program may not destroy or release a team yet, or nil.
	CheckDestroy(t *Team) error

	// Leave follows this rank's call of Destroy or Close. It reports whether the program
	// has handlers, whose calls must be accepted until no member has work left.
	Leave(t *Team) (hasHandlers bool)

	// TeamShut follows the moment from which a team accepts no call.
	TeamShut(t *Team)

	// Idle reports whether the feature has nothing under way that ending t must wait for.
	Idle(t *Team) bool

	// Count adds the feature's termination counts for ending t.
	Count(t *Team, sum *Counts)

	// Forget drops the feature's state for a team that has been removed.
	Forget(t *Team)

	// Retired follows the freeing of a team's context. No living member uses the team any more.
	Retired(t *Team)

	// Shut follows the moment from which the job accepts no call.
	Shut()

	// Abandon follows the fabric's Close. The feature fails the operations that it still
	// has, and frees its memory.
	Abandon()

	// Describe adds what the feature is doing on a team to a report.
	Describe(t *Team, r *waits.Rank)
}

// Counts are one member's termination counts, or their sum over a team.
type Counts struct {
	Posted, Handled int64
	Blocked         int64 // posts that wait for their handler to be registered
	InTransit       int64 // messages sent and not yet received
	Held            int64 // sends whose results Close keeps back
	Open, Broken    int64 // members on which the team still takes calls, or is broken
}

// NopLifecycle is embedded by a feature for the methods that it has no use for.
type NopLifecycle struct{}

//revive:disable:exported // Lifecycle documents these.

func (NopLifecycle) PeerFailed(*fabric.PeerError) {}
func (NopLifecycle) TeamRevoked(*Team)            {}
func (NopLifecycle) CheckDestroy(*Team) error     { return nil }
func (NopLifecycle) Leave(*Team) bool             { return false }
func (NopLifecycle) TeamShut(*Team)               {}
func (NopLifecycle) Idle(*Team) bool              { return true }
func (NopLifecycle) Count(*Team, *Counts)         {}
func (NopLifecycle) Forget(*Team)                 {}
func (NopLifecycle) Retired(*Team)                {}
func (NopLifecycle) Shut()                        {}
func (NopLifecycle) Describe(*Team, *waits.Rank)  {}

//revive:enable:exported

// AddFeatureLocked registers a feature, from its function in [Config.Features].
func (j *Job) AddFeatureLocked(feature Lifecycle) { j.features = append(j.features, feature) }

// LeaveLocked tells the features that this rank has called Destroy, or on the world,
// Close. It reports whether the team must stay open for the program's handlers.
func (t *Team) LeaveLocked() (hasHandlers bool) {
	t.destroying = !t.IsWorld()
	for _, feature := range t.job.features {
		if feature.Leave(t) {
			hasHandlers = true
		}
	}
	return hasHandlers
}

// FeaturesIdleLocked reports whether every feature is [Lifecycle.Idle].
func (t *Team) FeaturesIdleLocked() bool {
	return !slices.ContainsFunc(t.job.features, func(feature Lifecycle) bool { return !feature.Idle(t) })
}

// CountsLocked returns this member's termination counts for Destroy, or on the world, Close.
func (t *Team) CountsLocked() (sum Counts) {
	if !t.isShutLocked() {
		sum.Open = 1
	}
	if !t.IsWorld() { // Close flushes instead
		sum.InTransit = t.inTransit
	} else {
		sum.Held = int64(len(t.job.closing.held))
	}
	for _, feature := range t.job.features {
		feature.Count(t, &sum)
	}
	return sum
}

// DescribeLocked adds the team's unfinished work to a report.
func (t *Team) DescribeLocked(r *waits.Rank) {
	t.worker.receives.listWaiting()
	for op := range t.active.All() {
		if op.request != nil && !op.HasWaiter() {
			r.Pending.Add(1, func() string { return op.Awaited().What })
		}
	}
	for _, feature := range t.job.features {
		feature.Describe(t, r)
	}
}

// A Key attaches a feature's state to a team, as a keyval does to an MPI communicator.
// State for the whole job is attached to the world. The worker's lock guards it.
type Key[T any] struct{ index int }

var keyCount int

// NewKey returns a new Key. It is for initialising a package's variables.
func NewKey[T any]() Key[T] {
	keyCount++
	return Key[T]{keyCount - 1}
}

// Get returns the team's value, or nil if none has been set.
func (k Key[T]) Get(t *Team) *T {
	value, _ := t.attributes[k.index].(*T)
	return value
}

// Set attaches a value to the team.
func (k Key[T]) Set(t *Team, value *T) { t.attributes[k.index] = value }

// All yields the values of those of a job's teams that have one.
func (k Key[T]) All(j *Job) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for t := range j.TeamsLocked() {
			if value := k.Get(t); value != nil && !yield(value) {
				return
			}
		}
	}
}

package rma

// Making a window. Each step is an allgather:
//
//	entries    each member's length and abilities, from which all choose the same routes
//	keys       of each member's region if the window is native, or else of each host's memory
//	outcomes   how each member's array is reached, or that it has none
//
// If a member has no room, all give up the window in step, and so the team is not broken.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/permit"
	"github.com/weft-hpc/weft/internal/host"
)

// maxMapped is how many windows a rank can hold in memory that is mapped for them. It is half of
// what Linux allows a process by default, past which the Go runtime itself would fail.
const maxMapped = 32768

// An entry is what a member tells the others before it allocates.
type entry struct {
	length int
	id     uint64
	abilities
	exhausted bool
}

// An outcome is what it tells them afterwards.
type outcome struct {
	shared    bool // its array is in its host's memory
	exhausted bool
}

// OpenLocked is the body of the collective that makes a window, with n elements here. It returns
// an error if some member has no room.
func (w *Window) OpenLocked(x *collective.Exchange, t *core.Team, n, elemSize int) (exhausted error) {
	f := featureKey.Get(t.Job().World())
	f.lastID++
	w.feature, w.team, w.id, w.elemSize = f, t, f.lastID, elemSize

	ownErr := w.checkRoomLocked(n)
	own := entry{length: n, id: w.id, abilities: w.ownAbilitiesLocked(x), exhausted: ownErr != nil}
	entries := collective.AllgatherValue(x, own)
	if x.Failed() {
		return nil
	}
	if rank := slices.IndexFunc(entries, func(e entry) bool { return e.exhausted }); rank >= 0 {
		return noRoom(rank, ownErr)
	}
	w.targets = make([]target, t.Size())
	for rank, e := range entries {
		if !x.Require(datatype.CheckStated(rank, e.length, elemSize)) {
			return nil
		}
		w.targets[rank] = target{length: e.length, id: e.id}
	}

	ownErr = w.allocateLocked(x, entries)
	if w.shared != nil {
		defer w.shared.seal()
	}
	if !x.Require(t.CheckOpenLocked()) { // the job may have closed meanwhile
		w.releaseLocked()
		return nil
	}
	f.add(w) // from here on peers may use it, so after a failure it stays until its team has retired
	outcomes := collective.AllgatherValue(x, outcome{shared: w.shared != nil, exhausted: ownErr != nil})
	if !x.Require(t.CheckOpenLocked()) {
		return nil
	}
	if rank := slices.IndexFunc(outcomes, func(o outcome) bool { return o.exhausted }); rank >= 0 {
		w.releaseLocked()
		return noRoom(rank, ownErr)
	}
	w.mapTargets(outcomes)
	f.unfreed[t]++
	return nil
}

// checkRoomLocked returns why this member can be seen to have no room for n elements, or nil.
func (w *Window) checkRoomLocked(n int) error {
	if w.feature.mapped >= maxMapped {
		return fmt.Errorf("%w: a rank can hold %d windows", host.ErrExhausted, maxMapped)
	}
	if err := host.CheckMemory(datatype.MulAdd(n, w.elemSize, 0)); err != nil {
		return fmt.Errorf("%d elements of %d bytes: %w", n, w.elemSize, err)
	}
	return nil
}

// noRoom returns a member's error for a window that some rank has no room for: its own, if it has one.
func noRoom(rank int, own error) error {
	switch {
	case own == nil:
		return fmt.Errorf("%w: rank %d has no room for the window", host.ErrExhausted, rank)
	case errors.Is(own, host.ErrExhausted):
		return own
	}
	return fmt.Errorf("%w: %w", host.ErrExhausted, own)
}

// size returns the bytes of a member's array.
func (w *Window) size(rank int) int { return w.targets[rank].length * w.elemSize }

// allocateLocked gives this member its array, or returns why it cannot. Either way it takes part
// in the exchange of keys.
func (w *Window) allocateLocked(x *collective.Exchange, entries []entry) (err error) {
	if atomics, ok := commonNative(entries); ok {
		w.usePrivatePermits()
		return w.allocateNativeLocked(x, atomics)
	}
	w.shareLocked(x, entries)
	if w.shared != nil {
		return nil
	}
	w.usePrivatePermits()
	x.WithoutLock(func() { err = w.allocatePrivate() })
	return err
}

// allocatePrivate gives the window memory that peers reach by messages.
func (w *Window) allocatePrivate() error {
	size := w.size(w.team.Rank())
	words, err := datatype.Allocate[uint64]((size + 7) / 8) // which are aligned for any element
	if err == nil && size > 0 {
		w.local = datatype.Bytes(words)[:size]
	}
	return err
}

// usePrivatePermits is for an array that no other rank maps.
func (w *Window) usePrivatePermits() {
	w.permits = permit.New(datatype.Bytes(make([]uint64, permit.Size(1)/8)), 1, 0)
	w.own().array = w.permits.Array(0)
}

// exchangeKeys returns every member's key, which may be empty, or nil if the collective has failed.
func exchangeKeys(x *collective.Exchange, own []byte) [][]byte {
	sizes := collective.AllgatherValue(x, len(own))
	if x.Failed() {
		return nil
	}
	keys := collective.AllgatherCounted(x, own, sizes)
	if x.Failed() {
		return nil
	}
	return keys
}

// mapTargets notes the arrays that this rank reaches as memory.
func (w *Window) mapTargets(outcomes []outcome) {
	if w.native != nil {
		return
	}
	w.own().memory = w.local
	if w.shared == nil {
		return
	}
	for index, rank := range w.shared.members {
		if outcomes[rank].shared {
			w.targets[rank].shared = true
			w.targets[rank].memory = w.shared.array(index, w.size(rank))
			w.targets[rank].array = w.permits.Array(index)
		}
	}
}

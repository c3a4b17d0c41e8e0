package rma

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/gate"
	"github.com/weft-hpc/weft/fabric/comm/internal/permit"
)

// A Window is one member's hold on a window. Its exported methods take a nil Window, or one
// that was never opened, and return an error.
type Window struct {
	// These do not change once the window is open.
	feature  *feature
	team     *core.Team
	id       uint64
	elemSize int
	traced   bool
	local    []byte
	targets  []target
	permits  *permit.Table
	shared   *hostMemory  // nil unless the array is in memory that others map
	native   *nativeState // nil unless the fabric's own operations are used

	gate      gate.Gate   // entered to touch mapped memory; closed when calls are refused
	disturbed atomic.Bool // a member has failed, the team is revoked, or the job is traced

	// The worker's lock guards the rest, and each target's counts and mode.
	freed     bool             // the program has called Free
	released  bool             // the memory has gone
	active    core.List        // this rank's accesses
	serving   core.List        // messages into and out of its own array
	unflushed map[int]struct{} // the targets that may need a flush
	locks     lockState
}

// A target is one member's array.
type target struct {
	length int          // in elements
	id     uint64       // the owner's id for the window
	memory []byte       // nil if it is not mapped, or is empty
	shared bool         // it is in memory that this member shares with its owner
	array  permit.Array // if it is mapped, or this member's

	byMessage, byFabric flushCounts
	mode                mode // in a native window, the last that this member has set or found
}

var (
	errNilWindow   = errs.Invalidf("the window is nil")
	errWindowFreed = fmt.Errorf("the window is freed (%w)", errs.ErrClosed)
)

func (w *Window) unset() bool { return w == nil || w.team == nil }

// own returns this member's array.
func (w *Window) own() *target { return &w.targets[w.team.Rank()] }

// Local implements comm.Window.Local.
func Local[T any](w *Window) []T {
	if w.unset() || w.gate.Closed() {
		return nil
	}
	return elements[T](w.local, w.own().length)
}

// Shared implements comm.Window.Shared.
func Shared[T any](w *Window, rank int) ([]T, bool) {
	if w.unset() || w.gate.Closed() || !w.team.Has(rank) {
		return nil, false
	}
	switch target := &w.targets[rank]; {
	case rank == w.team.Rank():
		return elements[T](w.local, target.length), true
	case target.shared:
		return elements[T](target.memory, target.length), true
	}
	return nil, false
}

// elements returns an array of this length, which has no memory if T has no size.
func elements[T any](memory []byte, length int) []T {
	if datatype.Size[T]() == 0 {
		return make([]T, length)
	}
	return datatype.Elements[T](memory)
}

// Free implements comm.Window.Free. If its collective fails, the window takes no more calls, but
// keeps its memory until its team has retired.
func (w *Window) Free(ctx context.Context) error {
	operation := collective.FreeWindow.String()
	if w.unset() {
		return fmt.Errorf("%s: %w", operation, errNilWindow)
	}
	worker := w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	if w.freed {
		return w.team.Wrap(operation, errWindowFreed)
	}
	if err := w.team.CheckNotShutLocked(); err != nil {
		return w.team.Wrap(operation, err)
	}
	w.drain() // or the next holder of a lock could meet an access of this rank's
	w.freed = true
	w.giveUpLocksLocked(errWindowFreed)
	w.feature.unfreed[w.team]--
	err := w.runLocked(ctx, collective.FreeWindow, func(x *collective.Exchange) {
		w.fenceLocked(x)
		if x.WaitUntil(w.serving.Empty) {
			w.releaseLocked()
		}
	})
	if err != nil && w.team.CheckNotShutLocked() == nil {
		w.flushInBackgroundLocked()
	}
	return err
}

// whileOpen calls f with the lock held, or else returns why the window takes no calls.
func (w *Window) whileOpen(operation string, f func() error) error {
	if w.unset() {
		return fmt.Errorf("%s: %w", operation, errNilWindow)
	}
	worker := w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	if err := w.checkOpenLocked(); err != nil {
		return w.team.Wrap(operation, err)
	}
	return f()
}

// withMember is whileOpen for a call that names a member, which must be alive, and moves no data.
// For ProcNull it does not call f.
func (w *Window) withMember(ctx context.Context, verb *core.Verb, rank int, f func() error) error {
	a := w.newAccess(verb, nil, 0, rank, 0)
	if err := a.check(ctx); err != nil {
		return err
	}
	worker := w.team.Worker()
	worker.Lock()
	defer worker.Unlock()
	err := w.checkOpenLocked()
	if err == nil && rank != core.ProcNull {
		err = w.team.CheckAliveLocked(rank)
	}
	if err != nil || rank == core.ProcNull {
		return a.call.Wrap(err)
	}
	return f()
}

// runLocked runs a collective that the members must call on the same window.
func (w *Window) runLocked(ctx context.Context, kind collective.Kind, body func(*collective.Exchange)) error {
	p := collective.Plan{Signature: collective.SignatureOf(kind)}
	p.Detail = w.targets[0].id
	return collective.RunLocked(ctx, w.team, &p, body)
}

// checkOpenLocked returns why the window takes no more calls, or nil.
func (w *Window) checkOpenLocked() error {
	if w.freed {
		return errWindowFreed
	}
	return w.team.CheckOpenLocked()
}

// drain refuses further calls, and waits for those that are touching mapped memory.
func (w *Window) drain() {
	w.gate.Drain()
	w.permits.Close()
}

// releaseLocked gives up the memory, which no peer will ask for again.
func (w *Window) releaseLocked() {
	if w.released {
		return
	}
	w.released = true
	w.drain()
	w.feature.remove(w)
	if w.shared != nil {
		w.shared.Close()
	}
	if w.native != nil {
		w.releaseNativeLocked()
	}
}

// hasMapping reports whether the window costs the process a mapping.
func (w *Window) hasMapping() bool { return w.shared != nil || w.native != nil }

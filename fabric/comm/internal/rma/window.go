package rma

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/gate"
	"github.com/weft-hpc/weft/internal/host"
)

// A Window is one member's hold on a window. Its exported methods take a nil Window, or one
// that was never opened, and return an error.
type Window struct {
	// These do not change once the window is open.
	feature  *feature
	team     *core.Team
	id       uint64
	elemSize int
	local    []byte
	targets  []target
	mappings []fabric.Mapping
	native   *nativeState // nil unless the fabric's own operations are used

	gate gate.Gate // entered to touch mapped memory; closed when calls are refused

	// The worker's lock guards the rest, and each target's counts.
	freed     bool
	active    core.List        // this rank's accesses
	serving   core.List        // messages into and out of its own array
	unflushed map[int]struct{} // the targets that may need a flush
}

// A target is one member's array.
type target struct {
	length int    // in elements
	id     uint64 // the owner's id for the window
	memory []byte // nil if it is not mapped

	byMessage, byFabric flushCounts
}

var (
	errNilWindow   = errs.Invalidf("the window is nil")
	errWindowFreed = fmt.Errorf("the window is freed (%w)", errs.ErrClosed)
)

func (w *Window) unset() bool { return w == nil || w.team == nil }

// A windowEntry is what each member tells the others of its array.
type windowEntry struct {
	length, keySize int
	id              uint64
}

// OpenLocked is the body of the collective that makes a window, with n elements here.
func (w *Window) OpenLocked(x *collective.Exchange, t *core.Team, n, elemSize int) {
	f := featureKey.Get(t.Job().World())
	w.feature, w.team, w.elemSize = f, t, elemSize
	key, shared, allocateErr := w.allocateLocked(x, n*elemSize)
	if err := t.CheckOpenLocked(); err != nil { // the job has closed meanwhile
		w.releaseLocked()
		x.Abort(err)
		return
	}
	f.lastID++
	w.id = f.lastID
	f.windows[w.id] = w // from here on peers may use it, so after a failure it stays until Close
	if shared != nil {
		defer shared.Seal()
	}

	entries := collective.AllgatherValue(x, windowEntry{n, len(key), w.id})
	// Every member has now tried to allocate. Each that failed reports its own cause, even
	// if another has already broken the team.
	x.Override(allocateErr)
	if x.Failed() {
		return
	}
	w.targets = make([]target, t.Size())
	keySizes := make([]int, t.Size())
	for rank, e := range entries {
		if !x.Require(datatype.CheckStated(rank, e.length, elemSize)) {
			return
		}
		w.targets[rank] = target{length: e.length, id: e.id}
		keySizes[rank] = e.keySize
	}
	keys := collective.AllgatherCounted(x, key, keySizes)
	if x.Failed() {
		return
	}
	if w.native != nil {
		w.native.keys = keys
	} else {
		w.targets[t.Rank()].memory = w.local
		w.mapPeersLocked(x, keys)
		x.Member.Barrier() // before any owner seals its memory
	}
	if !x.Failed() {
		f.unfreed[t]++
	}
}

// allocateLocked gives the window its memory, and returns the key by which peers reach that.
// Shared is not nil if they can map it.
func (w *Window) allocateLocked(x *collective.Exchange, size int) (key []byte, shared fabric.Shared, err error) {
	worker := w.team.Worker()
	common := w.agreeLocked(x)
	if worker.Stopped() { // while the members agreed
		return nil, nil, nil
	}
	if common.isNative() {
		key, err = w.allocateNativeLocked(size, common.atomics)
		return key, nil, err
	}
	if size == 0 {
		return nil, nil, nil
	}
	mapper := worker.Mapper()
	x.WithoutLock(func() {
		if mapper != nil {
			shared, err = mapper.Share(size)
		}
		exhausted := errors.Is(err, host.ErrExhausted) // as by "ulimit -f", which does not apply to the heap
		if exhausted {
			w.team.Job().Logger().Debug("a window cannot be shared", "team", w.team, "reason", err)
		}
		if mapper == nil || exhausted || errors.Is(err, errors.ErrUnsupported) {
			shared, err = nil, w.allocatePrivate(size)
		}
	})
	if err != nil || shared == nil {
		return nil, nil, err
	}
	w.local, w.mappings = shared.Bytes(), []fabric.Mapping{shared}
	return shared.Key(), shared, nil
}

// allocatePrivate gives the window memory that peers reach by messages.
func (w *Window) allocatePrivate(size int) error {
	words, err := datatype.Allocate[uint64]((size + 7) / 8) // which are aligned for any element
	if err == nil {
		w.local = datatype.Bytes(words)[:size]
	}
	return err
}

// mapPeersLocked maps every member's memory that it can.
func (w *Window) mapPeersLocked(x *collective.Exchange, keys [][]byte) {
	t := w.team
	mapper := t.Worker().Mapper()
	for i := 1; mapper != nil && i < t.Size() && !x.Failed(); i++ {
		rank := (t.Rank() + i) % t.Size()
		if len(keys[rank]) == 0 {
			continue
		}
		var m fabric.Mapping
		var err error
		x.WithoutLock(func() { m, err = mapper.Map(x.Context(), keys[rank]) })
		if size := w.targets[rank].length * w.elemSize; err == nil && len(m.Bytes()) < size {
			err = errs.Protocolf("its key is to %d bytes of %d", len(m.Bytes()), size)
			m.Close()
		}
		switch {
		case err != nil:
			t.Job().Logger().Debug("a window is reached by messages", "team", t, "member", rank, "reason", err)
		case t.Worker().Stopped():
			m.Close()
		default:
			w.targets[rank].memory = m.Bytes()
			w.mappings = append(w.mappings, m)
		}
	}
}

// Local implements comm.Window.Local.
func Local[T any](w *Window) []T {
	if w.unset() || w.gate.Closed() {
		return nil
	}
	if w.elemSize == 0 {
		return make([]T, w.targets[w.team.Rank()].length)
	}
	return datatype.Elements[T](w.local)
}

// Free implements comm.Window.Free.
func (w *Window) Free(ctx context.Context) error {
	return w.whileOpen(collective.FreeWindow.String(), func() error {
		w.gate.Close()
		w.freed = true
		w.feature.unfreed[w.team]--
		return w.runLocked(ctx, collective.FreeWindow, func(x *collective.Exchange) {
			// A native accumulate starts operations as it goes, which a fence would miss.
			x.WaitUntil(w.active.Empty)
			w.fenceLocked(x)
			if x.WaitUntil(w.serving.Empty) {
				w.releaseLocked()
			}
		})
	})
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

// releaseLocked gives up the memory, which no peer will ask for again.
func (w *Window) releaseLocked() {
	w.gate.Drain()
	for _, m := range w.mappings {
		m.Close()
	}
	w.mappings = nil
	if w.native != nil {
		w.releaseNativeLocked()
	}
	delete(w.feature.windows, w.id)
}

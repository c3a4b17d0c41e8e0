package comm

// A member's window is reached in one of three ways: as mapped memory, by the
// fabric's own operations (native.go), or by messages that its owner serves
// (access.go). The first and last use the processor's atomics, so one window
// may mix them. Native atomics are not atomic against those, so a window that
// uses them does so for every member, the owner included.

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/gate"
	"github.com/weft-hpc/weft/internal/host"
)

// A Window is an array on each member of a team, which the others read and
// write with no call by its owner. Offsets count elements. A range outside the
// target's array gives [ErrInvalid] and touches nothing, and an access to
// [ProcNull] does nothing.
//
// Operations are unordered until a flush. Atomics are atomic against each
// other from any rank, the owner included, but not against puts, gets or
// [Window.Local]. If a context ends an access that has started, the error is an
// [*InFlightError], and the access still takes effect.
type Window[T any] struct {
	window
}

type window struct {
	// These do not change once the window is made.
	team     *Team
	id       uint64
	elem     int
	local    []byte
	targets  []target
	mappings []fabric.Mapping
	native   *nativeState // nil unless the fabric's own operations are used

	gate gate.Gate // closed when calls are refused; entered to touch mapped memory

	// The job's lock guards the rest, and each target's ledgers.
	freed   bool
	active  operationList    // this rank's accesses
	serving operationList    // messages into and out of its own array
	dirty   map[int]struct{} // targets that may need a flush
}

// A target is one member's array.
type target struct {
	length int    // in elements
	id     uint64 // its owner's for the window
	memory []byte // nil if it is not mapped

	byMessage, byFabric ledger
}

// windowTable is the job's share of the state.
type windowTable struct {
	all     map[uint64]*window // those that hold memory, by id
	lastID  uint64
	inflows map[int]*inflow // by the origin's job rank
	anyDead atomic.Bool     // read without the lock
}

var (
	errNilWindow   = invalidf("the window is nil")
	errWindowFreed = fmt.Errorf("the window is freed (%w)", ErrClosed)
)

// NewWindow makes a window with n zeroed elements on this member. It is
// collective, and n may differ by member. More than the host's memory, or than
// a limit on this process allows, gives [ErrExhausted].
func NewWindow[T any](ctx context.Context, t *Team, n int) (*Window[T], error) {
	p := planVarying[T](kindNewWindow, nil)
	if n < 0 {
		p.refuse(invalidf("a window of %d elements", n))
	} else if err := host.CheckMemory(mulAdd(n, p.elem, 0)); err != nil {
		p.refuse(fmt.Errorf("%d elements of %d bytes: %w", n, p.elem, err))
	}
	w := &Window[T]{window{team: t, elem: p.elem}}
	if err := t.collective(ctx, &p, func(x *exchange) { w.open(x, n) }); err != nil {
		return nil, err
	}
	return w, nil
}

// A windowEntry is what each member says of its array.
type windowEntry struct {
	length, keySize int
	id              uint64
}

// open is the collective that makes a window.
func (w *window) open(x *exchange, n int) {
	t, j := w.team, w.team.job
	key, shared, refusal := w.allocate(x, n*w.elem)
	if err := t.closed(); err != nil { // the job has closed meanwhile
		w.release()
		x.abort(err)
		return
	}
	if j.windows.all == nil {
		j.windows.all, j.windows.inflows = make(map[uint64]*window), make(map[int]*inflow)
	}
	j.windows.lastID++
	w.id = j.windows.lastID
	j.windows.all[w.id] = w // from here on peers may use it, so after a failure it stays until Close
	if shared != nil {
		defer shared.Seal()
	}

	mine, entries := windowEntry{n, len(key), w.id}, make([]windowEntry, t.Size())
	x.member.Allgather(bytesOf(entries), bytesOfValue(&mine), algorithm.EqualBlocks(sizeOf[windowEntry]()))
	if refusal != nil {
		// Every member has now tried to allocate. Each that failed reports its own
		// cause, even if another has already broken the team.
		x.abort(refusal)
		x.err = refusal
	}
	if x.err != nil {
		return
	}
	w.targets = make([]target, t.Size())
	sizes := make([]int, t.Size())
	for i, e := range entries {
		if !x.proceeds(checkStated(i, e.length, w.elem)) {
			return
		}
		w.targets[i], sizes[i] = target{length: e.length, id: e.id}, e.keySize
	}
	packed, keys, err := allocateBlocks[byte](sizes)
	if !x.proceeds(err) {
		return
	}
	if x.member.Allgather(packed, key, x.blocksOf(sizes, 1)); x.err != nil {
		return
	}
	if w.native != nil {
		w.native.keys = keys
	} else {
		w.targets[t.rank].memory = w.local
		w.mapPeers(x, keys)
		x.member.Barrier() // before any owner seals its memory
	}
	if x.err == nil {
		t.windows++
	}
}

// allocate gives the window its memory, and returns the key for peers.
func (w *window) allocate(x *exchange, size int) (key []byte, shared fabric.Shared, err error) {
	j := w.team.job
	mapper, mappable := j.backEnd.(fabric.Mapper)
	if rma, ok := j.backEnd.(fabric.RMA); ok && !mappable {
		key, err = w.allocateNative(rma, size)
		return key, nil, err
	}
	if size == 0 {
		return nil, nil, nil
	}
	x.withoutLock(func() {
		if mappable {
			shared, err = mapper.Share(size)
		}
		if errors.Is(err, ErrExhausted) { // as by "ulimit -f", which does not apply to the heap
			j.logger.Debug("a window cannot be shared", "team", w.team, "reason", err)
		}
		if !mappable || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, ErrExhausted) {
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
func (w *window) allocatePrivate(size int) error {
	words, err := allocate[uint64]((size + 7) / 8)
	if err == nil {
		w.local = bytesOf(words)[:size]
	}
	return err
}

// mapPeers maps every member's memory that can be.
func (w *window) mapPeers(x *exchange, keys [][]byte) {
	t, j := w.team, w.team.job
	mapper, ok := j.backEnd.(fabric.Mapper)
	for i := 1; ok && i < t.Size() && x.err == nil; i++ {
		rank := (t.rank + i) % t.Size()
		if len(keys[rank]) == 0 {
			continue
		}
		var m fabric.Mapping
		var err error
		x.withoutLock(func() { m, err = mapper.Map(x.ctx, keys[rank]) })
		if size := w.targets[rank].length * w.elem; err == nil && len(m.Bytes()) < size {
			err = protocolErrorf("its key is to %d bytes of %d", len(m.Bytes()), size)
			m.Close()
		}
		switch {
		case err != nil:
			j.logger.Debug("a window is reached by messages", "team", t, "member", rank, "reason", err)
		case j.state == jobClosed:
			m.Close()
		default:
			w.targets[rank].memory, w.mappings = m.Bytes(), append(w.mappings, m)
		}
	}
}

// Local returns this member's own array, which is valid until Free or
// [Job.Close]. What others have written is there after synchronising, as with
// [Window.Fence], or a flush and then a message.
func (w *Window[T]) Local() []T {
	if w.core() == nil || w.gate.Closed() {
		return nil
	}
	if w.elem == 0 {
		return make([]T, w.targets[w.team.rank].length)
	}
	return elementsOf[T](w.local)
}

// core returns nil for a window that NewWindow did not make.
func (w *Window[T]) core() *window {
	if w == nil || w.team == nil {
		return nil
	}
	return &w.window
}

// Free flushes the window and releases it. It is collective. If it fails, the
// window counts as freed all the same, and its memory lasts until [Job.Close].
func (w *Window[T]) Free(ctx context.Context) error { return w.core().free(ctx) }

func (w *window) free(ctx context.Context) error {
	if w == nil {
		return fmt.Errorf("free window: %w", errNilWindow)
	}
	t, p := w.team, newPlan(kindFree)
	d := t.job.driver
	d.Lock()
	defer d.Unlock()
	if err := w.closed(); err != nil {
		return t.wrap(p.kind.String(), err)
	}
	w.gate.Close()
	w.freed = true
	t.windows--
	return w.collective(ctx, &p, func(x *exchange) {
		// A native accumulate starts operations as it goes, which a fence would miss.
		x.waitUntil(&d.Activity, func() bool { return w.active.first == nil })
		if w.fence(x); x.waitUntil(&d.Activity, func() bool { return w.serving.first == nil }) {
			w.release()
		}
	})
}

// collective runs one that the members must call on the same window. The caller
// holds the lock.
func (w *window) collective(ctx context.Context, p *plan, body func(*exchange)) error {
	p.detail = w.targets[0].id
	seq, err := w.team.admit(ctx, p)
	if err != nil {
		return err
	}
	return w.team.execute(ctx, seq, p, body)
}

// closed returns why the window takes no more calls, or nil.
func (w *window) closed() error {
	if w.freed {
		return errWindowFreed
	}
	return w.team.closed()
}

// release gives up the memory, which no peer will ask for again.
func (w *window) release() {
	w.gate.Drain()
	for _, m := range w.mappings {
		m.Close()
	}
	if w.native != nil {
		w.releaseNative()
	}
	w.mappings = nil
	delete(w.team.job.windows.all, w.id)
}

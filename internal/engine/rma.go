package engine

// One-sided access. The link says when each access has taken effect, so a flush sends nothing:
// it only waits until the puts and atomics before it have ended.

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/freelist"
)

// An RMA is the [fabric.RMA] of an Engine that has a [link.Accessor]. A back end embeds it
// beside the Engine, whose Progress reports its Ops.
type RMA struct {
	engine   *Engine
	accessor link.Accessor

	regions    map[uintptr]link.Key
	remotes    map[fabric.Remote]remote
	lastHandle uintptr // of a region or a remote

	targets map[int]*target
	spare   freelist.List[access]
}

var _ fabric.RMA = (*RMA)(nil)

// A remote is an attached region. Its owner is connected on first use.
type remote struct {
	owner int
	key   link.Key
}

// A target is a peer whose memory this rank has accessed.
type target struct {
	endpoint  *endpoint
	flushes   flush.Queue[*flush.Call]
	unflushed bool  // a put or an atomic has started since the last flush
	lost      error // why a put or an atomic has failed for good; every later flush reports it
}

// An access is the record of a put, a get or an atomic that the link has.
type access struct {
	link.Access
	op     *fabric.Op // nil for a put that has completed early
	target *target
	group  flush.Group // of a put or an atomic
}

// NewRMA gives e one-sided access through one of its links.
func NewRMA(e *Engine, accessor link.Accessor) *RMA {
	e.accessor = accessor
	return &RMA{
		engine: e, accessor: accessor,
		regions: map[uintptr]link.Key{}, remotes: map[fabric.Remote]remote{}, targets: map[int]*target{},
	}
}

// Native implements [fabric.RMA].
func (r *RMA) Native(kind fabric.AtomicKind, width int) bool { return r.accessor.Native(kind, width) }

// Alloc implements [fabric.RMA].
func (r *RMA) Alloc(n int) (fabric.Region, error) {
	memory, key, err := r.accessor.Alloc(n)
	if err != nil {
		return fabric.Region{}, fmt.Errorf("allocating %d bytes of registered memory: %w", n, err)
	}
	r.lastHandle++
	r.regions[r.lastHandle] = key
	packed, _ := binary.Append(nil, binary.LittleEndian, key) // a Key has a fixed size
	return fabric.Region{Bytes: memory, Key: packed, Handle: r.lastHandle}, nil
}

// Free implements [fabric.RMA].
func (r *RMA) Free(region fabric.Region) {
	r.accessor.Free(r.regions[region.Handle])
	delete(r.regions, region.Handle)
}

// Attach implements [fabric.RMA].
func (r *RMA) Attach(owner int, packed []byte) (fabric.Remote, error) {
	var key link.Key
	if n, err := binary.Decode(packed, binary.LittleEndian, &key); err != nil || n != len(packed) {
		return 0, fmt.Errorf("a key of %d bytes, not %d", len(packed), binary.Size(key))
	}
	r.lastHandle++
	handle := fabric.Remote(r.lastHandle)
	r.remotes[handle] = remote{owner, key}
	return handle, nil
}

// Detach implements [fabric.RMA].
func (r *RMA) Detach(handle fabric.Remote) { delete(r.remotes, handle) }

// Put implements [fabric.RMA].
func (r *RMA) Put(op *fabric.Op, handle fabric.Remote, offset int) bool {
	return r.start(link.Put, op, handle, offset, fabric.Atomic{})
}

// Get implements [fabric.RMA].
func (r *RMA) Get(op *fabric.Op, handle fabric.Remote, offset int) bool {
	return r.start(link.Get, op, handle, offset, fabric.Atomic{})
}

// Atomic implements [fabric.RMA].
func (r *RMA) Atomic(op *fabric.Op, handle fabric.Remote, offset int, a fabric.Atomic) bool {
	return r.start(link.Atomic, op, handle, offset, a)
}

// start gives the link an access, and reports whether op has completed.
func (r *RMA) start(kind link.AccessKind, op *fabric.Op, handle fabric.Remote, offset int, update fabric.Atomic) (done bool) {
	region := r.remotes[handle]
	t := r.target(region.owner)
	op.Err = nil
	if t.endpoint.err != nil {
		op.Err = t.endpoint.err
		return true
	}
	a := r.spare.Get()
	if a.Done == nil {
		a.Done = func(err error) { r.end(a, err) }
	}
	a.Access = link.Access{Kind: kind, Peer: region.owner, Key: region.key, Offset: offset, Buf: op.Buf, Atomic: update, Done: a.Done}
	a.op, a.target = op, t
	if kind != link.Get {
		a.group, t.unflushed = t.flushes.Join(), true
	}
	copied := r.accessor.Start(&a.Access)
	if copied {
		a.op = nil
	}
	return copied
}

// target returns the record of a peer. A new one connects, so that the peer's death is noticed.
func (r *RMA) target(peer int) *target {
	t := r.targets[peer]
	if t == nil {
		t = &target{endpoint: r.engine.endpoint(peer)}
		r.targets[peer] = t
	}
	return t
}

// end takes the result of an access from the link.
func (r *RMA) end(a *access, err error) {
	t := a.target
	if err != nil && t.endpoint.err != nil {
		err = t.endpoint.err // which has the first cause
	}
	if a.op != nil {
		r.engine.complete(a.op, err)
	}
	if a.Kind != link.Get {
		if err != nil && (a.op == nil || errors.Is(err, fabric.ErrPeerFailed)) {
			t.lost = cmp.Or(t.lost, err)
		}
		t.flushes.Leave(a.group)
		t.endFlushes()
	}
	a.Buf, a.op, a.target = nil, nil, nil
	r.spare.Put(a)
}

// FlushRemote implements [fabric.RMA].
func (r *RMA) FlushRemote(op *fabric.Op) bool {
	call := r.engine.flushCalls.Begin(op)
	if op.Peer == fabric.AllPeers {
		for _, t := range r.targets {
			if t.unflushed || !t.flushes.Idle() {
				t.startFlush(call)
			}
		}
	} else if r.engine.endpoints.get(op.Peer) != nil {
		r.target(op.Peer).startFlush(call)
	}
	return call.End(nil) != nil
}

func (t *target) startFlush(call *flush.Call) {
	t.unflushed = false
	call.Add()
	t.flushes.Push(call)
	t.endFlushes()
}

// endFlushes ends the flushes that no longer wait for a put or an atomic. A peer that has closed
// in good order fails none of them, unless an access was lost.
func (t *target) endFlushes() {
	ep := t.endpoint
	for t.flushes.Ready() {
		err := t.lost
		if ep.err != nil && !ep.byeReceived {
			err = ep.err
		}
		ep.endFlush(t.flushes.Pop(), err)
	}
}

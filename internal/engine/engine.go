// Package engine makes a [fabric.Fabric] out of links that only carry frames.
// It matches tags, picks a protocol for each message, queues what cannot go
// yet, and bounds the memory that unmatched messages take.
//
// It imports fabric, link, bufpool, fastpath, fifo and freelist. It never asks what kind of
// link it is using: each connection states its limits and abilities.
//
// An Engine has no lock, since one goroutine at a time drives a Fabric. Only
// what is in host.go is reached from other goroutines.
package engine

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/freelist"
)

// Config is what an Engine is made from.
type Config struct {
	fabric.Config

	// EagerLimit is the largest standard send that a receiver takes before
	// it has a matching receive. It is at least every link's Push.
	EagerLimit int

	// UnmatchedLimit caps the memory for messages taken in that way.
	UnmatchedLimit int
}

// An Engine is one rank's Fabric, and the [link.Host] of its links.
type Engine struct {
	cfg     Config
	links   []link.Link
	connect func(peer int)
	polls   uint64
	leaving bool // Close has begun, so Progress calls nothing back

	endpoints endpointTable
	anyGone   bool // some endpoint has an error
	posted    [fabric.Channels]postedQueue
	unmatched [fabric.Channels]unmatchedQueue
	claimed   map[uintptr]*message
	lastClaim uintptr
	arbiter   fifo.Queue[*endpoint] // endpoints with something to send
	served    []*endpoint           // scratch for arbitrate
	flow      flowControl

	// What the next Progress has to report.
	done     []*fabric.Op
	failures []*fabric.PeerError

	inbox inbox
	stats counters

	spareSends    freelist.List[outbound]
	flushCalls    flush.Pool
	spareRecvs    freelist.List[inbound]
	spareMessages freelist.List[message]
	scratch       [offerSize]byte
}

// New returns an Engine that is ready to be its links' Host. It can be used as
// a Fabric after Start.
func New(cfg Config) *Engine {
	e := &Engine{cfg: cfg, claimed: make(map[uintptr]*message)}
	e.flow = newFlowControl(cfg.UnmatchedLimit, cfg.Size)
	e.inbox.closingWake = make(chan struct{}, 1)
	return e
}

// Start gives the Engine its links, which it polls and closes in this order.
// The Engine calls connect at most once for each peer, this rank included.
// That call must not block, and leads to [Engine.Connected] or
// [Engine.Failed], which it may call itself.
func (e *Engine) Start(connect func(peer int), links ...link.Link) {
	e.connect, e.links = connect, links
}

// Add gives the Engine a link that it has not needed to poll so far.
func (e *Engine) Add(l link.Link) { e.links = append(e.links, l) }

// PrefetchHint implements [link.Prefetcher]. It passes on the hint of the first link
// given to Start that keeps one, and otherwise returns a hint that names nothing.
func (e *Engine) PrefetchHint() *link.PrefetchHint {
	for _, l := range e.links {
		if p, ok := l.(link.Prefetcher); ok {
			return p.PrefetchHint()
		}
	}
	return new(link.PrefetchHint)
}

// Info implements [fabric.Fabric].
func (e *Engine) Info() fabric.Info {
	// A receiver never has room for a message near its whole unmatched limit.
	eager := min(e.cfg.EagerLimit, e.cfg.UnmatchedLimit/2-messageCost)
	return fabric.Info{Name: e.cfg.Name, Contexts: fabric.MaxContexts, EagerLimit: eager}
}

// Progress implements [fabric.Fabric].
func (e *Engine) Progress() (worked bool) {
	e.polls++
	if e.inbox.full.Load() {
		e.inbox.run()
		worked = true
	}
	// What is queued goes first, so that the peers can work while we do.
	queued := e.arbiter.Len() > 0
	if queued && e.arbitrate() {
		worked = true
	}
	for i := range e.links {
		if e.links[i].Poll() {
			worked = true
		}
	}
	if e.arbiter.Len() > 0 && !queued && e.arbitrate() {
		worked = true
	}
	// The callbacks run last, when no link is in the middle of anything, so
	// they are free to start more operations. Those may lengthen the lists.
	if len(e.done) > 0 && !e.leaving {
		for i := 0; i < len(e.done); i++ {
			op := e.done[i]
			e.done[i] = nil // or completedInline would find it, should Done start it again
			op.Done(op)
		}
		e.done, worked = e.done[:0], true
	}
	for len(e.failures) > 0 && !e.leaving {
		err := e.failures[0]
		e.failures, worked = e.failures[1:], true
		e.cfg.Failed(err)
	}
	return worked
}

// Arm implements [fabric.Fabric].
func (e *Engine) Arm() bool {
	// Links wake us only for connections that they have refused, so anything
	// that is queued must have been offered since room last appeared.
	if e.arbitrate() || len(e.done)+len(e.failures) > 0 {
		return false
	}
	for _, l := range e.links {
		if !l.Arm() {
			return false
		}
	}
	return !e.inbox.full.Load()
}

// What Op.Handle holds while an Op is pending, so that Cancel knows where to
// look.
const (
	handleFixed uintptr = iota // it cannot be withdrawn
	handlePosted
	handlePending
)

// Cancel implements [fabric.Fabric]. A send can be withdrawn until its
// envelope leaves.
func (e *Engine) Cancel(op *fabric.Op) bool {
	switch op.Handle {
	case handlePosted:
		if !e.posted[op.Channel].remove(op) {
			return false
		}
		e.stats.posted.add(-1)
		return true
	case handlePending:
		return e.endpoint(op.Peer).withdraw(op)
	}
	return false
}

// complete records an Op's result for the next Progress to report.
func (e *Engine) complete(op *fabric.Op, err error) {
	if op.Handle = handleFixed; err != nil || op.Err != nil { // spares the collector's barrier
		op.Err = err
	}
	e.done = append(e.done, op)
}

// completedInline reports whether the call that started op has also completed
// it, in which case the caller is told by the result and not by Done. Nothing
// completes after op within such a call, so it can only be last.
func (e *Engine) completedInline(op *fabric.Op) bool {
	n := len(e.done) - 1
	if n < 0 || e.done[n] != op {
		return false
	}
	e.done[n] = nil
	e.done = e.done[:n]
	return true
}

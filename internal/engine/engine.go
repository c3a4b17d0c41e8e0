package engine

import (
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/drive"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/match"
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
	drive.Loop
	cfg     Config
	links   []link.Link
	connect func(peer int)
	polls   uint64 // calls of Progress so far

	endpoints endpointTable
	anyFailed bool // some endpoint has an error
	dials     int  // endpoints that are dialing
	posted    [fabric.Channels]match.Posted
	unmatched [fabric.Channels]match.Unmatched[contents]
	claimed   map[uintptr]*message  // taken by Claim and not yet received, by handle
	lastClaim uintptr               // the last such handle
	arbiter   fifo.Queue[*endpoint] // endpoints with something to send
	served    []*endpoint           // scratch for arbitrate
	flow      flowControl
	watch     watch

	// For RecvDirect.
	latestSender int
	directTries  uint

	// What the next Progress has to report.
	done     []*fabric.Op
	failures []*fabric.PeerError

	closing bool // Close has begun, so Progress calls nothing back
	stats   counters

	views  viewTable
	fanOut fanOut

	spareSends    freelist.List[outbound]
	spareRecvs    freelist.List[inbound]
	spareMessages freelist.List[message]
	flushCalls    flush.Pool
	rtsPayload    [rtsSize]byte // scratch for sendRTS

	accessor link.Accessor // set by NewRMA
}

// New returns an Engine that is ready to be its links' Host. It can be used as
// a Fabric after Start.
func New(cfg Config) *Engine {
	flow := flowControl{limit: cfg.UnmatchedLimit, allowance: min(max(cfg.UnmatchedLimit/cfg.Size, initialCredit), maxAllowance)}
	e := &Engine{cfg: cfg, flow: flow, claimed: make(map[uintptr]*message)}
	e.watch.announcement.Done = e.watch.announce
	e.Init(cfg.Wake)
	return e
}

// Start gives the Engine its links, which it polls and closes in this order.
// The Engine calls connect at most once for each peer, this rank included.
// That call must not block, and leads to [Engine.Connected] or
// [Engine.Failed], which it may call itself.
func (e *Engine) Start(connect func(peer int), links ...link.Link) {
	e.connect, e.links = connect, links
}

// Add gives the Engine one more link, at any time after Start.
func (e *Engine) Add(l link.Link) { e.links = append(e.links, l) }

// PrefetchHint implements [link.Prefetcher]. It passes on the hint of the first link
// that keeps one, and otherwise returns a hint that names nothing. A caller asks once,
// so such a link must be there by the time that the fabric has opened.
func (e *Engine) PrefetchHint() *link.PrefetchHint {
	for _, l := range e.links {
		if p, ok := l.(link.Prefetcher); ok {
			return p.PrefetchHint()
		}
	}
	return new(link.PrefetchHint)
}

var _ link.Assistant = (*Engine)(nil)

// SetAssisting implements [link.Assistant]. A flush waits for every earlier send, unhurried or not, so
// the links go on assisting while there is one.
func (e *Engine) SetAssisting(on bool) {
	on = on || e.flushCalls.InUse()
	for _, l := range e.links {
		if a, ok := l.(link.Assistant); ok {
			a.SetAssisting(on)
		}
	}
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
	if e.Posted.Full() {
		e.runPosted()
		worked = true
	}
	// What is queued goes first, so that the peers can work while we poll. What the
	// poll itself queues goes after it, unless the endpoints have had their turn.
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
	if len(e.done)+len(e.failures) == 0 || e.closing {
		return worked
	}
	// The callbacks run last, when no link is in the middle of anything, so
	// they are free to start more operations. Those may lengthen the lists.
	for i := 0; i < len(e.done); i++ {
		op := e.done[i]
		e.done[i] = nil // Done may start op again, and completedInline must not find it here
		op.Done(op)
	}
	e.done = e.done[:0]
	for len(e.failures) > 0 {
		err := e.failures[0]
		e.failures = e.failures[1:]
		e.cfg.Failed(err)
	}
	return true
}

// Arm implements [fabric.Fabric].
func (e *Engine) Arm() bool {
	// A link wakes us for room only on a connection whose last Send was Busy. So try
	// whatever is queued once more before sleeping.
	if e.fetchAllEarly() || e.arbitrate() || len(e.done)+len(e.failures) > 0 {
		return false
	}
	for _, l := range e.links {
		if !l.Arm() {
			return false
		}
	}
	return !e.Posted.Full()
}

// Cancel implements [fabric.Fabric]. A send can be cancelled until its first frame
// leaves, and a receive until it matches.
func (e *Engine) Cancel(op *fabric.Op) bool {
	if e.posted[op.Channel%fabric.Channels].Remove(op) {
		e.stats.posted.add(-1)
		e.views.take(op)
		return true
	}
	ep := e.endpoints.get(op.Peer)
	return ep != nil && ep.cancelSend(op)
}

// complete records an Op's result for the next Progress to report.
func (e *Engine) complete(op *fabric.Op, err error) {
	if err != nil || op.Err != nil { // the test is cheaper than the store's write barrier
		op.Err = err
	}
	e.done = append(e.done, op)
}

// reportLastEarly moves the last Op that has completed, an unhurried send, ahead of all but other such sends.
// It may have ended long before whatever has led to this poll, such as a revocation of its team.
func (e *Engine) reportLastEarly() {
	last := len(e.done) - 1
	op := e.done[last]
	at := slices.IndexFunc(e.done, func(other *fabric.Op) bool { return other == op || other.Flags&link.Unhurried == 0 })
	copy(e.done[at+1:], e.done[at:last])
	e.done[at] = op
}

// completedInline reports whether the call that started op has also completed
// it. If so, it takes op off the done list, since the caller learns of that from the
// call's result and not from Done. Nothing completes after op within such a call, so
// op can only be last.
func (e *Engine) completedInline(op *fabric.Op) bool {
	n := len(e.done) - 1
	if n < 0 || e.done[n] != op {
		return false
	}
	e.done[n] = nil
	e.done = e.done[:n]
	return true
}

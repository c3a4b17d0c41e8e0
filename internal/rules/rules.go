// Package rules wraps a fabric, and panics when its caller breaks the calling rules
// that package fabric states. A real fabric trusts its caller, so without the
// wrapper such a fault shows as a rare crash in C, if at all.
//
// The wrapper takes no lock and uses no atomics. So it orders nothing for the race
// detector, which reports two calls that could have overlapped.
package rules

import (
	"context"
	"fmt"
	"iter"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/match"
)

// Enforced has every job of this process use [Enforce]. Only tests set it, before
// they start any.
var Enforced bool

// Enforce returns an Opener whose Fabric checks its calls, and passes them to the one
// that open makes. It has those of that fabric's optional interfaces that package comm
// would use.
func Enforce(open fabric.Opener) fabric.Opener {
	return func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		c := &checker{size: cfg.Size, pending: map[*fabric.Op]func(*fabric.Op){}, claimed: map[uintptr]int{}}
		c.onDone, c.onArrival = c.completed, c.announce
		failed := cfg.Failed
		cfg.Failed = func(err *fabric.PeerError) {
			c.beginCallback("Failed")
			defer c.endCallback()
			failed(err)
		}
		f, err := open(ctx, cfg)
		if err != nil || f == nil {
			return f, err
		}
		c.fabric, c.info = f, f.Info()
		return c.withOptionalInterfaces(), nil
	}
}

// A checker is the wrapper. Each of its methods checks a call, and passes it to the fabric.
type checker struct {
	fabric fabric.Fabric
	info   fabric.Info
	size   int

	running    string // the method that has been called and has not returned, if any
	inCallback bool   // Progress is calling Done or Failed, and running describes the calls that those make
	closed     bool   // Close has been called

	pending map[*fabric.Op]func(*fabric.Op) // with the Done that the caller gave each
	claimed map[uintptr]int                 // messages not yet received, by Handle
	onDone  func(*fabric.Op)                // c.completed, which stands in for the Done of every pending Op

	arrived   func(fabric.Envelope) // what the caller gave WatchUnmatched
	onArrival func(fabric.Envelope) // c.announce, which stands in for that
}

func (c *checker) withOptionalInterfaces() fabric.Fabric {
	mapper, maps := c.fabric.(fabric.Mapper) // whose methods have no rules
	inner, hasRMA := c.fabric.(fabric.RMA)
	_, lists := c.fabric.(fabric.Lister)
	rma := &rmaChecker{c, inner, map[fabric.Remote]int{}}
	switch {
	case maps && hasRMA && lists:
		return struct {
			*rmaChecker
			fabric.Mapper
			fabric.Lister
		}{rma, mapper, listChecker{c}}
	case maps && hasRMA:
		return struct {
			*rmaChecker
			fabric.Mapper
		}{rma, mapper}
	case maps && lists:
		return struct {
			listChecker
			fabric.Mapper
		}{listChecker{c}, mapper}
	case maps:
		return struct {
			*checker
			fabric.Mapper
		}{c, mapper}
	case hasRMA && lists:
		return struct {
			*rmaChecker
			fabric.Lister
		}{rma, listChecker{c}}
	case hasRMA:
		return rma
	case lists:
		return listChecker{c}
	}
	return c
}

func breach(format string, args ...any) {
	panic("breach of the Fabric's rules: " + fmt.Sprintf(format, args...))
}

// enter begins a call that may not follow Close.
func (c *checker) enter(method string) {
	if c.closed {
		breach("%s after Close", method)
	}
	c.enterAnyTime(method)
}

// enterAnyTime begins a call that may follow Close.
func (c *checker) enterAnyTime(method string) {
	if c.running != "" {
		breach("%s during %s", method, c.running)
	}
	c.running = method
}

// enterFromTop begins a call that a callback may not make.
func (c *checker) enterFromTop(method string) {
	if c.inCallback {
		breach("%s from a callback of Progress", method)
	}
	c.enter(method)
}

func (c *checker) leave() { c.running = "" }

func (c *checker) beginCallback(name string) {
	if c.running != "Progress" {
		breach("the fabric has called %s outside Progress", name)
	}
	c.running, c.inCallback = "", true
}

func (c *checker) endCallback() { c.running, c.inCallback = "Progress", false }

// start begins a call that starts an Op.
func (c *checker) start(method string, op *fabric.Op) {
	c.enter(method)
	if _, pending := c.pending[op]; pending {
		breach("%s of an Op that is pending", method)
	}
	if op.Done == nil {
		breach("%s of an Op with no Done", method)
	}
	c.pending[op], op.Done = op.Done, c.onDone
}

// started ends a call that began with start. done is its result, which started returns.
func (c *checker) started(op *fabric.Op, done bool) bool {
	if done {
		c.giveBack(op)
	}
	c.leave()
	return done
}

// giveBack returns an Op that has ended to its owner, with the owner's own Done.
func (c *checker) giveBack(op *fabric.Op) {
	done, pending := c.pending[op]
	if !pending {
		breach("the fabric has given back an Op that is not pending")
	}
	delete(c.pending, op)
	op.Done = done
}

func (c *checker) completed(op *fabric.Op) {
	c.beginCallback("Done")
	defer c.endCallback()
	c.giveBack(op)
	op.Done(op)
}

// checkPeer checks a rank. least is the lowest value allowed: -1 if it may be a wildcard.
func (c *checker) checkPeer(peer, least int) {
	if peer < least || peer >= c.size {
		breach("%s with peer %d in a job of %d", c.running, peer, c.size)
	}
}

func (c *checker) checkEnvelope(e fabric.Envelope, least int) {
	c.checkPeer(e.Peer, least)
	if e.Tag < least || e.Tag > fabric.MaxTag || e.Channel >= fabric.Channels || int(e.Context) >= c.info.Contexts {
		breach("%s with the envelope %+v", c.running, e)
	}
}

func (c *checker) Info() fabric.Info { return c.info }

func (c *checker) Send(op *fabric.Op) bool {
	c.start("Send", op)
	c.checkEnvelope(op.Envelope, 0)
	return c.started(op, c.fabric.Send(op))
}

func (c *checker) Recv(op *fabric.Op) bool {
	c.start("Recv", op)
	c.checkEnvelope(op.Envelope, fabric.AnySource)
	return c.started(op, c.fabric.Recv(op))
}

func (c *checker) Probe(want fabric.Envelope) (fabric.Message, bool) {
	c.enter("Probe")
	defer c.leave()
	c.checkEnvelope(want, fabric.AnySource)
	return c.fabric.Probe(want)
}

func (c *checker) Claim(want fabric.Envelope) (fabric.Message, bool) {
	c.enter("Claim")
	defer c.leave()
	c.checkEnvelope(want, fabric.AnySource)
	m, ok := c.fabric.Claim(want)
	if ok {
		c.claimed[m.Handle]++
	}
	return m, ok
}

func (c *checker) RecvClaimed(m fabric.Message, op *fabric.Op) bool {
	c.start("RecvClaimed", op)
	if !release(c.claimed, m.Handle) {
		breach("RecvClaimed of a message that is not claimed")
	}
	return c.started(op, c.fabric.RecvClaimed(m, op))
}

// release takes one from a handle's count, and reports whether there was one.
func release[H comparable](counts map[H]int, handle H) bool {
	held := counts[handle]
	if held > 1 {
		counts[handle]--
	} else {
		delete(counts, handle)
	}
	return held > 0
}

func (c *checker) Cancel(op *fabric.Op) bool {
	c.enter("Cancel")
	if _, pending := c.pending[op]; !pending {
		breach("Cancel of an Op that is not pending")
	}
	return c.started(op, c.fabric.Cancel(op))
}

func (c *checker) Flush(op *fabric.Op) bool {
	c.start("Flush", op)
	c.checkPeer(op.Peer, fabric.AllPeers)
	return c.started(op, c.fabric.Flush(op))
}

func (c *checker) Progress() bool {
	c.enterFromTop("Progress")
	defer c.leave()
	return c.fabric.Progress()
}

func (c *checker) Arm() bool {
	c.enterFromTop("Arm")
	defer c.leave()
	return c.fabric.Arm()
}

func (c *checker) Stats() fabric.Stats {
	c.enterAnyTime("Stats")
	defer c.leave()
	return c.fabric.Stats()
}

func (c *checker) Close(ctx context.Context) error {
	c.enterFromTop("Close")
	defer c.leave()
	c.closed = true
	return c.fabric.Close(ctx)
}

// PrefetchHint implements [link.Prefetcher].
func (c *checker) PrefetchHint() *link.PrefetchHint {
	if f, ok := c.fabric.(link.Prefetcher); ok {
		return f.PrefetchHint()
	}
	return new(link.PrefetchHint)
}

var _ link.Dialer = (*checker)(nil)

// Dialing implements [link.Dialer].
func (c *checker) Dialing() bool {
	f, ok := c.fabric.(link.Dialer)
	return ok && f.Dialing()
}

var _ link.Assistant = (*checker)(nil)

// SetAssisting implements [link.Assistant].
func (c *checker) SetAssisting(on bool) {
	if f, ok := c.fabric.(link.Assistant); ok {
		f.SetAssisting(on)
	}
}

// RecvDirect implements [link.DirectReceiver].
func (c *checker) RecvDirect(want *fabric.Envelope, buf []byte, maySpin func() bool) (size int, ok bool) {
	c.enterFromTop("RecvDirect")
	defer c.leave()
	c.checkEnvelope(*want, fabric.AnySource)
	if f, ok := c.fabric.(link.DirectReceiver); ok {
		return f.RecvDirect(want, buf, maySpin)
	}
	return 0, false
}

// HasTaker implements [link.DirectReceiver].
func (c *checker) HasTaker(peer int) bool {
	f, ok := c.fabric.(link.DirectReceiver)
	return ok && f.HasTaker(peer)
}

// MayHaveSentTo implements [link.PeerTracker].
func (c *checker) MayHaveSentTo(peer int) bool {
	c.enter("MayHaveSentTo")
	defer c.leave()
	f, ok := c.fabric.(link.PeerTracker)
	return !ok || f.MayHaveSentTo(peer)
}

// WatchUnmatched implements [match.Watcher].
func (c *checker) WatchUnmatched(arrived func(fabric.Envelope)) bool {
	c.enter("WatchUnmatched")
	defer c.leave()
	f, ok := c.fabric.(match.Watcher)
	c.arrived = arrived
	if arrived == nil {
		return ok && f.WatchUnmatched(nil)
	}
	return ok && f.WatchUnmatched(c.onArrival)
}

func (c *checker) announce(env fabric.Envelope) {
	c.beginCallback("a watcher")
	defer c.endCallback()
	c.arrived(env)
}

// A listChecker is a checker that is also a [fabric.Lister].
type listChecker struct{ *checker }

func (l listChecker) Unmatched(channel uint8) iter.Seq[fabric.Message] {
	return func(yield func(fabric.Message) bool) {
		l.enter("Unmatched")
		defer l.leave()
		l.fabric.(fabric.Lister).Unmatched(channel)(yield)
	}
}

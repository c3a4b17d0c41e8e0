package engine

// Flow control. A sender spends credit on each message that it sends unasked.
//
//	eager, or pushed offer  →
//	                        ←  credit
//
// The receiver renews credit as messages arrive, matched or not, for as long
// as its unmatched messages are within the limit. Past it the senders run dry
// and send only envelopes, so the receiver holds at most the limit, plus one
// allowance from each peer (which takes up to twice its size in buffers), plus
// a record for each envelope. Frames are always read, so nothing stalls behind
// unmatched data.

import "fmt"

const (
	// initialCredit is what every endpoint starts with, by convention.
	initialCredit = 128 << 10
	// maxAllowance is enough to keep a fast network busy.
	maxAllowance = 4 << 20
)

// creditFor returns the price of a message.
func creditFor(size int) int { return messageCost + size }

type flowControl struct {
	limit     int
	allowance int   // the credit that each peer is topped up to
	held      gauge // memory in unmatched messages
	starved   []*endpoint
}

func newFlowControl(limit, ranks int) flowControl {
	return flowControl{limit: limit, allowance: min(max(limit/ranks, initialCredit), maxAllowance)}
}

func (f *flowControl) hasRoom(size int) bool { return f.held.now+size <= f.limit }

// spend accounts for what the peer has sent unasked, and reports whether its credit
// is now low.
func (ep *endpoint) spend(price int) (low bool) {
	ep.lent -= price
	return ep.lowAfter(0)
}

func (ep *endpoint) lowAfter(price int) bool { return 2*(ep.lent-price) < ep.engine.flow.allowance }

// replenish sees to a peer whose credit is low. It reports false if the peer has
// overspent, and so has been dropped.
func (ep *endpoint) replenish() bool {
	if ep.lent < 0 {
		ep.violation(fmt.Errorf("a message with no credit for it, %d bytes short", -ep.lent))
		return false
	}
	ep.renew()
	return true
}

// renew tops up the peer's credit now, or once there is room.
func (ep *endpoint) renew() {
	f := &ep.engine.flow
	switch {
	case f.held.now < f.limit:
		ep.sendControl(kindCredit, f.allowance-ep.lent, 0)
		ep.lent = f.allowance
	case !ep.starved:
		ep.starved = true
		f.starved = append(f.starved, ep)
	}
}

// release accounts for unmatched memory that has been freed. Senders are let
// loose again only when a good part of the limit is free, so that a full
// receiver does not switch at every message.
func (f *flowControl) release(bytes int) {
	f.held.add(-bytes)
	if len(f.starved) == 0 || f.held.now >= f.limit-f.limit/8 {
		return
	}
	for _, ep := range f.starved {
		ep.starved = false
		ep.renew()
	}
	f.starved = f.starved[:0]
}

func (ep *endpoint) onCredit(n int) error {
	if n > maxAllowance-ep.credit {
		return fmt.Errorf("%d bytes of credit on top of %d", n, ep.credit)
	}
	ep.credit += n
	return nil
}

package engine

// Flow control. A sender spends credit on each message whose data it sends unasked.
//
//	sender                   receiver
//	eager, or pushed RTS  →
//	                      ←  credit, once half of the allowance is spent
//
// The receiver renews credit as messages arrive, matched or not, for as long as its
// unmatched messages are within the limit. Past the limit the senders run out of credit,
// and send only an RTS for each message. So the receiver holds at most the limit, plus
// one allowance from each peer (which takes up to twice its size in buffers), plus a
// record for each RTS. It always reads frames, so nothing stalls behind unmatched data.

import "fmt"

const (
	// initialCredit is what both ends of a connection assume at its start.
	initialCredit = 128 << 10
	// maxAllowance is enough to keep a fast network busy.
	maxAllowance = 4 << 20
)

// creditFor returns the credit that a message of this size takes.
func creditFor(size int) int { return messageCost + size }

type flowControl struct {
	limit     int         // on held
	allowance int         // the credit that each peer is topped up to
	held      gauge       // bytes of memory in unmatched messages
	starved   []*endpoint // peers whose credit is to be renewed once there is room
}

func (f *flowControl) hasRoom(size int) bool { return f.held.now+size <= f.limit }

// creditLowAfter reports whether the peer's credit needs renewing once it has spent this much.
func (ep *endpoint) creditLowAfter(spent int) bool {
	return 2*(ep.peerCredit-spent) < ep.engine.flow.allowance
}

// charge accounts for credit that the peer has spent. If the peer did not have that much,
// charge fails the peer and reports false.
func (ep *endpoint) charge(spent int) bool {
	ep.peerCredit -= spent
	if ep.peerCredit < 0 {
		ep.protocolError(fmt.Errorf("a message with no credit for it, %d bytes short", -ep.peerCredit))
		return false
	}
	if ep.creditLowAfter(0) {
		ep.renewCredit()
	}
	return true
}

// renewCredit tops up the peer's credit now, or once there is room.
func (ep *endpoint) renewCredit() {
	f := &ep.engine.flow
	switch {
	case f.held.now < f.limit:
		ep.sendControl(kindCredit, f.allowance-ep.peerCredit, 0)
		ep.peerCredit = f.allowance
	case !ep.starved:
		ep.starved = true
		f.starved = append(f.starved, ep)
	}
}

// release accounts for unmatched memory that has been freed. Starved peers get credit
// again only when an eighth of the limit is free, so that a full receiver does not stop
// and start them at every message.
func (f *flowControl) release(bytes int) {
	f.held.add(-bytes)
	if len(f.starved) == 0 || f.held.now >= f.limit-f.limit/8 {
		return
	}
	for _, ep := range f.starved {
		ep.starved = false
		ep.renewCredit()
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

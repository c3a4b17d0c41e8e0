//go:build ugni && linux && cgo

package ugni

// A rank with nothing to do sleeps until the device has an event or a datagram for it. A timer
// covers what the device does not announce.

import (
	"time"

	"github.com/weft-hpc/weft/internal/scaffold"
)

// A rank that must poll sleeps for a quarter of the time that it has been idle, up to a limit.
const (
	sleepDivisor = 4
	longestSleep = 5 * time.Millisecond
)

// Arm implements [link.Link].
func (n *nic) Arm() bool {
	if n.hasWork() {
		return false
	}
	if n.broken != nil { // its queues are never read again
		return true
	}
	n.untilHousekeeping = 0 // a datagram or the timer may be what ends the sleep
	n.domain.Arm()
	switch now := time.Now(); {
	case n.mustPoll():
		n.alarm.Set(n.backoff.Next(now))
	case n.keepalive.needed:
		n.alarm.Set(max(n.keepalive.due.Sub(now), scaffold.ShortestSleep))
	}
	n.starved = false
	return true
}

// hasWork reports whether Poll has something to do that needs no event.
func (n *nic) hasWork() bool {
	canPost := n.waiting.Len() > 0 && len(n.freePosts) > 0 && n.refused.Len() == 0
	return canPost || n.readable.Len()+n.finished.Len() > 0 || n.broken != nil && n.failing.Len() > 0
}

// mustPoll reports whether the link awaits something that may come with no event: a mailbox's
// credit, a resource that the library has refused, or a handshake's deadline. A failed peer may also
// be waiting to be reported.
func (n *nic) mustPoll() bool {
	return n.starved || n.refused.Len() > 0 || !n.listener.Posted() || len(n.handshakes) > 0 || n.failing.Len() > 0
}

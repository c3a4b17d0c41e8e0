package tcp

// The keepalive check notices a silent host while a connection has data waiting.
//
// On an idle connection the kernel's keepalive probes do that. With data waiting, the
// kernel would take a quarter of an hour, and TCP_USER_TIMEOUT would also end the
// connection to a peer that is only stopped. So the link counts the segments that arrive.
// A living host always sends some: acknowledgements while it has room, and its own
// probes when it has none.
//
// A path whose MTU is too small may pass those and lose every full segment. So the
// check also looks for data that the peer has room for and never acknowledges.

import (
	"errors"
	"fmt"
	"time"
)

// checksPerTimeout is how many checks run in the time that a host may be silent. Silence
// is counted in checks, so time in which this rank was stopped does not count.
const checksPerTimeout = 8

var errBlackHole = errors.New("its host answers but acknowledges no data, as when the path's MTU is below the interface's")

// counters are the kernel's view of a connection.
type counters struct {
	segments uint32 // that have arrived
	acked    uint64 // bytes that the peer has acknowledged
	ackDue   bool   // some bytes are not acknowledged yet, and the peer has room for them
}

// A keepaliveState is what the checks have seen of one connection.
type keepaliveState struct {
	last    counters // as of the last check
	silent  int      // checks since a segment arrived
	unacked int      // checks in a row at which an acknowledgement was due and none had come
}

func (k *keepaliveState) update(now counters) {
	k.silent++
	if now.segments != k.last.segments {
		k.silent = 0
	}
	k.unacked++
	if !now.ackDue || now.acked != k.last.acked {
		k.unacked = 0
	}
	k.last = now
}

// failure returns why the connection is to be given up, or nil.
func (k *keepaliveState) failure(timeout time.Duration) error {
	switch {
	case k.silent >= checksPerTimeout-1: // the silence began up to one check before the count did
		return fmt.Errorf("its host has been silent for about %v (WEFT_PEER_TIMEOUT)", timeout)
	case k.unacked >= checksPerTimeout:
		return fmt.Errorf("gave up after about %v (WEFT_PEER_TIMEOUT): %w", timeout, errBlackHole)
	}
	return nil
}

// suggestsBlackHole reports whether segments have arrived while data went unacknowledged.
func (k *keepaliveState) suggestsBlackHole() bool { return k.last.ackDue && k.silent < k.unacked }

// scheduleCheck has checkKeepalive run during a later poll, unless that is arranged.
func (l *Link) scheduleCheck() {
	if l.nextCheck == nil {
		l.nextCheck = time.AfterFunc(l.timeout/checksPerTimeout, func() { l.host.Post(l.checkKeepalive) })
	}
}

func (l *Link) checkKeepalive() {
	l.nextCheck = nil
	for c := range l.conns {
		if !c.remote {
			continue
		}
		now, ok := c.socket.counters()
		if !ok {
			continue
		}
		c.keepalive.update(now)
		cause := c.keepalive.failure(l.timeout)
		// Whatever a failing peer had sent is delivered first, and a later check fails the peer.
		delivered := cause != nil && c.receive()
		if cause == nil || delivered {
			l.scheduleCheck()
			continue
		}
		c.socket.resetOnClose() // an orderly close would wait behind the data
		c.fail(cause)
	}
}

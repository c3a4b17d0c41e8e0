package tcp

// Noticing a silent host. The kernel does it for an idle connection, by the
// probes that the mesh has turned on. With data waiting it would take a quarter
// of an hour, and its option for less would condemn a peer that is only stopped.
//
// So a patrol counts the segments that arrive. A living host always sends some:
// acknowledgements while it has room, and its own probes when it has none.

import (
	"fmt"
	"time"
)

// patrolsPerTimeout is how many patrols there are in the time allowed. Silence is
// counted in patrols, so time in which this rank was stopped does not count.
const patrolsPerTimeout = 8

// A vigil is what the patrol knows of a conn.
type vigil struct {
	remote   bool   // the peer is on another host
	segments uint32 // as of the last patrol
	quiet    int    // patrols since that changed
}

// schedulePatrol arranges the next, unless that is done.
func (l *Link) schedulePatrol() {
	if l.nextPatrol == nil {
		l.nextPatrol = time.AfterFunc(l.timeout/patrolsPerTimeout, func() { l.host.Post(l.patrol) })
	}
}

func (l *Link) patrol() {
	l.nextPatrol = nil
	for c := range l.conns {
		if !c.remote {
			continue
		}
		segments, ok := c.socket.segments()
		if !ok {
			continue
		}
		if c.quiet++; segments != c.segments {
			c.segments, c.quiet = segments, 0
		}
		// The silence began up to one patrol before the count did.
		// Whatever it had sent is delivered first.
		if c.quiet < patrolsPerTimeout-1 || c.receive() {
			l.schedulePatrol()
		} else {
			c.fail(fmt.Errorf("its host has been silent for about %v (WEFT_PEER_TIMEOUT)", l.timeout))
		}
	}
}

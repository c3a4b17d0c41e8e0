package tcp

// Noticing a silent host. The kernel does it for an idle connection, by the
// probes that the mesh has turned on. With data waiting it would take a quarter
// of an hour, and its option for less would condemn a peer that is only stopped.
//
// So a patrol counts the segments that arrive. A living host always sends some:
// acknowledgements while it has room, and its own probes when it has none.
//
// A path whose MTU is too small may pass those and lose every full segment. So the
// patrol also looks for data that the peer has room for and never acknowledges.

import (
	"errors"
	"fmt"
	"time"
)

// patrolsPerTimeout is how many patrols there are in the time allowed. Silence is
// counted in patrols, so time in which this rank was stopped does not count.
const patrolsPerTimeout = 8

var errBlackHole = errors.New("its host answers but acknowledges no data, as when the path's MTU is below the interface's")

// counters are the kernel's view of a connection.
type counters struct {
	segments uint32 // that have arrived
	acked    uint64 // bytes that the peer has acknowledged
	due      bool   // some are not acknowledged yet, and the peer has room for them
}

// A vigil is what the patrol knows of a conn.
type vigil struct {
	remote bool     // the peer is on another host
	last   counters // as of the last patrol
	quiet  int      // patrols since a segment arrived
	stuck  int      // patrols in a row that found data due, and no more acknowledged
}

func (v *vigil) update(now counters) {
	v.quiet++
	if now.segments != v.last.segments {
		v.quiet = 0
	}
	v.stuck++
	if !now.due || now.acked != v.last.acked {
		v.stuck = 0
	}
	v.last = now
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
		now, ok := c.socket.counters()
		if !ok {
			continue
		}
		c.update(now)
		cause := c.verdict(l.timeout)
		// Whatever the peer had sent is delivered first.
		if cause == nil || c.receive() {
			l.schedulePatrol()
			continue
		}
		c.socket.discard() // an orderly close would wait behind the data
		c.fail(cause)
	}
}

// verdict returns why the connection is to be given up, or nil.
func (v *vigil) verdict(timeout time.Duration) error {
	switch {
	case v.quiet >= patrolsPerTimeout-1: // the silence began up to one patrol before the count did
		return fmt.Errorf("its host has been silent for about %v (WEFT_PEER_TIMEOUT)", timeout)
	case v.stuck >= patrolsPerTimeout:
		return fmt.Errorf("gave up after about %v (WEFT_PEER_TIMEOUT): %w", timeout, errBlackHole)
	}
	return nil
}

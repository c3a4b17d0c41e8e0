//go:build ugni && linux && cgo

package ugni

// uGNI says nothing of a peer that has gone until something is sent to it. So a
// rank reads the heartbeat of each quiet peer: a word of its memory, which the
// device serves however busy that peer is. The read fails once the peer's
// domain has gone, and finds zero once the peer has closed the connection.

import (
	"encoding/binary"
	"errors"
	"time"
)

const (
	heartbeatSize = 8

	keepalivePeriod   = 100 * time.Millisecond
	peersPerKeepalive = 64
)

var errNoHeartbeat = errors.New("it has ended the connection")

type keepalive struct {
	needed bool // some peer is checked
	due    time.Time
	next   int // in nic.all
}

// checkPeers checks the next few peers, if it is time.
func (n *nic) checkPeers(now time.Time) {
	if now.Before(n.keepalive.due) {
		return
	}
	n.keepalive.due = now.Add(n.tune.keepalivePeriod)
	for range min(len(n.all), peersPerKeepalive) {
		n.keepalive.next = (n.keepalive.next + 1) % len(n.all)
		n.all[n.keepalive.next].checkAlive()
	}
}

// checkAlive reads the peer's heartbeat, unless a frame has come since the last check.
func (p *peer) checkAlive() {
	p.markReadable() // in case a frame became readable only after its event
	quiet := !p.heard
	p.heard = false
	if quiet && !p.readingHeartbeat && p.err == nil && p.ep != nil && p.ep.Bound() && p.id != p.nic.cfg.Rank && !p.onNode {
		p.readingHeartbeat = true
		p.nic.waiting.Push(p.newHeartbeatRead(kindHeartbeat))
	}
}

func (p *peer) newHeartbeatRead(kind transferKind) *transfer {
	t := p.newTransfer(kind, nil, p.address.Heartbeat)
	t.buf = t.word[:]
	return t
}

// checkHeartbeat fails the peer if t, a read that has ended, found no heartbeat. It reports
// whether the connection stands.
func (p *peer) checkHeartbeat(t *transfer) bool {
	if t.err == nil && binary.LittleEndian.Uint64(t.buf) != p.address.Nonce {
		p.fail(errNoHeartbeat)
	}
	return p.err == nil
}

//go:build ugni && linux && cgo

package ugni

// uGNI says nothing of a peer that has gone until something is sent to it. So a
// rank reads the pulse of each quiet peer: a word of its memory, which the
// device serves however busy that peer is. The read fails once the peer's
// domain has gone, and finds zero once the peer has closed the connection.

import (
	"encoding/binary"
	"errors"
	"time"
)

const (
	pulseSize = 8

	patrolPeriod = 100 * time.Millisecond
	patrolLength = 64 // peers in one round
)

var errNoPulse = errors.New("it has ended the connection")

type patrol struct {
	due  time.Time
	next int // in nic.all
}

// makeRound visits the next few peers, if it is time.
func (n *nic) makeRound(now time.Time) {
	if now.Before(n.patrol.due) {
		return
	}
	n.patrol.due = now.Add(n.tune.patrolPeriod)
	for range min(len(n.all), patrolLength) {
		n.patrol.next = (n.patrol.next + 1) % len(n.all)
		n.all[n.patrol.next].visit()
	}
}

func (p *peer) visit() {
	p.check() // in case a frame became readable only after its event
	quiet := !p.heard
	p.heard = false
	if quiet && !p.pulsing && p.err == nil && p.ep != nil && p.ep.Bound() && p.id != p.nic.cfg.Rank {
		p.pulsing = true
		t := p.newTransfer(kindPulse, nil, p.card.Pulse)
		t.buf = t.word[:]
		p.nic.waiting.Push(t)
	}
}

func (p *peer) pulseRead(t *transfer) {
	p.pulsing = false
	if t.err == nil && binary.LittleEndian.Uint64(t.buf) != p.card.Nonce {
		p.fail(errNoPulse)
	}
}

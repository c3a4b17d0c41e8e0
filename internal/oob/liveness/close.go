package liveness

// Closing. The reason goes on every connection, and from there by notice to the rest of the job.
// That is too little for two reasons, and the rank then dials each peer to give it:
//
//   - Abandoned must arrive before this rank's program uses its buffers again.
//   - Left must not be taken for a death, and its notice is lost if all the neighbours close too.

import (
	"context"
	"slices"
	"time"
)

// closeTimeout is how long Close waits while no peer answers, as when they are stopped.
const closeTimeout = time.Second

// Close gives peers the reason why this rank disconnects, and waits briefly until they
// have taken note. After an orderly reason, close the library's connections only once
// Close has returned, so that peers have the explanation first.
func (m *Monitor) Close(reasonFor func(peer int) Reason) {
	if m.stopRing != nil {
		m.stopRing()
	}
	m.mu.Lock()
	if !m.isClosingLocked() {
		m.reasonFor = reasonFor
		m.startClosingLocked()
	}
	left := len(m.conns)
	m.mu.Unlock()

	// The listeners stay open meanwhile, so that a peer is refused only once it has been told.
	hasShrunk := func() bool {
		before := left
		left = len(m.conns)
		return left < before || left == 0
	}
	for progress := true; progress && left > 0; {
		progress = m.await(context.Background(), closeTimeout, hasShrunk)
	}

	m.mu.Lock()
	for c := range m.conns {
		if c.state == dialling {
			c.cancel()
		} else {
			_ = c.socket.SetReadDeadline(time.Now()) // it is open while it is in conns
		}
	}
	m.mu.Unlock()
	m.server.Shutdown(time.Now().Add(closeTimeout)) // so that a peer that is dialling gets the reason too
	m.calls.Wait()
}

func (m *Monitor) startClosingLocked() {
	for _, p := range m.peers {
		if !m.mustTellLocked(p) {
			continue
		}
		if m.reasonFor(p.rank) == Abandoned {
			// A peer that is stopped cannot be told, and has only this notice to go by.
			m.spreadLocked(m.server.Rank, Abandoned)
		}
		if !slices.ContainsFunc(p.conns, func(c *conn) bool { return c.state == open }) {
			m.callLocked(p)
		}
	}
	for c := range m.conns {
		switch {
		case c.state == open, c.state == unused:
			m.sayWhyLocked(c)
		case c.state == dialling && !m.mustTellLocked(c.peer):
			c.cancel()
		}
	}
}

// mustTellLocked reports whether a peer must have the reason from this rank itself.
func (m *Monitor) mustTellLocked(p *peer) bool {
	if !m.isLiveLocked(p) || m.notices[p.rank].isOwnWord() {
		return false
	}
	reason := m.reasonFor(p.rank)
	return reason == Abandoned || reason == Left
}

func (m *Monitor) sayWhyLocked(c *conn) {
	c.putReason(m.reasonFor(c.peer.rank))
	_ = c.socket.SetReadDeadline(time.Now().Add(closeTimeout)) // it is open while it is in conns
}

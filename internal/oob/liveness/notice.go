package liveness

// How the ranks that have no connection to a peer learn that it has gone:
//
//  1. A rank that loses a connection, or cannot dial, sends a notice on every kept connection.
//  2. A rank passes a notice on in the same way, if it adds to what that rank knew.
//  3. A rank that watches the peer checks it, which is to dial it and keep the connection.
//
// A rank reports a peer only when its own connection or dial fails, or on a notice of Abandoned.
// So one broken path does not make the rest of the job give up on a living rank. That rank hears
// the notice too, and checks all of its own peers, so both ends of each of its pairs watch each
// other directly from then on.
//
// A notice's body is a Reason in one byte, and the rank as a big-endian uint32.

import (
	"encoding/binary"
	"fmt"
)

// unreached is the Reason in a notice from a rank whose dial has failed, and that may never
// have had a route.
const unreached = Finished + 1

// weight orders the accounts of a rank. A notice replaces only a lighter one.
func weight(r Reason) int {
	switch {
	case r == unreached:
		return 0
	case !r.isOwnWord():
		return 1
	case r != Abandoned:
		return 2
	}
	return 3
}

// onLossLocked acts on a peer that this rank has itself found gone. A rank that has closed
// looks dead to a late dialer, so its own word, if that has come by notice, is preferred.
func (m *Monitor) onLossLocked(p *peer, reason Reason, cause error) {
	switch heard := m.notices[p.rank]; {
	case reason.isOwnWord():
	case heard.isOwnWord():
		reason, cause = heard, heard
	case m.finished:
		reason, cause = Finished, Finished
	}
	if p.watched || p.wanted {
		m.reportLocked(p.rank, reason, cause)
	}
	m.spreadLocked(p.rank, reason)
}

func (m *Monitor) wasSeenToGoLocked(rank int) bool {
	heard, ok := m.notices[rank]
	return ok && heard != unreached
}

func (m *Monitor) onNoticeLocked(body []byte) error {
	if len(body) != 5 || Reason(body[0]) > unreached || uint64(binary.BigEndian.Uint32(body[1:])) >= uint64(m.size) {
		return fmt.Errorf("%w: the notice %x", errProtocol, body[:min(len(body), 8)])
	}
	m.spreadLocked(int(binary.BigEndian.Uint32(body[1:])), Reason(body[0]))
	return nil
}

// spreadLocked takes steps 2 and 3. The first notice of Finished is the last of any kind, since
// every rank is then about to go, and a notice for each would be a flood for each.
func (m *Monitor) spreadLocked(rank int, reason Reason) {
	m.anySilent = m.anySilent || reason == Silent
	heard, ok := m.notices[rank]
	if m.finished || ok && weight(reason) <= weight(heard) {
		return
	}
	m.notices[rank] = reason
	m.finished = reason == Finished
	for c := range m.conns {
		if c.kept {
			c.putNotice(rank, reason)
		}
	}
	signal(m.changed)

	if rank == m.server.Rank {
		for _, p := range m.peers {
			m.checkLocked(p)
		}
	} else if p := m.peers[rank]; p != nil {
		if reason == Abandoned && p.watched { // a read of its buffers could end before the check
			m.reportLocked(rank, reason, reason)
		}
		m.checkLocked(p)
	}
}

func (c *conn) putNotice(rank int, reason Reason) {
	c.put(wordNotice, binary.BigEndian.AppendUint32([]byte{byte(reason)}, uint32(rank)))
}

// mustCheckLocked reports whether the neighbours can no longer be relied on to bring news of a peer.
func (m *Monitor) mustCheckLocked(p *peer) bool {
	if m.finished || m.isClosingLocked() || m.Cause(p.rank) != nil {
		return false
	}
	if !p.watched {
		return p.wanted && m.wasSeenToGoLocked(p.rank)
	}
	_, peerIsSuspect := m.notices[p.rank]
	_, selfIsSuspect := m.notices[m.server.Rank]
	return peerIsSuspect || selfIsSuspect
}

func (m *Monitor) checkLocked(p *peer) {
	if m.mustCheckLocked(p) {
		m.keepForGoodLocked(m.callLocked(p))
	}
}

func (m *Monitor) keepForGoodLocked(c *conn) {
	c.permanent = true
	m.keepLocked(c)
}

// keepLocked has notices travel both ways on a call.
func (m *Monitor) keepLocked(c *conn) {
	if !c.kept {
		c.put(wordKeep, nil)
		m.sendNoticesLocked(c)
	}
}

// sendNoticesLocked sends all that this rank has heard so far, and has later notices follow.
func (m *Monitor) sendNoticesLocked(c *conn) {
	c.kept = true
	for rank, reason := range m.notices {
		c.putNotice(rank, reason)
	}
}

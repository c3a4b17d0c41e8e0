package liveness

import "slices"

// OnMessage sets the function that receives what peers Send. The Monitor's goroutines
// call it, and it must not block. Call OnMessage before publishing the Address.
func (m *Monitor) OnMessage(receive func(peer int, message []byte)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onMessage = receive
}

// Send sends a message of up to 1 MiB to a peer, if that is one of Peers. It dials if the two
// have no connection, and the peer is reported gone if that fails. Send does not block, and
// messages may overtake each other.
func (m *Monitor) Send(peer int, message []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[peer]
	if p == nil || !m.isLiveLocked(p) || m.isClosingLocked() {
		return
	}
	if i := slices.IndexFunc(p.conns, func(c *conn) bool { return c.state == open }); i >= 0 {
		p.conns[i].put(wordMessage, message)
		return
	}
	c := m.callLocked(p)
	c.hasMessage = true
	c.put(wordMessage, message)
}

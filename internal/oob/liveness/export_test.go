package liveness

var Protocol = protocol

// Connections counts those that are open or being dialled.
func (m *Monitor) Connections() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.conns)
}

// Freeze stops the Monitor from reading and answering, as if its process were stopped.
func (m *Monitor) Freeze() (thaw func()) {
	m.mu.Lock()
	return m.mu.Unlock
}

// Sever breaks the connections to a peer, and leaves both ranks running.
func (m *Monitor) Sever(peer int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.peers[peer].conns {
		c.socket.Close()
	}
}

// Suspects counts the ranks that a notice has named.
func (m *Monitor) Suspects() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.notices)
}

// Announce spreads a notice about this rank, as Close does before it dials its peers.
func (m *Monitor) Announce(reason Reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spreadLocked(m.server.Rank, reason)
}

// LoseAListener acts as if a lasting shortage of descriptors had ended one listener of two.
func (m *Monitor) LoseAListener(cause error) { m.server.OnFailure(cause) }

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

package liveness

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// maxMessage is far more than any library's address takes.
const maxMessage = 1 << 20

// OnMessage sets the function that receives what peers Send. The Monitor's goroutines
// call it, and it must not block. Call OnMessage before publishing the Address.
func (m *Monitor) OnMessage(receive func(peer int, message []byte)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onMessage = receive
}

// Send sends a message of up to 1 MiB to a peer, if that is one of Peers. It does
// not block, and messages may overtake each other.
func (m *Monitor) Send(peer int, message []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.peers[peer]; c != nil && m.reasonFor == nil {
		frame := append(binary.BigEndian.AppendUint32([]byte{wordMessage}, uint32(len(message))), message...)
		m.tasks.Go(func() { _, _ = c.Write(frame) }) // if it fails, the connection's reader reports that
	}
}

func (m *Monitor) readMessage(c net.Conn, peer int) error {
	var length uint32
	if err := binary.Read(c, binary.BigEndian, &length); err != nil {
		return err
	}
	if length > maxMessage {
		return fmt.Errorf("%w: a message of %d bytes", errProtocol, length)
	}
	message := make([]byte, length)
	if _, err := io.ReadFull(c, message); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.onMessage != nil && m.reasonFor == nil {
		m.onMessage(peer, message)
	}
	return nil
}

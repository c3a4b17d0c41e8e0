package liveness

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// OnMessage names the function that takes what peers Send. It is called from the
// Monitor's goroutines, and must not block. Call OnMessage before publishing the Address.
func (s *Monitor) OnMessage(heard func(peer int, note []byte)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = heard
}

// Send sends a note of up to 1 MiB to a peer, if that is one of Peers. It does
// not block, and notes may overtake each other.
func (s *Monitor) Send(peer int, note []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.peers[peer]; c != nil && s.parting == nil {
		frame := append(binary.BigEndian.AppendUint32([]byte{wordNote}, uint32(len(note))), note...)
		s.running.Go(func() { _, _ = c.Write(frame) }) // if it fails, the line's reader reports that
	}
}

// Peers returns the ranks that have a lifeline, and have not been reported gone.
func (s *Monitor) Peers() (ranks []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rank, c := range s.peers {
		if c != nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (s *Monitor) readNote(c net.Conn, peer int) error {
	var length uint32
	if err := binary.Read(c, binary.BigEndian, &length); err != nil {
		return err
	}
	if length > maxNote {
		return fmt.Errorf("%w: a note of %d bytes", errProtocol, length)
	}
	note := make([]byte, length)
	if _, err := io.ReadFull(c, note); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heard != nil && s.parting == nil {
		s.heard(peer, note)
	}
	return nil
}

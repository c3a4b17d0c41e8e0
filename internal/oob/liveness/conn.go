package liveness

// The life of one connection, on the dialer's side and then on the server's.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
)

// Watch connects to a peer, and waits until the peer's Monitor watches this rank too.
// Only ctx bounds that wait, since the peer may be stopped. A peer on another host is
// passed over, unless this Monitor spans hosts. An error means that the peer cannot be
// watched, as when it has gone already.
func (m *Monitor) Watch(ctx context.Context, peer int, a Address) error {
	if peer == m.server.Rank {
		return nil
	}
	if a.Host == m.address.Host {
		return m.dial(ctx, peer, []network.Target{{Network: "unix", Address: a.Socket}})
	}
	if m.network == nil {
		return nil
	}
	if err := m.dial(ctx, peer, m.network.Targets(a.Ports, network.Source)); err != nil {
		return fmt.Errorf("no liveness connection could be made to any of its addresses %v; %w", a.Ports, err)
	}
	return nil
}

func (m *Monitor) dial(ctx context.Context, peer int, targets []network.Target) error {
	r, err := m.server.Dial(ctx, peer, targets)
	if err != nil {
		return err
	}
	if r.Verdict == accepted {
		return m.blame(r.Conn, m.ask(ctx, r.Conn, peer))
	}
	r.Conn.Close()
	if r.Verdict == noRoom {
		return m.blame(r.Conn, errors.New("it has run out of file descriptors or memory, and its own error names the limit"))
	}
	return m.blame(r.Conn, fmt.Errorf("%w: it knows of no other rank %d in the job", errProtocol, m.server.Rank))
}

// ask sends the word watch on a connection that this rank has dialled, and waits for the
// answer. It takes over c.
func (m *Monitor) ask(ctx context.Context, c net.Conn, peer int) error {
	writeWord(c, wordWatch)
	stop := context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(time.Now()) })
	word, err := readWord(c)
	interrupted := !stop()
	switch {
	case interrupted:
		// The peer may be watching already, and would take the end of c for a death.
		_ = c.SetReadDeadline(time.Time{})
		err = ctx.Err()
	case err != nil:
		c.Close()
		return fmt.Errorf("it has not answered a call: %w", err)
	case word != wordWatching:
		reason, cause := decodeReason(word)
		m.report(peer, reason, m.blame(c, cause))
		c.Close()
		return nil
	}
	if m.add(c, peer) {
		m.mu.Lock()
		m.watchLocked(c, peer)
		m.mu.Unlock()
		m.tasks.Go(func() {
			defer m.remove(c)
			m.follow(c, peer)
		})
	}
	return err
}

// answer serves a connection that a peer has dialled, to its end.
func (m *Monitor) answer(r *oob.Request) {
	c, peer := r.Conn, r.Peer
	defer m.remove(c)
	// A reply fails only if the dialer has gone.
	if uint(peer) >= uint(m.size) || peer == m.server.Rank {
		_ = r.Reply(badRank)
		return
	}
	if r.Shortage != nil {
		m.report(peer, Died, r.Shortage)
		_ = r.Reply(noRoom)
		return
	}
	if err := r.Reply(accepted); err != nil {
		return
	}
	if !m.add(c, peer) {
		return
	}
	if word, _ := readWord(c); word != wordWatch {
		return
	}
	m.mu.Lock() // so that no message overtakes the answer
	m.watchLocked(c, peer)
	writeWord(c, wordWatching)
	m.mu.Unlock()
	m.follow(c, peer)
}

// add lists a connection, so that Close sends the reason on it. If Close has begun, add
// sends the reason itself, closes c, and reports false.
func (m *Monitor) add(c net.Conn, peer int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reasonFor != nil {
		writeWord(c, byte(m.reasonFor(peer)))
		c.Close()
		return false
	}
	m.conns[c] = peer
	return true
}

func (m *Monitor) remove(c net.Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.conns, c)
	c.Close()
}

// watchLocked makes c the connection for messages to a peer, unless the peer has one
// or has gone.
func (m *Monitor) watchLocked(c net.Conn, peer int) {
	if m.peers[peer] == nil && m.Cause(peer) == nil {
		m.peers[peer] = c
	}
}

// follow reads a connection to its end, and reports how the peer has gone.
func (m *Monitor) follow(c net.Conn, peer int) {
	reason, cause := m.readToEnd(c, peer)
	m.report(peer, reason, m.blame(c, cause))
}

func (m *Monitor) readToEnd(c net.Conn, peer int) (reason Reason, cause error) {
	for {
		word, err := readWord(c)
		switch {
		case err != nil, word == wordWatching: // the latter after an interrupted Watch
		case word == wordMessage:
			err = m.readMessage(c, peer)
		default:
			return decodeReason(word)
		}
		switch {
		case errors.Is(err, syscall.ETIMEDOUT), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
			return Silent, Silent
		case errors.Is(err, errProtocol):
			return Died, err
		case err != nil:
			return Died, Died
		}
	}
}

// blame adds the path of a connection between hosts to an error.
func (m *Monitor) blame(c net.Conn, err error) error {
	if _, isTCP := c.(*net.TCPConn); !isTCP {
		return err
	}
	return m.network.PathOf(c).Blame(err)
}

func readWord(c net.Conn) (byte, error) {
	var word [1]byte
	_, err := c.Read(word[:])
	return word[0], err
}

// writeWord fails only if the peer has gone, which the connection's reader reports.
func writeWord(c net.Conn, word byte) { _, _ = c.Write([]byte{word}) }

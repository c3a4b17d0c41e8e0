package mesh

import (
	"container/list"
	"context"
	"errors"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/handshake"
	"github.com/weft-hpc/weft/internal/shortage"
)

// A connection that has not proved itself is dropped after this long, or when
// this many newer ones are waiting. A real peer then dials again.
const (
	strangerTimeout = 10 * time.Second
	maxStrangers    = 256
)

// Serve accepts connections for a carrier until Close, which closes l.
func (m *Mesh) Serve(l net.Listener, carrier link.Carrier) {
	m.tasks.Go(func() {
		<-m.ctx.Done()
		l.Close()
	})
	acceptor := shortage.NewAcceptor(l, m.cfg.Timeout)
	m.tasks.Go(func() {
		defer acceptor.Close()
		for {
			c, err := acceptor.Accept()
			switch {
			case err == nil:
				place := m.admit(c)
				m.tasks.Go(func() { m.answer(c, place, carrier, nil) })
			case c != nil:
				m.answer(c, m.admit(c), carrier, err)
			case m.ctx.Err() != nil:
				return
			default:
				m.failUnconnected(err)
				return
			}
		}
	})
}

// failUnconnected is for a dialer that cannot be accepted at all, and so may be any
// rank that has no connection yet.
func (m *Mesh) failUnconnected(cause error) {
	for peer := range m.cfg.Size {
		if peer != m.cfg.Rank && m.settle(peer, failed) {
			m.fail(peer, cause)
		}
	}
}

// admit puts c among the strangers.
func (m *Mesh) admit(c net.Conn) *list.Element {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.strangers.Len() >= maxStrangers {
		oldest := m.strangers.Front()
		m.strangers.Remove(oldest).(net.Conn).Close()
		oldest.Value = nil
	}
	return m.strangers.PushBack(c)
}

// answer shakes hands on a connection that came to us, and then owns it. With a
// refusal, it only learns who the dialer is, and fails that rank with this cause.
func (m *Mesh) answer(c net.Conn, place *list.Element, carrier link.Carrier, refusal error) {
	stop := context.AfterFunc(m.ctx, func() { c.Close() })
	_ = c.SetReadDeadline(time.Now().Add(strangerTimeout)) // if c is closed, the read says so
	m.probe(c)

	winner := -1
	err := m.id.Answer(c, func(peer int) handshake.Verdict {
		m.mu.Lock()
		defer m.mu.Unlock()
		evicted := place.Value == nil
		m.strangers.Remove(place)
		switch state := m.peers[peer]; {
		case state == failed:
			return refused
		case evicted, state == connected, state == dialing && m.cfg.Rank < peer:
			return crossed
		case refusal != nil:
			m.peers[peer], winner = failed, peer
			return refused
		}
		m.peers[peer], winner = connected, peer
		return accepted
	})
	stop()
	m.mu.Lock()
	m.strangers.Remove(place)
	m.mu.Unlock()

	if winner >= 0 && refusal != nil {
		err = refusal
	}
	if err == nil {
		err = c.SetReadDeadline(time.Time{})
	}
	if err == nil && winner >= 0 {
		m.adopt(carrier, winner, c)
		return
	}
	c.Close()
	if winner >= 0 {
		m.fail(winner, err)
	} else if errors.As(err, new(handshake.Refusal)) {
		m.cfg.Logger.Info("dropped a connection", "from", c.RemoteAddr(), "reason", err)
	}
}

package mesh

import (
	"container/list"
	"context"
	"errors"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/handshake"
)

// A connection that has not proved itself is dropped after this long, or when
// this many newer ones are waiting. A real peer then dials again.
const (
	strangerTimeout = 10 * time.Second
	maxStrangers    = 256
)

// Serve accepts connections for a carrier until Close, which closes l.
func (m *Mesh) Serve(l net.Listener, carrier Carrier) {
	m.tasks.Go(func() {
		<-m.ctx.Done()
		l.Close()
	})
	m.tasks.Go(func() {
		for warned := false; ; {
			c, err := l.Accept()
			if err == nil {
				place := m.admit(c)
				m.tasks.Go(func() { m.answer(c, place, carrier) })
				continue
			}
			if m.ctx.Err() == nil && !warned {
				m.cfg.Logger.Warn("cannot accept a connection; trying again", "error", err)
				warned = true
			}
			if !m.pause(retryPause) {
				return
			}
		}
	})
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

// answer shakes hands on a connection that came to us, and then owns it.
func (m *Mesh) answer(c net.Conn, place *list.Element, carrier Carrier) {
	stop := context.AfterFunc(m.ctx, func() { c.Close() })
	_ = c.SetReadDeadline(time.Now().Add(strangerTimeout)) // if c is closed, the read says so
	m.probe(c)

	winner := -1
	err := m.id.Answer(c, func(peer int) handshake.Verdict {
		m.mu.Lock()
		defer m.mu.Unlock()
		evicted := place.Value == nil
		m.strangers.Remove(place)
		if state := m.peers[peer]; evicted || state == settled || state == dialing && m.cfg.Rank < peer {
			return crossed
		}
		m.peers[peer], winner = settled, peer
		return accepted
	})
	stop()
	m.mu.Lock()
	m.strangers.Remove(place)
	m.mu.Unlock()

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

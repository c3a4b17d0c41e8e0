package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/handshake"
)

const (
	// retryPause separates attempts on an address that is worth another.
	retryPause = 50 * time.Millisecond
	// stagger is the head start that each address has over the next.
	stagger = 250 * time.Millisecond
)

// errCrossed ends an attempt that the peer's own connection has made needless.
var errCrossed = errors.New("the peer has connected to us")

// Connect starts to connect to a peer, unless that is under way or done. Any
// goroutine may call it. The result reaches the host.
func (m *Mesh) Connect(peer int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers[peer] != unknown || m.ctx.Err() != nil {
		return
	}
	m.peers[peer] = dialing
	m.tasks.Go(func() {
		if err := m.dial(peer); err != nil && m.settle(peer) {
			m.fail(peer, err)
		}
	})
}

// dial tries the peer's addresses, starting each when the one before has
// failed or had its head start.
func (m *Mesh) dial(peer int) error {
	route, err := m.cfg.Route(m.ctx, peer)
	if err != nil {
		return err
	}
	ctx, stopDialing := context.WithCancel(m.ctx)
	defer stopDialing()

	results := make(chan error, len(route.Addresses))
	var errs []error
	for started := 0; len(errs) < len(route.Addresses); {
		var next <-chan time.Time
		if started < len(route.Addresses) {
			address := route.Addresses[started]
			m.tasks.Go(func() { results <- m.dialAddress(ctx, route, address, peer) })
			started++
			next = time.After(stagger)
		}
		select {
		case err := <-results:
			if err == nil {
				return nil
			}
			errs = append(errs, err)
		case <-next:
		}
	}
	return errors.Join(errs...)
}

// dialAddress returns nil once the pair has its connection, by whatever means.
func (m *Mesh) dialAddress(ctx context.Context, route Route, address string, peer int) error {
	var deadline time.Time // for a run of attempts that end with no verdict
	for !m.isSettled(peer) {
		c, err := (&net.Dialer{Timeout: m.cfg.Timeout}).DialContext(ctx, route.Network, address)
		if err != nil && !errors.Is(err, syscall.EAGAIN) { // a Unix socket's backlog is full
			return err
		}
		if err == nil {
			err = m.offer(c, route.Carrier, peer)
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errCrossed):
			// Ask again until its connection arrives, or it turns out to
			// have died on the way.
			deadline = time.Time{}
		case errors.As(err, new(handshake.Refusal)), !deadline.IsZero() && time.Now().After(deadline):
			return fmt.Errorf("handshake with %s: %w", address, err)
		case deadline.IsZero():
			// A busy listener drops a slow handshake. A dead one will refuse
			// the next dial.
			deadline = time.Now().Add(m.cfg.Timeout)
			continue
		}
		if !m.pause(retryPause) {
			return m.ctx.Err()
		}
	}
	return nil
}

// offer shakes hands on a connection that we made, and then owns it. Only
// Close interrupts it: the peer may be accepting this very connection.
func (m *Mesh) offer(c net.Conn, carrier Carrier, peer int) error {
	stop := context.AfterFunc(m.ctx, func() { c.Close() })
	m.probe(c)
	v, err := m.id.Greet(c, peer)
	stop()
	if err == nil && (v != accepted || !m.settle(peer)) {
		err = errCrossed
	}
	if err != nil {
		c.Close()
		return err
	}
	m.adopt(carrier, peer, c)
	return nil
}

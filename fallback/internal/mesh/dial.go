package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/handshake"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/shortage"
)

const (
	// retryPause separates attempts on an address that is worth another.
	retryPause = 50 * time.Millisecond
	// stagger is the head start that each address has over the next.
	stagger = 250 * time.Millisecond
	// lastResortDelay is the head start that the others have over link-local addresses and
	// unbound sockets. It is more than ARP takes to give up.
	lastResortDelay = 5 * time.Second
)

// errCrossed ends an attempt that the peer's own connection has made needless.
var errCrossed = errors.New("the peer has connected to us")

var errRefused = handshake.Refusef("the other end has given up on this rank, and its own error says why")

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
		err := m.dial(peer)
		if err != nil && m.settle(peer, failed) {
			m.fail(peer, err)
		}
	})
}

// A race is the attempts to reach one peer by its several targets.
type race struct {
	peer    int
	carrier link.Carrier
	began   time.Time
	running int          // attempts that have started and not ended
	reached atomic.Int32 // those of them that have found a listener

	searching bool // the attempts on link-local addresses have begun
}

// mayStart holds back a last resort while a better attempt may yet succeed.
func (r *race) mayStart(t network.Target) bool {
	outwaited := r.reached.Load() == 0 && time.Since(r.began) > lastResortDelay
	switch t.Kind {
	case network.LinkLocal:
		return r.running == 0 || outwaited || r.searching && r.reached.Load() == 0
	case network.Unbound:
		return r.running == 0 || outwaited
	}
	return true
}

// dial tries the peer's targets, starting each when the one before has
// failed or had its head start.
func (m *Mesh) dial(peer int) error {
	route, err := m.cfg.Route(m.ctx, peer)
	if err != nil {
		return err
	}
	ctx, stopDialing := context.WithCancel(m.ctx)
	defer stopDialing()

	r := &race{peer: peer, carrier: route.Carrier, began: time.Now()}
	waiting, results := route.Targets, make(chan error, len(route.Targets))
	var errs []error
	for len(waiting) > 0 || r.running > 0 {
		if len(waiting) > 0 && r.mayStart(waiting[0]) {
			target := waiting[0]
			m.tasks.Go(func() { results <- m.dialTarget(ctx, r, target) })
			waiting = waiting[1:]
			r.running++
			r.searching = r.searching || target.Kind == network.LinkLocal
		}
		var next <-chan time.Time
		if len(waiting) > 0 {
			next = time.After(stagger)
		}
		select {
		case err := <-results:
			if err == nil || errors.Is(err, errRefused) {
				return err // no other target would change that
			}
			if network.IsRefused(err) { // the peer's host has answered, so there is no link to search for
				waiting = slices.DeleteFunc(waiting, func(t network.Target) bool { return t.Kind == network.LinkLocal })
			}
			errs = append(errs, err)
			r.running--
		case <-next:
		}
	}
	return errors.Join(errs...)
}

// open makes one connection to a target.
func (m *Mesh) open(ctx context.Context, target network.Target) (c net.Conn, err error) {
	err = shortage.Retry(ctx, m.cfg.Timeout, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, m.cfg.Timeout)
		defer cancel()
		c, err = target.Dial(ctx)
		return err
	})
	return c, err
}

// dialTarget returns nil once the pair has its connection, by whatever means.
func (m *Mesh) dialTarget(ctx context.Context, r *race, target network.Target) error {
	var deadline time.Time // for a run of attempts that end with no verdict
	for !m.isSettled(r.peer) {
		c, err := m.open(ctx, target)
		if err != nil && !errors.Is(err, syscall.EAGAIN) { // a Unix socket's backlog is full
			return err
		}
		if err == nil {
			r.reached.Add(1)
			err = m.offer(c, r.carrier, r.peer)
			r.reached.Add(-1)
		}
		if err == nil && target.Kind == network.Unbound {
			m.warnOfUnbound(target)
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errCrossed):
			// Ask again until its connection arrives, or it turns out to
			// have died on the way.
			deadline = time.Time{}
		case errors.As(err, new(handshake.Refusal)), !deadline.IsZero() && time.Now().After(deadline):
			return target.Blame(fmt.Errorf("handshake: %w", err))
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

func (m *Mesh) warnOfUnbound(target network.Target) {
	m.unboundWarning.Do(func() {
		m.cfg.Logger.Warn("a connection could not be bound to WEFT_IFACE, and leaves by another interface on the same subnet; "+
			"binding needs Linux 5.7, and the sysctls arp_ignore=1, arp_announce=2 and rp_filter=2", "to", target.Address)
	})
}

// offer shakes hands on a connection that we made, and then owns it. Only
// Close interrupts it: the peer may be accepting this very connection.
func (m *Mesh) offer(c net.Conn, carrier link.Carrier, peer int) error {
	stop := context.AfterFunc(m.ctx, func() { c.Close() })
	m.probe(c)
	v, err := m.id.Greet(c, peer)
	stop()
	switch {
	case err != nil:
	case v == refused:
		err = errRefused
	case v != accepted || !m.settle(peer, connected):
		err = errCrossed
	}
	if err != nil {
		c.Close()
		return err
	}
	m.adopt(carrier, peer, c)
	return nil
}

package liveness

// Making a connection, on the dialer's side and then on the server's. A call is a connection
// that this rank dials. Items are queued on it at once, and unless something needs it for
// longer, a release follows them as soon as the handshake is over.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/shortage"
)

const (
	accepted oob.Verdict = iota
	badRank              // the dialer has named no other rank of the job
	noRoom               // the server has no descriptor for the connection
)

// At most maxCalls calls are dialled at once, so that a first exchange with every rank does not
// take a socket for each. A dial stops counting after turnLength, as its peer may be stopped.
const (
	maxCalls   = 16
	turnLength = 250 * time.Millisecond
)

var (
	errLookUp = errors.New("fetching its liveness address")
	errNoRoom = errors.New("it has run out of file descriptors or memory, and its own error names the limit")
)

// Watch dials a peer, and waits until the peer's Monitor watches this rank too.
// Only ctx bounds that wait, since the peer may be stopped. A peer on another host is
// passed over, unless this Monitor spans hosts. An error means that the peer cannot be
// reached, as when it has gone already. It is still reported if another rank sees it go.
func (m *Monitor) Watch(ctx context.Context, peer int, a Address) error {
	if peer == m.server.Rank || a.Host != m.address.Host && m.network == nil {
		return nil
	}
	result := make(chan error, 1)
	m.mu.Lock()
	m.startWatchLocked(m.peerLocked(peer), a, result)
	m.mu.Unlock()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Monitor) startWatchLocked(p *peer, a Address, result chan<- error) {
	if m.isClosingLocked() {
		result <- net.ErrClosed
		return
	}
	p.address, p.wanted = &a, true
	c := m.callLocked(p)
	c.watches = append(c.watches, result)
	c.put(wordWatch, m.address.Encode())
	if c.state == open {
		m.markWatchedLocked(p)
	}
}

func (m *Monitor) onWatchLocked(c *conn, address []byte) error {
	a, err := DecodeAddress(address)
	if err != nil {
		return fmt.Errorf("%w: %w", errProtocol, err)
	}
	if c.peer.address == nil {
		c.peer.address = &a
	}
	c.put(wordWatching, nil)
	m.markWatchedLocked(c.peer)
	return nil
}

func (m *Monitor) markWatchedLocked(p *peer) {
	p.watched = true
	m.checkLocked(p)
}

// callLocked returns a call to a peer that takes items, and dials if there is none.
func (m *Monitor) callLocked(p *peer) *conn {
	if i := slices.IndexFunc(p.conns, func(c *conn) bool { return c.isDialled() && c.takesItems() }); i >= 0 {
		return p.conns[i]
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := m.addLocked(p, dialling)
	c.cancel = cancel
	if m.lookUp == nil { // with no neighbours, nothing else would notice a death
		m.keepForGoodLocked(c)
	}
	m.calls.Go(func() {
		defer cancel()
		socket, err := m.dial(ctx, c)
		m.mu.Lock()
		if err == nil {
			m.onConnectedLocked(c, socket)
		} else {
			m.onDialFailedLocked(c, err)
		}
		m.mu.Unlock()
		if err == nil {
			m.serve(c)
		}
	})
	return c
}

func (m *Monitor) dial(ctx context.Context, c *conn) (net.Conn, error) {
	rank := c.peer.rank
	address, err := m.addressOf(ctx, rank)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	inRing := c.inRing
	m.mu.Unlock()
	if !inRing { // which sets its own pace
		select {
		case m.turns <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		endTurn := sync.OnceFunc(func() { <-m.turns })
		defer endTurn()
		defer time.AfterFunc(turnLength, endTurn).Stop()
	}

	for {
		socket, err := m.dialOnce(ctx, rank, address)
		if ctx.Err() != nil || !m.mayBeStopped(address, err) {
			return socket, err
		}
	}
}

// addressOf returns a rank's Address, which it fetches if it is not yet known.
func (m *Monitor) addressOf(ctx context.Context, rank int) (Address, error) {
	m.mu.Lock()
	p, lookUp := m.peerLocked(rank), m.lookUp
	known := p.address
	m.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	a, err := lookUp(ctx, rank)
	if err != nil {
		return a, fmt.Errorf("%w: %w", errLookUp, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p.address = &a
	return a, nil
}

// mayBeStopped reports whether a dial may have failed only because the peer is stopped, and so
// many ranks have dialled it that its backlog is full. TCP then drops the call, which looks like
// a silent host. But a silent host also ends the connections that its neighbours keep.
func (m *Monitor) mayBeStopped(a Address, err error) bool {
	if a.Host == m.address.Host {
		return errors.Is(err, syscall.EAGAIN)
	}
	timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, syscall.ETIMEDOUT)
	m.mu.Lock()
	defer m.mu.Unlock()
	return timedOut && !network.IsRefused(err) && m.routes[a.Host] && !m.anySilent
}

func (m *Monitor) dialOnce(ctx context.Context, rank int, a Address) (net.Conn, error) {
	if a.Host == m.address.Host {
		return m.dialTargets(ctx, rank, []network.Target{{Network: "unix", Address: a.Socket}})
	}
	var targets []network.Target
	if m.network != nil {
		targets = m.network.Targets(a.Ports, network.Source)
	}
	socket, err := m.dialTargets(ctx, rank, targets)
	if err != nil {
		return nil, fmt.Errorf("no liveness connection could be made to any of its addresses %v; %w", a.Ports, err)
	}
	return socket, nil
}

func (m *Monitor) dialTargets(ctx context.Context, rank int, targets []network.Target) (net.Conn, error) {
	r, err := m.server.Dial(ctx, rank, targets)
	if err != nil || r.Verdict == accepted {
		return r.Conn, err
	}
	r.Conn.Close()
	if r.Verdict == noRoom {
		return nil, m.blame(r.Conn, errNoRoom)
	}
	return nil, m.blame(r.Conn, fmt.Errorf("%w: it knows of no other rank %d in the job", errProtocol, m.server.Rank))
}

func (m *Monitor) onConnectedLocked(c *conn, socket net.Conn) {
	c.socket, c.state = socket, open
	m.routes[c.peer.address.Host] = true
	if m.isClosingLocked() {
		m.sayWhyLocked(c)
		return
	}
	if len(c.watches) > 0 {
		m.markWatchedLocked(c.peer) // before the peer hears, since it may send a message at once
	}
	c.release()
}

// onDialFailedLocked decides whether a peer that cannot be dialled has gone. That needs more
// than the failure, since ranks that share an adapter work with no IP route between them.
func (m *Monitor) onDialFailedLocked(c *conn, err error) {
	p := c.peer
	m.removeLocked(c)
	defer c.answerWatches(err)
	if m.isClosingLocked() {
		return
	}
	if shortage.Is(err) || errors.Is(err, errLookUp) { // the fault is this rank's
		if p.watched && (c.hasMessage || m.mustCheckLocked(p)) {
			m.reportLocked(p.rank, Died, err)
		}
		return
	}

	reason, cause := Died, err
	switch {
	case network.IsRefused(err), oob.IsRefusal(err): // nobody listens there, or another process does
		cause = Died
	case network.IsUnreachable(err) && !errors.Is(err, errNoRoom):
		reason, cause = Silent, fmt.Errorf("%w: %w", Silent, err)
	}
	hasRoute := m.routes[p.address.Host]
	switch {
	case p.watched && (hasRoute || c.hasMessage), m.wasSeenToGoLocked(p.rank):
		m.onLossLocked(p, reason, cause)
	case hasRoute && m.lookUp != nil: // it has gone before this rank had a connection to it
		m.spreadLocked(p.rank, reason)
	default:
		m.spreadLocked(p.rank, unreached)
	}
}

// answer serves a connection that a peer has dialled, to its end.
func (m *Monitor) answer(r *oob.Request) {
	defer r.Conn.Close()
	// A reply fails only if the dialer has gone.
	if uint(r.Peer) >= uint(m.size) || r.Peer == m.server.Rank {
		_ = r.Reply(badRank)
		return
	}
	if r.Shortage != nil {
		m.mu.Lock()
		m.reportLocked(r.Peer, Died, r.Shortage)
		m.mu.Unlock()
	}
	// A shortage may also have made this rank give up on the peer earlier, at another listener.
	if r.Shortage != nil || shortage.Is(m.Cause(r.Peer)) {
		_ = r.Reply(noRoom)
		return
	}
	if err := r.Reply(accepted); err != nil {
		return
	}
	m.mu.Lock()
	c := m.addLocked(m.peerLocked(r.Peer), unused)
	c.socket = r.Conn
	if m.isClosingLocked() {
		m.sayWhyLocked(c)
	}
	m.mu.Unlock()
	m.serve(c)
}

// Package mesh makes one authenticated stream connection between each pair of
// ranks that want one, and hands it to a link. Both may dial at once: the
// lower rank's connection is kept. It imports link, handshake, keepalive, network
// and shortage.
package mesh

import (
	"container/list"
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/handshake"
	"github.com/weft-hpc/weft/internal/keepalive"
	"github.com/weft-hpc/weft/internal/network"
)

// A Route says how to reach a peer.
type Route struct {
	Carrier link.Carrier
	Targets []network.Target // the likeliest first
}

// Config is what a Mesh is made from.
type Config struct {
	Rank, Size int
	Secret     []byte
	Host       link.Host
	Logger     *slog.Logger

	// Route finds a peer. Both ranks of a pair must pick the same Carrier.
	Route func(ctx context.Context, peer int) (Route, error)

	// Timeout bounds reaching a peer's port, and each wait for a descriptor. The
	// handshake has no bound on the dialer's side, since the peer may only be
	// stopped in a debugger.
	Timeout time.Duration

	// PeerTimeout is how long the other host of a connection may be silent.
	PeerTimeout time.Duration
}

// A Mesh is one rank's listeners and connection attempts.
type Mesh struct {
	cfg    Config
	id     handshake.Party
	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	unboundWarning sync.Once

	mu        sync.Mutex // guards the next two
	peers     map[int]peerState
	strangers list.List // of net.Conn: accepted and not yet proved, oldest first
}

type peerState uint8

const (
	unknown peerState = iota
	dialing
	connected // the pair's connection has been chosen
	failed    // there is none, and never will be
)

func (s peerState) isSettled() bool { return s >= connected }

// New returns a Mesh that has no listener yet.
func New(cfg Config) *Mesh {
	m := &Mesh{cfg: cfg, id: handshake.Party{Protocol: protocol, Secret: cfg.Secret, Rank: cfg.Rank, Size: cfg.Size}, peers: make(map[int]peerState)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close stops listening, abandons unfinished connections, and waits for the
// Mesh's goroutines. Adopted connections live on.
func (m *Mesh) Close() {
	m.cancel()
	m.tasks.Wait()
}

// settle gives a peer its final state, and reports false if it has one already.
func (m *Mesh) settle(peer int, state peerState) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers[peer].isSettled() {
		return false
	}
	m.peers[peer] = state
	return true
}

func (m *Mesh) isSettled(peer int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peers[peer].isSettled()
}

// adopt hands a peer's one connection to its carrier.
func (m *Mesh) adopt(carrier link.Carrier, peer int, c net.Conn) {
	if err := carrier.Adopt(m.ctx, peer, c, m.cfg.Timeout); err != nil {
		c.Close()
		m.fail(peer, err)
	}
}

// probe has a new connection fail if its other host falls silent.
func (m *Mesh) probe(c net.Conn) {
	if err := keepalive.Enable(c, m.cfg.PeerTimeout); err != nil {
		m.cfg.Logger.Info("cannot apply WEFT_PEER_TIMEOUT", "to", c.RemoteAddr(), "error", err)
	}
}

// fail reports a peer that the caller has settled.
func (m *Mesh) fail(peer int, err error) {
	m.mu.Lock()
	m.peers[peer] = failed
	m.mu.Unlock()
	m.cfg.Host.Post(func() { m.cfg.Host.Failed(peer, err) })
}

// pause waits for d, and reports false if the Mesh closes first.
func (m *Mesh) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-m.ctx.Done():
		return false
	}
}

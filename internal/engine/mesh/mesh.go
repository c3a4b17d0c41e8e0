// Package mesh makes the one connection between each pair of ranks that want one, and
// hands it to a link.
//
// A rank dials when it first needs a peer, and the peer's verdict in the handshake
// says whether that connection is the pair's. If both dial at once, the lower rank's
// connection is kept:
//
//	lower rank                    higher rank
//	dial              →       ←  dial
//	crossed           →       ←  accepted
package mesh

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
)

// The version of protocol covers each link's framing, and everything that the layers
// above put in frames or in shared memory.
var protocol = oob.Protocol{Name: "wire", Magic: [4]byte([]byte("WEFT")), Version: 7}

const (
	accepted oob.Verdict = iota + 1 // this is the pair's connection
	crossed                         // another connection is the pair's
	refused                         // the server has marked the dialer as failed
)

// crossedPause is how long a rank waits for the peer's connection before it dials again.
const crossedPause = 50 * time.Millisecond

var errRefused = errors.New("handshake: the other end has given up on this rank, and its own error says why")

// A Route says how to reach a peer.
type Route struct {
	Carrier link.Carrier
	Targets []network.Target // the likeliest first
}

// A Router finds a peer, and may block. Both ranks of a pair must pick the same Carrier.
type Router func(ctx context.Context, peer int) (Route, error)

// Config is what a Mesh is made from.
type Config struct {
	Rank, Size int
	Secret     []byte
	Encrypt    bool
	Host       link.Host
	Logger     *slog.Logger

	// Timeout bounds reaching a peer's port, and each wait for a descriptor.
	Timeout time.Duration

	// PeerTimeout is how long the other host of a connection may be silent.
	PeerTimeout time.Duration
}

// A Mesh is one rank's listeners and connection attempts.
type Mesh struct {
	cfg    Config
	server oob.Server
	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	dials  sync.WaitGroup

	unboundWarning sync.Once

	mu    sync.Mutex // guards peers
	peers map[int]peerState
}

// A peerState only moves down this list. A peer that is connected or failed is decided.
type peerState uint8

const (
	unknown   peerState = iota
	dialing             // Connect has been called
	connected           // the pair's connection has been chosen
	failed              // there is no connection, and never will be
)

// New returns a Mesh that has no listener yet.
func New(cfg Config) *Mesh {
	m := &Mesh{cfg: cfg, peers: make(map[int]peerState)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.server.Config = oob.Config{
		Protocol: protocol, Secret: cfg.Secret, Encrypt: cfg.Encrypt, Rank: cfg.Rank, Size: cfg.Size, Logger: cfg.Logger,
		ConnectTimeout: cfg.Timeout, DialTimeout: cfg.Timeout, PeerTimeout: cfg.PeerTimeout,
	}
	m.server.OnRefusal = func(from net.Addr, cause error) {
		cfg.Logger.Info("dropped a connection", "from", from, "reason", cause)
	}
	m.server.OnFailure = m.failUnconnected
	return m
}

// Serve accepts connections for a carrier until Close, which closes l.
func (m *Mesh) Serve(l net.Listener, carrier link.Carrier) {
	m.server.Serve(l, func(r *oob.Request) { m.answer(r, carrier) })
}

// Connect starts to connect to a peer, unless that is under way or done. Any
// goroutine may call it. The carrier or [link.Host.Failed] gets the result.
func (m *Mesh) Connect(peer int, find Router) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers[peer] != unknown || m.ctx.Err() != nil {
		return
	}
	m.peers[peer] = dialing
	m.dials.Go(func() {
		if err := m.dial(peer, find); err != nil {
			m.failIfUndecided(peer, err)
		}
	})
}

// Close stops listening, abandons unfinished connections, and waits for the
// Mesh's goroutines. Adopted connections live on.
func (m *Mesh) Close() {
	m.cancel()
	m.server.Close()
	m.dials.Wait()
}

// dial returns nil once the pair has its connection, whichever rank made it.
func (m *Mesh) dial(peer int, find Router) error {
	route, err := find(m.ctx, peer)
	if err != nil {
		return err
	}
	for !m.isDecided(peer) {
		r, err := m.server.Dial(m.ctx, peer, route.Targets)
		if err != nil {
			return err
		}
		if r.Verdict == accepted && m.decide(peer, connected) {
			m.adopt(route.Carrier, peer, r.Conn)
			m.warnIfUnbound(r.Target)
			return nil
		}
		r.Conn.Close()
		if r.Verdict == refused {
			return r.Target.Blame(errRefused)
		}
		// The peer's own connection is on its way. Dialling again finds out if the
		// peer dies before that arrives.
		select {
		case <-time.After(crossedPause):
		case <-m.ctx.Done():
			return m.ctx.Err()
		}
	}
	return nil
}

func (m *Mesh) warnIfUnbound(target network.Target) {
	if target.Kind != network.Unbound {
		return
	}
	m.unboundWarning.Do(func() {
		m.cfg.Logger.Warn("a connection could not be bound to WEFT_IFACE, and leaves by another interface on the same subnet; "+
			"binding needs Linux 5.7, and the sysctls arp_ignore=1, arp_announce=2 and rp_filter=2", "to", target.Address)
	})
}

// answer gives a dialer its verdict, and adopts or closes the connection.
func (m *Mesh) answer(r *oob.Request, carrier link.Carrier) {
	verdict, chosen := m.judge(r)
	if !chosen && m.ctx.Err() != nil { // it may be Close that has failed the dialer, which is to find this rank gone
		r.Conn.Close()
		return
	}
	err := cmp.Or(r.Shortage, r.Reply(verdict))
	if chosen && err == nil {
		m.adopt(carrier, r.Peer, r.Conn)
		return
	}
	r.Conn.Close()
	if chosen {
		m.fail(r.Peer, err)
	}
}

// judge returns the verdict on a request. If it has chosen this connection as the pair's,
// the caller must adopt the connection or fail the peer.
func (m *Mesh) judge(r *oob.Request) (_ oob.Verdict, chosen bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.peers[r.Peer]
	switch {
	case state == failed:
		return refused, false
	case state == connected, state == dialing && m.cfg.Rank < r.Peer:
		return crossed, false
	case r.Shortage != nil:
		m.peers[r.Peer] = failed
		return refused, true
	}
	m.peers[r.Peer] = connected
	return accepted, true
}

// adopt hands the pair's connection to its carrier.
func (m *Mesh) adopt(carrier link.Carrier, peer int, c net.Conn) {
	if err := carrier.Adopt(m.ctx, peer, c, m.cfg.Timeout); err != nil {
		c.Close()
		m.fail(peer, err)
	}
}

// decide makes a peer connected or failed, and reports false if it is either already.
func (m *Mesh) decide(peer int, state peerState) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers[peer] >= connected {
		return false
	}
	m.peers[peer] = state
	return true
}

func (m *Mesh) isDecided(peer int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peers[peer] >= connected
}

// failUnconnected fails every peer that the Mesh has not connected, since any of them may be
// the dialer that this rank cannot accept.
func (m *Mesh) failUnconnected(cause error) {
	for peer := range m.cfg.Size {
		if peer != m.cfg.Rank {
			m.failIfUndecided(peer, cause)
		}
	}
}

func (m *Mesh) failIfUndecided(peer int, cause error) {
	if m.decide(peer, failed) {
		m.fail(peer, cause)
	}
}

// fail marks a peer as failed, and tells the engine.
func (m *Mesh) fail(peer int, cause error) {
	m.mu.Lock()
	m.peers[peer] = failed
	m.mu.Unlock()
	m.cfg.Host.Post(func() { m.cfg.Host.Failed(peer, cause) })
}

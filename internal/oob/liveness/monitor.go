// Package liveness tells a rank when a peer has gone, for back ends whose library
// does not notice that. It also carries a back end's few control messages.
//
// A liveness connection is an abstract Unix socket on one host, which needs Linux and leaves
// no file, and TCP between hosts. The kernel ends it when a process dies. Between hosts the
// kernels also send keepalive probes, so a process that computes or is stopped keeps its
// connection, and a host that is cut off does not. A library's own connections cannot do that:
// with data in flight the kernel sends no probes, and a time limit on that data would also end
// a connection to a process that is just not reading.
//
// A rank keeps connections only to its neighbours, the ranks a power of two away (ring.go). It
// dials any other peer when it has something to say, and hangs up again (call.go, conn.go). A
// rank that loses a neighbour floods the job with a notice, and each rank that watches the lost
// one then dials it to see for itself (notice.go). A rank that closes says why (close.go).
//
// A back end calls [Listen], perhaps [Monitor.SpanHosts], publishes its [Address], and calls
// [Monitor.Join] once all ranks have. It then calls [Monitor.Watch] for each peer that it uses.
package liveness

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/oob/keepalive"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

var protocol = oob.Protocol{Name: "liveness", Magic: [4]byte([]byte("WFTL")), Version: 2}

// A Monitor holds one rank's liveness connections. It is safe for concurrent use.
type Monitor struct {
	size     int
	address  Address
	gone     func(peer int, reason Reason)
	server   oob.Server
	network  *network.Host  // nil unless SpanHosts has been called
	causes   sync.Map       // of error, by the rank of a peer that has been reported gone
	calls    sync.WaitGroup // a goroutine for each connection that this rank has dialled
	turns    chan struct{}  // a semaphore: see maxCalls
	changed  chan struct{}  // signals a pong, or the end of a connection, to the ring and then to Close
	stopRing func()         // nil until Join

	mu        sync.Mutex // guards the fields below, and those of every peer and conn
	peers     map[int]*peer
	conns     map[*conn]struct{} // all that have not ended
	routes    map[string]bool    // by Address.Host: this host, and those that this rank has dialled with success
	notices   map[int]Reason     // the best account of each rank that may have gone
	finished  bool               // some rank has closed with Finished
	anySilent bool               // some rank has found another Silent
	lookUp    LookUp             // nil until Join
	onMessage func(peer int, message []byte)
	reasonFor func(peer int) Reason // nil until Close
}

// A peer is another rank that this one has dealt with.
type peer struct {
	rank    int
	address *Address // nil while it is unknown
	conns   []*conn  // those that have not ended

	wanted  bool // this rank has called Watch, which may have failed
	watched bool // the Watch of either rank has reached the other
}

// Listen starts a rank's Monitor, which admits only ranks that prove the job's secret.
// The Monitor calls gone, from a goroutine of its own, once for each peer that goes after
// either of the two has called Watch. The peer's Close waits for that call, so it
// must not block. After Join, a peer that has [Finished] may go unreported.
func Listen(rank, size int, secret []byte, gone func(peer int, reason Reason)) (*Monitor, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	m := &Monitor{
		size: size, address: newAddress(), gone: gone,
		turns: make(chan struct{}, maxCalls), changed: make(chan struct{}, 1),
		peers: map[int]*peer{}, conns: map[*conn]struct{}{}, notices: map[int]Reason{},
	}
	m.routes = map[string]bool{m.address.Host: true}
	m.server.Config = oob.Config{
		Protocol: protocol, Secret: secret, Encrypt: set.Encrypt, Rank: rank,
		ConnectTimeout: set.ConnectTimeout, DialTimeout: keepalive.Timeout(set.PeerTimeout), PeerTimeout: set.PeerTimeout,
	}
	m.server.OnFailure = m.reportUnconnected
	var l net.Listener
	err = shortage.Retry(context.Background(), set.ConnectTimeout, func() (err error) {
		l, err = net.Listen("unix", m.address.Socket)
		return err
	})
	if err != nil {
		return nil, err
	}
	m.server.Serve(l, m.answer)
	return m, nil
}

// SpanHosts has the Monitor watch peers on other hosts too, by the interfaces and
// ports that the settings allow. Call it before Address and Watch, on every rank.
func (m *Monitor) SpanHosts(set settings.Settings) error {
	return shortage.Retry(context.Background(), set.ConnectTimeout, func() error {
		local, err := network.Read(set.Interfaces)
		if err != nil {
			return err
		}
		listeners, ports, err := local.ListenForHosts(set.Ports, os.Getpid())
		if err != nil {
			return fmt.Errorf("listening for liveness connections: %w", err)
		}
		m.network, m.address.Ports = &local, ports
		for _, l := range listeners {
			m.server.Serve(l, m.answer)
		}
		return nil
	})
}

// Address returns what peers pass to Watch.
func (m *Monitor) Address() Address { return m.address }

// Peers returns the ranks that are watched, and have not been reported gone.
func (m *Monitor) Peers() (ranks []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for rank, p := range m.peers {
		if m.isLiveLocked(p) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Cause says why a peer has been reported gone, for its fabric.PeerError, or returns nil.
// It takes no lock that the Monitor holds while it reports.
func (m *Monitor) Cause(peer int) error {
	cause, _ := m.causes.Load(peer)
	err, _ := cause.(error)
	return err
}

// AnyFinished reports whether any rank is known to have closed with [Finished]. Every rank has
// then entered the closing barrier, so a peer that seems to fail has only passed it first.
func (m *Monitor) AnyFinished() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.finished
}

// peerLocked returns the record of a rank, which may be new.
func (m *Monitor) peerLocked(rank int) *peer {
	p := m.peers[rank]
	if p == nil {
		p = &peer{rank: rank}
		m.peers[rank] = p
	}
	return p
}

func (m *Monitor) isLiveLocked(p *peer) bool { return p.watched && m.Cause(p.rank) == nil }

func (m *Monitor) isClosingLocked() bool { return m.reasonFor != nil }

// reportLocked tells the back end that a peer has gone, unless it has been told or is closing.
// The lock is held meanwhile, so that if there are two connections to the peer, neither
// closes before the back end knows.
func (m *Monitor) reportLocked(rank int, reason Reason, cause error) {
	if !m.isClosingLocked() && m.Cause(rank) == nil {
		m.causes.Store(rank, cause)
		m.gone(rank, reason)
	}
}

// reportUnconnected reports every peer that has no connection, since any of them may be
// the dialer that this rank cannot accept. Its notice has them dial, be refused, and report it too.
func (m *Monitor) reportUnconnected(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for rank := range m.size {
		if rank != m.server.Rank && (m.peers[rank] == nil || len(m.peers[rank].conns) == 0) {
			m.reportLocked(rank, Died, cause)
		}
	}
	m.spreadLocked(m.server.Rank, Died)
}

// signal leaves a token in a channel that holds one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

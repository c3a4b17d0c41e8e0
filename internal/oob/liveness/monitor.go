// Package liveness tells a rank when a peer has gone, for back ends whose library
// does not notice that.
//
// Two ranks keep a liveness connection, which is almost always idle. On one host it is
// an abstract Unix socket, which needs Linux and leaves no file, and between hosts it
// is TCP. Either rank may dial, and the connection then serves both. After the handshake:
//
//	dialer             server
//	watch         →
//	              ←    watching, or a reason if the server is closing
//	messages      ↔    a few, of the back end's own
//	reason        ↔    from the first to close
//	end of file   ↔    from the other, once it has told its back end
//
// The kernel closes the connection when a process dies, so an end without a reason is a
// death. The server counts a connection only from the word watch on, which lets a dialer
// abandon its handshake.
//
// Between hosts the kernels send keepalive probes, so a process that computes or is
// stopped keeps its connection, and a host that is cut off does not. A library's own
// connections cannot do that: with data in flight the kernel sends no probes, and a
// time limit on that data would also end a connection to a process that is just not reading.
package liveness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/oob/keepalive"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

var protocol = oob.Protocol{Name: "liveness", Magic: [4]byte([]byte("WFTL")), Version: 1}

const (
	accepted oob.Verdict = iota
	badRank              // the dialer has named no other rank of the job
	noRoom               // the server has no descriptor for the connection
)

// Each item on a connection starts with one byte, which is a Reason or one of these.
const (
	wordWatch = 0x80 + iota
	wordWatching
	wordMessage // followed by a big-endian uint32, and that many bytes
)

// closeTimeout bounds Close's wait for a peer that is stopped.
const closeTimeout = time.Second

var errProtocol = errors.New("protocol error")

// An Address is what a rank publishes to its job, in any encoding.
type Address struct {
	Host   string           // is the same for ranks that can use each other's Socket
	Socket string           // which any process on the host can list
	Ports  []netip.AddrPort `json:",omitempty"` // for other hosts
}

// A Monitor holds one rank's liveness connections. It is safe for concurrent use.
type Monitor struct {
	size    int
	address Address
	gone    func(peer int, reason Reason)
	server  oob.Server
	network *network.Host // nil unless SpanHosts has been called
	tasks   sync.WaitGroup
	causes  sync.Map // of error, by the rank of a peer that has been reported gone

	mu        sync.Mutex       // guards the fields below
	conns     map[net.Conn]int // every open connection, and its peer's rank
	peers     map[int]net.Conn // the first connection to each peer that is watched and not gone
	onMessage func(peer int, message []byte)
	reasonFor func(peer int) Reason // nil until Close
}

// Listen starts a rank's Monitor, which admits only ranks that prove the job's secret.
// The Monitor calls gone, from a goroutine of its own, once for each peer that goes after
// either of the two has called Watch. The peer's Close waits for that call, so it
// must not block.
func Listen(rank, size int, secret []byte, gone func(peer int, reason Reason)) (*Monitor, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	m := &Monitor{size: size, gone: gone, conns: map[net.Conn]int{}, peers: map[int]net.Conn{}}
	m.address = Address{Host: cmp.Or(host.Network(), host.ID()), Socket: "@weft-" + rand.Text()}
	m.server.Config = oob.Config{
		Protocol: protocol, Secret: secret, Rank: rank,
		ConnectTimeout: set.ConnectTimeout, DialTimeout: keepalive.Timeout(set.PeerTimeout), PeerTimeout: set.PeerTimeout,
	}
	m.server.OnFailure = m.reportUnwatched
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
func (m *Monitor) Peers() []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.peers))
}

// Cause says why a peer has been reported gone, for its fabric.PeerError, or returns nil.
// It takes no lock that the Monitor holds while it reports.
func (m *Monitor) Cause(peer int) error {
	cause, _ := m.causes.Load(peer)
	err, _ := cause.(error)
	return err
}

// Close sends each peer the reason why this rank disconnects, and waits briefly until all
// have taken note. After an orderly reason, close the library's connections only once
// Close has returned, so that peers have the explanation first.
func (m *Monitor) Close(reasonFor func(peer int) Reason) {
	deadline := time.Now().Add(closeTimeout)
	m.mu.Lock()
	m.reasonFor = reasonFor
	for c, peer := range m.conns {
		_ = c.SetDeadline(deadline) // it is open while it is in conns
		writeWord(c, byte(reasonFor(peer)))
	}
	m.mu.Unlock()
	m.server.Shutdown(deadline) // so that a peer that is dialling gets the reason too
	m.tasks.Wait()
}

// report tells the back end that a peer has gone, unless it has been told or is closing.
// The lock is held meanwhile, so that if there are two connections to the peer, neither
// closes before the back end knows.
func (m *Monitor) report(peer int, reason Reason, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reportLocked(peer, reason, cause)
}

func (m *Monitor) reportLocked(peer int, reason Reason, cause error) {
	if m.reasonFor == nil && m.Cause(peer) == nil {
		delete(m.peers, peer)
		m.causes.Store(peer, cause)
		m.gone(peer, reason)
	}
}

// reportUnwatched reports every peer that has no connection, since any of them may be
// the dialer that this rank cannot accept.
func (m *Monitor) reportUnwatched(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for peer := range m.size {
		if peer != m.server.Rank && m.peers[peer] == nil {
			m.reportLocked(peer, Died, cause)
		}
	}
}

// Package liveness tells a rank when a peer has gone, for back ends whose library
// does not notice that. It imports the standard library, host, keepalive, network,
// settings and shortage.
//
// A lifeline is a connection that is all but idle. On one host it is an abstract
// Unix socket, which needs Linux and leaves no file, and between hosts it is TCP.
// Either rank may make it, and it then serves both:
//
//	token, rank  →
//	             ←   welcome, or a refusal
//	notes        ↔   a few, of the back end's own
//	parting      →   from the first to leave
//	             ←   end of file, once the other has been told
//
// The kernel closes it when a process dies, so an end with no parting is a
// death. Unlike a process id, it also works for ranks that share a process.
package liveness

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

// The words on a line that are not partings.
const (
	wordWelcome  = 0x80 + iota
	wordNote     // which a length and that many bytes follow
	wordBadRank  // the caller has named no other rank of the job
	wordShortage // the listener has no descriptor for the line
)

var errProtocol = errors.New("protocol error")

// An Address is what a rank publishes to its job, in any encoding.
type Address struct {
	Host   string           // is the same for ranks that can use each other's Socket
	Socket string           // which any process on the host can list
	Ports  []netip.AddrPort `json:",omitempty"` // for other hosts
	Token  string           // which only the job knows
}

const (
	tokenSize = 26 // of rand.Text

	// maxNote is far more than any library's address takes.
	maxNote = 1 << 20

	// greetingTimeout is how long a caller may take to say who it is.
	greetingTimeout = time.Minute

	// partingTimeout bounds the wait for a peer that is stopped.
	partingTimeout = time.Second

	// retryPause follows a call that found the backlog full.
	retryPause = 10 * time.Millisecond
)

// A Monitor is one rank's lifelines. It is safe for concurrent use.
type Monitor struct {
	rank, size     int
	connectTimeout time.Duration // bounds a wait for a descriptor
	address        Address
	gone           func(peer int, how Reason)
	listener       net.Listener
	interHost      *interHost // nil unless SpanHosts has been called
	running        sync.WaitGroup
	causes         sync.Map // of error, by the rank of a peer that has gone

	mu      sync.Mutex       // guards the rest
	lines   map[net.Conn]int // to the peer's rank, or unknown
	peers   map[int]net.Conn // a line to each that has had one; nil once reported
	heard   func(peer int, note []byte)
	parting func(peer int) Reason // nil until Close
}

const unknown = -1

// Listen starts a rank's Monitor. It calls gone, from a goroutine of its own, once
// for each peer that goes after either of the two has called Watch. A peer's
// Close waits for that call, so it must not block.
func Listen(rank, size int, gone func(peer int, how Reason)) (*Monitor, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	s := &Monitor{
		rank: rank, size: size, connectTimeout: set.ConnectTimeout, gone: gone, lines: map[net.Conn]int{}, peers: map[int]net.Conn{},
		address: Address{Host: cmp.Or(host.Network(), host.ID()), Socket: "@weft-" + rand.Text(), Token: rand.Text()[:tokenSize]},
	}
	err = shortage.Retry(context.Background(), s.connectTimeout, func() (err error) {
		s.listener, err = net.Listen("unix", s.address.Socket)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.startAccepting(s.listener, func(net.Conn) {})
	return s, nil
}

// Cause says why a peer has been reported gone, for its fabric.PeerError. It takes
// no lock that the Monitor holds while it reports.
func (s *Monitor) Cause(peer int) error {
	cause, _ := s.causes.Load(peer)
	err, _ := cause.(error)
	return err
}

// Address returns what peers pass to Watch.
func (s *Monitor) Address() Address { return s.address }

// Watch makes a lifeline to a peer, and waits until the peer's Monitor has it too. A
// peer on another host is passed over, unless this Monitor spans hosts. An error
// means that the peer cannot be watched, as when it has gone already.
func (s *Monitor) Watch(ctx context.Context, peer int, a Address) error {
	return shortage.Retry(ctx, s.connectTimeout, func() error { return s.call(ctx, peer, a) })
}

func (s *Monitor) call(ctx context.Context, peer int, a Address) error {
	switch {
	case peer == s.rank:
		return nil
	case a.Host == s.address.Host:
		c, err := dial(ctx, a.Socket)
		if err != nil {
			return err
		}
		return s.greet(ctx, c, peer, a.Token)
	case s.interHost != nil:
		return s.interHost.call(ctx, a.Ports, func(c net.Conn) error { return s.greet(ctx, c, peer, a.Token) })
	}
	return nil
}

func dial(ctx context.Context, socket string) (net.Conn, error) {
	var d net.Dialer
	for {
		c, err := d.DialContext(ctx, "unix", socket)
		if !errors.Is(err, syscall.EAGAIN) {
			return c, err
		}
		time.Sleep(retryPause)
	}
}

// greet makes a line of a call, or closes it. There is no time limit, since the
// peer may be stopped.
func (s *Monitor) greet(ctx context.Context, c net.Conn, peer int, token string) error {
	// If this fails the peer has gone, and reading tells how.
	_, _ = c.Write(binary.BigEndian.AppendUint32([]byte(token), uint32(s.rank)))
	stop := context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(time.Now()) })
	var word [1]byte
	_, err := c.Read(word[:])
	switch {
	case !stop():
		// The peer may have taken the line, and would take its end for a death.
		_ = c.SetReadDeadline(time.Time{})
		s.serve(c, peer)
		return ctx.Err()
	case err != nil:
		c.Close()
		return fmt.Errorf("it has not answered a call: %w", err)
	case word[0] == wordWelcome:
		s.serve(c, peer)
	case Reason(word[0]) <= Finished:
		s.report(peer, Reason(word[0]), s.blame(c, Reason(word[0])))
		c.Close()
	case word[0] == wordBadRank:
		c.Close()
		return fmt.Errorf("%w: it knows of no other rank %d in the job", errProtocol, s.rank)
	case word[0] == wordShortage:
		c.Close()
		return errors.New("it has run out of file descriptors or memory, and its own error names the limit")
	default:
		c.Close()
		return errors.New("a stranger has answered at its address")
	}
	return nil
}

// serve follows a line to its end.
func (s *Monitor) serve(c net.Conn, peer int) {
	if !s.add(c, peer, false) {
		c.Close()
		return
	}
	s.running.Go(func() {
		defer s.remove(c)
		if peer == unknown {
			if peer = s.greeting(c); peer == unknown || !s.add(c, peer, true) {
				return
			}
		}
		how, cause := s.follow(c, peer)
		s.report(peer, how, s.blame(c, cause))
	})
}

// follow passes on the notes of a line, and returns how it ends, and why.
func (s *Monitor) follow(c net.Conn, peer int) (how Reason, cause error) {
	for {
		var word [1]byte
		_, err := c.Read(word[:])
		switch {
		case err != nil, word[0] == wordWelcome:
		case word[0] == wordNote:
			err = s.readNote(c, peer)
		case Reason(word[0]) <= Finished:
			return Reason(word[0]), Reason(word[0])
		default:
			err = fmt.Errorf("%w: the word %#x on a lifeline", errProtocol, word[0])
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

// add records a line, or says the parting on it if the Monitor is closing. A write
// fails only if the peer has gone too.
func (s *Monitor) add(c net.Conn, peer int, welcome bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parting != nil {
		_, _ = c.Write([]byte{byte(s.parting(peer))})
		return false
	}
	s.lines[c] = peer
	if _, known := s.peers[peer]; !known && peer != unknown {
		s.peers[peer] = c
	}
	if welcome {
		_, _ = c.Write([]byte{wordWelcome})
	}
	return true
}

func (s *Monitor) remove(c net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lines, c)
	c.Close()
}

// report holds the lock while it tells, so that of two lines to one peer,
// neither closes before the news is out.
func (s *Monitor) report(peer int, how Reason, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reportLocked(peer, how, cause)
}

func (s *Monitor) reportLocked(peer int, how Reason, cause error) {
	if c, known := s.peers[peer]; s.parting == nil && (c != nil || !known) {
		s.peers[peer] = nil
		s.causes.Store(peer, cause)
		s.gone(peer, how)
	}
}

// stopListening first answers the backlog, where a caller would take its end
// for a death. Calls are answered in order, so once our own is, there is none.
func (s *Monitor) stopListening(deadline time.Time) {
	if c, err := net.Dial("unix", s.address.Socket); err == nil {
		_ = c.SetDeadline(deadline)
		_, _ = c.Read(make([]byte, 1))
		c.Close()
	}
	s.listener.Close()
	if s.interHost != nil {
		network.CloseAll(s.interHost.listeners)
	}
}

// Close tells each peer how this rank parts, and waits briefly until all have
// heard. After an orderly parting, close the library's connections only then, so
// that peers have the explanation first. The function is given -1 for a caller
// that has not yet named itself.
func (s *Monitor) Close(parting func(peer int) Reason) {
	deadline := time.Now().Add(partingTimeout)
	s.mu.Lock()
	s.parting = parting
	for c, peer := range s.lines {
		// These fail only if the peer has gone too.
		_ = c.SetDeadline(deadline)
		_, _ = c.Write([]byte{byte(parting(peer))})
		if peer == unknown {
			c.Close()
		}
	}
	s.mu.Unlock()
	s.stopListening(deadline)
	s.running.Wait()
}

// Package lifeline tells a rank when a peer on its host has gone, for back ends
// whose library does not notice that over shared memory. It imports the
// standard library and host.
//
// A lifeline is a connection over an abstract Unix socket, which needs Linux
// and leaves no file. Either rank may make it, and it then serves both:
//
//	token, rank  →
//	     ...         nothing, for as long as both live
//	parting      →   from the first to leave
//	             ←   end of file, once the other has been told
//
// The kernel closes it when a process dies, so an end with no parting is a
// death. Unlike a process id, it also works for ranks that share a process.
package lifeline

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

// A Parting is how a peer went.
type Parting uint8

// The partings. The first three are failures.
const (
	Died      Parting = iota // it ended, or could not be called, without a word
	Quit                     // it closed its fabric with an ended context
	Abandoned                // as Quit, and took back buffers that it had offered to this rank
	Left                     // it closed in good order, but will not be at the closing barrier
	Finished                 // it has passed the closing barrier
)

// Failed reports whether the peer counts as failed.
func (p Parting) Failed() bool { return p < Left }

// Err describes the parting, as the cause in a fabric.PeerError.
func (p Parting) Err() error {
	switch p {
	case Died:
		return errors.New("it has gone without closing its fabric")
	case Quit, Abandoned:
		return errors.New("it has left the job")
	}
	return errors.New("it has closed its fabric")
}

// An Address is what a rank publishes to its job, in any encoding.
type Address struct {
	Host   string
	Socket string // which any process on the host can list
	Token  string // which only the job knows
}

const (
	tokenSize = 26 // of rand.Text

	// greetingTimeout is how long a caller may take to say who it is.
	greetingTimeout = time.Minute

	// partingTimeout bounds the wait for a peer that is stopped.
	partingTimeout = time.Second

	// retryPause follows a call that found the backlog or the descriptor
	// table full.
	retryPause = 10 * time.Millisecond
)

// A Set is one rank's lifelines. It is safe for concurrent use.
type Set struct {
	rank     int
	address  Address
	gone     func(peer int, how Parting)
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex             // guards the rest
	lines   map[net.Conn]int       // to the peer's rank, or unknown
	peers   map[int]bool           // that have had a line; true once reported
	parting func(peer int) Parting // nil until Close
}

const unknown = -1

// Listen starts a rank's Set. It calls gone, from a goroutine of its own, once
// for each peer that goes after either of the two has called Watch. A peer's
// Close waits for that call, so it must not block.
func Listen(rank int, gone func(peer int, how Parting)) (*Set, error) {
	s := &Set{
		rank: rank, gone: gone, lines: map[net.Conn]int{}, peers: map[int]bool{},
		address: Address{Host: host.ID(), Socket: "@weft-" + rand.Text(), Token: rand.Text()[:tokenSize]},
	}
	var err error
	if s.listener, err = net.Listen("unix", s.address.Socket); err != nil {
		return nil, err
	}
	s.running.Go(s.accept)
	return s, nil
}

// Address returns what peers pass to Watch.
func (s *Set) Address() Address { return s.address }

// Watch makes a lifeline to a peer, unless there is one or the peer is on
// another host. It may block briefly. An error means that the peer cannot be
// watched, as when it has gone already, and is not reported again.
func (s *Set) Watch(ctx context.Context, peer int, a Address) error {
	s.mu.Lock()
	_, known := s.peers[peer]
	s.mu.Unlock()
	if known || peer == s.rank || a.Host != s.address.Host {
		return nil
	}
	c, err := dial(ctx, a)
	if err != nil {
		return err
	}
	// If this fails the peer has gone, and reading tells how.
	_, _ = c.Write(binary.BigEndian.AppendUint32([]byte(a.Token), uint32(s.rank)))
	s.serve(c, peer)
	return nil
}

func dial(ctx context.Context, a Address) (net.Conn, error) {
	var d net.Dialer
	for {
		c, err := d.DialContext(ctx, "unix", a.Socket)
		if !errors.Is(err, syscall.EAGAIN) {
			return c, err
		}
		time.Sleep(retryPause)
	}
}

func (s *Set) accept() {
	for {
		c, err := s.listener.Accept()
		switch {
		case err == nil:
			s.serve(c, unknown)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(retryPause)
		}
	}
}

// serve follows a line to its end.
func (s *Set) serve(c net.Conn, peer int) {
	if !s.add(c, peer) {
		c.Close()
		return
	}
	s.running.Go(func() {
		defer s.remove(c)
		if peer == unknown {
			if peer = s.greeting(c); peer == unknown || !s.add(c, peer) {
				return
			}
		}
		word := []byte{byte(Died)}
		_, _ = c.Read(word) // any failure leaves it at that
		s.report(peer, Parting(word[0]))
	})
}

// greeting returns the caller's rank, or unknown for a stranger.
func (s *Set) greeting(c net.Conn) int {
	timeout := time.AfterFunc(greetingTimeout, func() { c.Close() })
	defer timeout.Stop()
	var b [tokenSize + 4]byte
	if _, err := io.ReadFull(c, b[:]); err != nil || subtle.ConstantTimeCompare(b[:tokenSize], []byte(s.address.Token)) != 1 {
		return unknown
	}
	return int(binary.BigEndian.Uint32(b[tokenSize:]))
}

// add records a line, or says the parting on it if the Set is closing.
func (s *Set) add(c net.Conn, peer int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parting != nil {
		_, _ = c.Write([]byte{byte(s.parting(peer))}) // it fails if the peer has gone too
		return false
	}
	s.lines[c] = peer
	if _, known := s.peers[peer]; !known && peer != unknown {
		s.peers[peer] = false
	}
	return true
}

func (s *Set) remove(c net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lines, c)
	c.Close()
}

// report holds the lock while it tells, so that of two lines to one peer,
// neither closes before the news is out.
func (s *Set) report(peer int, how Parting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parting == nil && !s.peers[peer] {
		s.peers[peer] = true
		s.gone(peer, how)
	}
}

// stopListening first answers the backlog, where a caller would take its end
// for a death. Calls are answered in order, so once our own is, there is none.
func (s *Set) stopListening(deadline time.Time) {
	if c, err := net.Dial("unix", s.address.Socket); err == nil {
		_ = c.SetDeadline(deadline)
		_ = c.(*net.UnixConn).CloseWrite()
		_, _ = c.Read(make([]byte, 1))
		c.Close()
	}
	s.listener.Close()
}

// Hold asks a peer on this host to stay until release is called, as while the
// library connects to it. It fails if the peer has gone, or has called Seal.
//
// A hold is a call that never names itself.
func (s *Set) Hold(ctx context.Context, a Address) (release func(), err error) {
	if a.Host != s.address.Host {
		return func() {}, nil
	}
	c, err := dial(ctx, a)
	if err != nil {
		return nil, err
	}
	return func() { c.Close() }, nil
}

// Seal refuses new holds and lifelines, for a rank that is about to leave.
func (s *Set) Seal() { s.stopListening(time.Now().Add(partingTimeout)) }

// Held reports whether a peer has a hold on this rank.
func (s *Set) Held() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(slices.Collect(maps.Values(s.lines)), unknown)
}

// Close tells each peer how this rank parts, and waits briefly until all have
// heard. After an orderly parting, close the library's connections only then, so
// that peers have the explanation first. The function is given -1 for a caller
// that has not yet named itself.
func (s *Set) Close(parting func(peer int) Parting) {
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

// Package tcp is the link over stream sockets. The goroutine that drives the
// fabric reads and writes them itself, without blocking.
//
// After the mesh's handshake, a stream is a sequence of frames:
//
//	word:8 id:8 length:4 payload:length       (bytes, little-endian)
//
// Before a payload of more than 8 KiB, zeros fill the header up to 64 bytes.
package tcp

import (
	"context"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/oob/keepalive"
	"github.com/weft-hpc/weft/internal/shortage"
)

const (
	headerSize   = 20
	paddedSize   = 64       // of the header before a large payload
	frameSize    = 64 << 10 // the largest payload that is read through the staging buffer
	fragmentSize = 1 << 20  // the largest payload of all
	stagingSize  = 2 * (paddedSize + frameSize)
)

// paddingFor returns how many zeros go before a payload.
//
// On AMD's Zen 3, the kernel copies at a twentieth of its speed if the destination's offset
// in its page is 1 to 31 bytes more than the source's. A large buffer starts at offset 0,
// and on an idle socket the kernel puts the header at offset 0, so a bare header would
// shift the payload by just such a distance.
func paddingFor(payload int) int {
	if payload > copyLimit {
		return paddedSize - headerSize
	}
	return 0
}

var limits = link.Limits{
	Name: "tcp", Copied: copyLimit, Frame: frameSize, Push: 256 << 10, Fragment: fragmentSize, Divides: true, Window: 16 << 20,
}

// A socket is a connection whose calls never block. A count of zero with no
// error means that it is not ready.
type socket interface {
	read(p []byte) (int, error)
	// write writes a prefix of a followed by b.
	write(a, b []byte) (int, error)
	// pollForWrite sets whether the poller counts room to write as readiness.
	pollForWrite(on bool)
	// drained reports whether the kernel has all that was written.
	drained() bool
	// counters returns the kernel's view of the connection, if it gives one.
	counters() (_ counters, ok bool)
	// resetOnClose makes close reset the connection, and drop what has not been sent.
	resetOnClose()
	close()
}

// A poller watches sockets.
type poller interface {
	// add takes over nc, for c, unless it fails.
	add(nc net.Conn, c *conn) (socket, error)
	// poll calls conn.progress for each socket that is ready, and reports
	// whether there was anything to do.
	poll() bool
	// arm is as for [link.Link].
	arm() bool
	close() error
}

// A Link holds one rank's connections.
type Link struct {
	host    link.Host
	network network.Host // names the interface in errors
	poller  poller
	conns   map[*conn]struct{}
	holding []*conn // the conns that hold frames of a burst, for the next poll to send
	polls   uint64  // how many there have been, by which a burst is recognized
	staging []byte  // what is read goes here first; all conns share it
	packed  []byte  // what SendPacked writes goes here first, once there has been any
	closed  bool

	timeout   time.Duration // how long a host may be silent
	nextCheck *time.Timer   // the next keepalive check, or nil if no conn needs one
}

// New returns a Link that uses the system's fastest way to poll, and gives up on
// a host that is silent for timeout.
func New(host link.Host, interfaces network.Host, timeout time.Duration) (*Link, error) {
	p, err := newPoller(host.Wake)
	if err != nil {
		return nil, err
	}
	l := newLink(host, p)
	l.network, l.timeout = interfaces, keepalive.Timeout(timeout)
	return l, nil
}

func newLink(host link.Host, p poller) *Link {
	return &Link{host: host, poller: p, conns: make(map[*conn]struct{}), staging: make([]byte, stagingSize)}
}

// Adopt takes over an authenticated connection. Any goroutine may call it.
func (l *Link) Adopt(ctx context.Context, peer int, nc net.Conn, timeout time.Duration) error {
	path := l.network.PathOf(nc)
	if err := keepalive.AllowStalls(oob.Socket(nc)); err != nil {
		return path.Blame(err)
	}
	return shortage.Retry(ctx, timeout, func() error {
		added := make(chan error, 1)
		l.host.Post(func() { added <- l.add(peer, nc, path) })
		select {
		case err := <-added:
			return path.Blame(err)
		case <-ctx.Done():
			return nil // the link is closing, and add still runs
		}
	})
}

// add makes a conn of nc, on the driving goroutine. After an error, nc is still the caller's.
func (l *Link) add(peer int, nc net.Conn, path network.Target) (err error) {
	if l.closed {
		nc.Close()
		return nil
	}
	c := &conn{link: l, peer: peer, path: path, remote: keepalive.Remote(nc)}
	if c.socket, err = l.poller.add(oob.Socket(nc), c); err != nil {
		return err
	}
	if encrypted, ok := nc.(*oob.Encrypted); ok {
		c.socket = newTLSSocket(encrypted, c)
	}
	l.conns[c] = struct{}{}
	if c.remote {
		l.scheduleCheck()
	}
	c.receiver = l.host.Connected(peer, c)
	return nil
}

// Poll implements [link.Link].
func (l *Link) Poll() bool {
	if len(l.conns) == 0 {
		return false
	}
	l.polls++
	held := len(l.holding) > 0
	for _, c := range l.holding {
		c.held = false
		c.flush()
	}
	l.holding = l.holding[:0]
	return l.poller.poll() || held
}

// Arm implements [link.Link].
func (l *Link) Arm() bool {
	return len(l.conns) == 0 || len(l.holding) == 0 && l.poller.arm()
}

// Close implements [link.Link].
func (l *Link) Close() error {
	l.closed = true
	if l.nextCheck != nil {
		l.nextCheck.Stop()
	}
	for c := range l.conns {
		c.Close()
	}
	return l.poller.close()
}

// A conn is the connection to one peer. Only the goroutine that drives the link uses it.
type conn struct {
	link     *Link
	peer     int
	socket   socket
	receiver link.Receiver
	closed   bool

	writer
	reader

	remote    bool // the peer may be on another host
	keepalive keepaliveState
	path      network.Target // for errors
}

func (c *conn) Limits() link.Limits { return limits }

func (c *conn) Close() {
	if !c.closed {
		c.closed = true
		c.socket.close()
		c.writer, c.reader = writer{}, reader{}
		delete(c.link.conns, c)
	}
}

func (c *conn) fail(err error) {
	c.Close()
	c.link.host.Failed(c.peer, c.path.Blame(err))
}

// progress handles a socket that may have something to read, or room to write.
func (c *conn) progress() (worked bool) {
	if c.blocked {
		worked = c.flush()
	}
	return c.receive() || worked
}

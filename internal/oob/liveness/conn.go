package liveness

// One connection, after its handshake:
//
//	dialer             server
//	watch         →               with the dialer's address; each now watches the other
//	              ←    watching
//	keep          →               notices are to travel on this connection
//	ping          →
//	              ←    pong
//	message       ↔
//	notice        ↔
//
// Those are all optional. The connection then ends in one of three ways:
//
//	release       →               the dialer has no more use for it
//	              ←    release
//
//	reason        ↔               from the first to close its Monitor
//	end of file   ↔               from the other, once it has told its back end
//
//	end of file   ↔               with nothing before it, which is a death
//
// The server counts a connection only from its first byte on, which lets a dialer abandon its
// handshake.

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/oob"
)

// Each item on a connection is a Reason, in one byte, or else one of these words, a big-endian
// uint32, and a body of that length.
const (
	wordWatch = 0x80 + iota
	wordWatching
	wordKeep
	wordPing
	wordPong
	wordMessage
	wordNotice
	wordRelease
)

// maxBody is far more than any library's address takes.
const maxBody = 1 << 20

var (
	errProtocol = errors.New("protocol error")
	errReleased = errors.New("the connection has been released")
)

type connState uint8

const (
	dialling connState = iota // items wait for the handshake
	unused                    // accepted, and the dialer has sent nothing yet
	open
	ending // this side has queued its last item
	ended
)

// A conn is a connection, or an attempt at one. The Monitor's lock guards it.
type conn struct {
	peer   *peer
	state  connState
	socket net.Conn      // nil while dialling
	out    []byte        // items that the writer has yet to take
	filled chan struct{} // signals the writer
	kept   bool          // notices travel on it

	writing  sync.Mutex // guards writeErr, in place of the Monitor's lock
	writeErr error

	// The rest is the dialer's alone.
	cancel       context.CancelFunc // abandons the dial; nil on the server
	permanent    bool               // it is never released
	inRing       bool               // the ring needs it for now
	awaitingPong bool
	hasMessage   bool           // the back end would wait for ever if the dial failed unreported
	watches      []chan<- error // the calls of Watch that await an answer
}

func (c *conn) isDialled() bool { return c.cancel != nil }

func (c *conn) takesItems() bool { return c.state == dialling || c.state == open }

// put queues an item, unless this side has queued its last.
func (c *conn) put(word byte, body []byte) {
	if c.takesItems() {
		c.out = binary.BigEndian.AppendUint32(append(c.out, word), uint32(len(body)))
		c.out = append(c.out, body...)
		signal(c.filled)
	}
}

// putReason queues a reason as the last item.
func (c *conn) putReason(reason Reason) {
	c.out = append(c.out, byte(reason))
	c.state = ending
	signal(c.filled)
}

// release queues a release as the last item, if the connection is open and nothing needs it.
func (c *conn) release() {
	if c.state == open && !c.permanent && !c.inRing {
		c.put(wordRelease, nil)
		c.state = ending
	}
}

func (c *conn) answerWatches(err error) {
	for _, result := range c.watches {
		result <- err
	}
	c.watches = nil
}

func (m *Monitor) addLocked(p *peer, state connState) *conn {
	c := &conn{peer: p, state: state, filled: make(chan struct{}, 1)}
	p.conns = append(p.conns, c)
	m.conns[c] = struct{}{}
	return c
}

func (m *Monitor) removeLocked(c *conn) {
	c.state = ended
	c.peer.conns = slices.DeleteFunc(c.peer.conns, func(other *conn) bool { return other == c })
	delete(m.conns, c)
	signal(m.changed)
}

// serve runs a connection to its end, acts on how it has ended, and closes it.
func (m *Monitor) serve(c *conn) {
	var writer sync.WaitGroup
	writer.Go(func() { m.write(c) })
	err := m.read(c)
	if errors.Is(err, io.EOF) { // the kernel gives a socket's error once, perhaps to the writer
		c.writing.Lock()
		err = cmp.Or(c.writeErr, err)
		c.writing.Unlock()
	}

	m.mu.Lock()
	wasUsed := c.state != unused
	m.removeLocked(c)
	switch {
	case errors.Is(err, errReleased):
		if tcp, ok := oob.Socket(c.socket).(*net.TCPConn); ok && c.isDialled() {
			_ = tcp.SetLinger(0) // all has been read, and TIME_WAIT would hold a port for a minute
		}
	case wasUsed:
		m.onBrokenLocked(c, err)
	}
	m.mu.Unlock()

	_ = c.socket.SetWriteDeadline(time.Now().Add(closeTimeout)) // it is still open
	close(c.filled)
	writer.Wait()
	c.socket.Close()
}

// onBrokenLocked acts on a connection that has ended with a reason or an error.
func (m *Monitor) onBrokenLocked(c *conn, err error) {
	reason, cause := Died, error(Died)
	switch {
	case errors.As(err, &reason):
		cause = reason
	case errors.Is(err, syscall.ETIMEDOUT), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		reason, cause = Silent, Silent
	case errors.Is(err, errProtocol):
		cause = err
	}
	cause = m.blame(c.socket, cause)
	m.onLossLocked(c.peer, reason, cause)
	if reason.isOwnWord() {
		c.answerWatches(nil)
	} else {
		c.answerWatches(fmt.Errorf("it has not answered a call: %w", cause))
	}
}

// write sends what is queued. A write fails only if the peer has gone, which the reader reports.
func (m *Monitor) write(c *conn) {
	for range c.filled {
		m.mu.Lock()
		out := c.out
		c.out = nil
		m.mu.Unlock()
		c.writing.Lock()
		if len(out) > 0 && c.writeErr == nil {
			_, c.writeErr = c.socket.Write(out)
		}
		c.writing.Unlock()
	}
}

// read acts on each item, and returns what has ended the connection: errReleased, the peer's
// Reason, or another error.
func (m *Monitor) read(c *conn) error {
	in := bufio.NewReaderSize(c.socket, 256)
	if _, err := in.Peek(1); err != nil {
		return err
	}
	m.mu.Lock()
	if c.state == unused {
		c.state = open
	}
	m.mu.Unlock()

	for {
		word, body, err := readItem(in)
		if err != nil {
			return err
		}
		m.mu.Lock()
		err = m.onItemLocked(c, word, body)
		m.mu.Unlock()
		if errors.Is(err, errReleased) && !c.isDialled() {
			_, _ = in.ReadByte() // the dialer closes first
		}
		if err != nil {
			return err
		}
	}
}

// readItem returns a Reason as its error.
func readItem(in *bufio.Reader) (word byte, body []byte, err error) {
	word, err = in.ReadByte()
	switch {
	case err != nil:
		return 0, nil, err
	case Reason(word).isOwnWord():
		return 0, nil, Reason(word)
	case word < wordWatch || word > wordRelease:
		return 0, nil, fmt.Errorf("%w: the word %#x on a liveness connection", errProtocol, word)
	}
	var length uint32
	if err := binary.Read(in, binary.BigEndian, &length); err != nil {
		return 0, nil, err
	}
	if length > maxBody {
		return 0, nil, fmt.Errorf("%w: a message of %d bytes", errProtocol, length)
	}
	body = make([]byte, length)
	_, err = io.ReadFull(in, body)
	return word, body, err
}

func (m *Monitor) onItemLocked(c *conn, word byte, body []byte) error {
	switch word {
	case wordWatch:
		return m.onWatchLocked(c, body)
	case wordWatching:
		c.answerWatches(nil)
	case wordKeep:
		m.sendNoticesLocked(c)
	case wordPing:
		c.put(wordPong, nil)
	case wordPong:
		c.awaitingPong = false
		signal(m.changed)
	case wordMessage:
		if m.onMessage != nil && !m.isClosingLocked() {
			m.onMessage(c.peer.rank, body)
		}
	case wordNotice:
		return m.onNoticeLocked(body)
	case wordRelease:
		c.release()
		return errReleased
	}
	return nil
}

// blame adds the path of a connection between hosts to an error.
func (m *Monitor) blame(c net.Conn, err error) error {
	if _, isTCP := oob.Socket(c).(*net.TCPConn); !isTCP {
		return err
	}
	return m.network.PathOf(c).Blame(err)
}

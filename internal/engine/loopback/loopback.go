// Package loopback is the link between ranks in one process, and from a rank to
// itself. It uses locks rather than rings, so that the race detector sees a send
// happen before its receive, and so that ten thousand ranks cost little.
package loopback

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
)

const (
	frameSize = 4 << 10
	inboxSize = 256 << 10 // past this, senders are Busy
	frameCost = 64        // what a frame takes of that, beyond its payload
)

var errGone = errors.New("it has left the job")

// links holds every open Link of the process, by address.
var links sync.Map

// processID begins every address that this process makes.
var processID = rand.Text()

// A Link is one rank's inbox, which all its peers append to.
type Link struct {
	host    link.Host
	rank    int
	address string

	// These belong to the goroutine that drives the link.
	conns   map[*Link]*conn
	reading batch // what the inbox held when it was last taken
	next    int   // index of the first frame in reading that is not delivered
	gets    fifo.Queue[get]

	filled atomic.Bool // inbox is not empty
	armed  atomic.Bool // the sender that clears this must wake the host

	mu      sync.Mutex // guards the next three
	inbox   batch
	blocked map[*Link]bool // senders to wake when there is room
	closed  bool

	exposed exposures
}

type batch struct {
	frames []frame
	bytes  []byte
}

type frame struct {
	from       *Link
	event      event
	header     link.Header
	start, end int // of the payload, in the batch's bytes
}

// An event says what an entry of the inbox is.
type event uint8

const (
	eventFrame  event = iota // a frame for the engine
	eventHello               // the sender has connected
	eventHangUp              // the sender has closed the connection
)

// New returns an open Link.
func New(host link.Host, rank int) *Link {
	l := &Link{host: host, rank: rank, address: processID + rand.Text(), conns: map[*Link]*conn{}, blocked: map[*Link]bool{}}
	l.exposed.buffers = map[uint64]exposure{}
	links.Store(l.address, l)
	return l
}

// Address returns what other ranks pass to Connect.
func (l *Link) Address() string { return l.address }

// SameProcess reports whether an address was made in this process.
func SameProcess(address string) bool { return strings.HasPrefix(address, processID) }

// Connect connects to a peer, and tells the host how that went.
func (l *Link) Connect(peer int, address string) {
	found, _ := links.Load(address)
	to, ok := found.(*Link)
	if ok && l.conns[to] != nil {
		return
	}
	if !ok || !to.signal(l, eventHello) {
		l.host.Failed(peer, errGone)
		return
	}
	l.connTo(to)
}

// connTo returns the connection to a peer, which it makes and announces if there is none.
func (l *Link) connTo(peer *Link) *conn {
	c := l.conns[peer]
	if c == nil {
		c = &conn{link: l, peer: peer}
		l.conns[peer] = c
		c.receiver = l.host.Connected(peer.rank, c)
	}
	return c
}

// signal adds an event to l's inbox, however full, unless l is closed.
func (l *Link) signal(from *Link, e event) bool {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return false
	}
	l.pushAndUnlock(frame{from: from, event: e})
	return true
}

// pushAndUnlock adds to the inbox. The caller holds l.mu, which is released before the
// host is woken.
func (l *Link) pushAndUnlock(f frame) {
	l.inbox.frames = append(l.inbox.frames, f)
	if len(l.inbox.frames) == 1 {
		l.filled.Store(true)
	}
	l.mu.Unlock()
	if l.armed.Load() && l.armed.Swap(false) {
		l.host.Wake()
	}
}

// Poll implements [link.Link].
func (l *Link) Poll() bool {
	if l.armed.Load() {
		l.armed.Store(false)
	}
	if l.idle() {
		return false
	}
	if l.next == len(l.reading.frames) {
		l.takeInbox()
	}
	for more := true; more && l.next < len(l.reading.frames); l.next++ {
		f := &l.reading.frames[l.next]
		c := l.connTo(f.from) // which is all that a hello needs
		switch {
		case c.closed:
		case f.event == eventFrame:
			more = c.receiver.Deliver(f.header, l.reading.bytes[f.start:f.end])
		case f.event == eventHangUp:
			l.host.Failed(f.from.rank, errGone)
		}
	}
	l.advanceGet()
	return true
}

func (l *Link) idle() bool {
	return l.next == len(l.reading.frames) && l.gets.Len() == 0 && !l.filled.Load()
}

// takeInbox exchanges the batch that has been read for the inbox, and wakes the senders
// that were waiting for room.
func (l *Link) takeInbox() {
	l.mu.Lock()
	l.reading, l.inbox = l.inbox, batch{l.reading.frames[:0], l.reading.bytes[:0]}
	l.filled.Store(false)
	for sender := range l.blocked {
		sender.host.Wake()
	}
	clear(l.blocked)
	l.mu.Unlock()
	l.next = 0
}

// Arm implements [link.Link].
func (l *Link) Arm() bool {
	l.armed.Store(true)
	return l.idle()
}

// Close implements [link.Link].
func (l *Link) Close() error {
	links.Delete(l.address)
	l.mu.Lock()
	l.closed = true
	unread := slices.Concat(l.reading.frames[l.next:], l.inbox.frames)
	l.inbox = batch{}
	l.mu.Unlock()

	// A peer whose hello we have not read has a connection to us, and we have none to close.
	for _, f := range unread {
		if f.event == eventHello && l.conns[f.from] == nil {
			f.from.signal(l, eventHangUp)
		}
	}
	for _, c := range l.conns {
		c.Close()
	}
	l.reading, l.next, l.conns, l.gets = batch{}, 0, nil, fifo.Queue[get]{}
	return nil
}

package shm

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// Supported reports whether New can succeed on this system.
const Supported = true

const (
	// recordsPerPoll bounds the time that one ring takes of a poll.
	recordsPerPoll = 64
	// A ring that has been quiet for quietPolls polls leaves the polled set, unless that
	// has no more than minPolled rings.
	quietPolls = 1 << 10
	minPolled  = 2
)

// A Link holds one rank's connections.
type Link struct {
	// Any goroutine may use these.
	host        link.Host
	cfg         Config
	ringSize    int
	controlFile segmentFile
	controlMem  segment
	control     *controlPage  // in controlMem
	adopted     atomic.Uint32 // conns so far, which take the doorbell's bits in turn
	watchers    sync.WaitGroup

	// The rest belongs to the goroutine that drives the link.
	conns     [doorbellBits][]*conn // every open conn, by its bit in the doorbell
	polled    []*conn               // those whose rings are polled
	blocked   []*conn               // those that have been Busy since the last Arm
	getting   []*conn               // those with gets under way
	assisting []*conn               // those whose peer may be getting from us
	batching  []*conn               // those that have begun a batch since the last poll
	hint      link.PrefetchHint
	polls     uint64
	arms      uint64
	armed     bool
	computing bool // no goroutine waits, so a poll writes no chunks for a peer
	closed    bool
	packed    [frameSize]byte // scratch for SendPacked
}

// New returns a Link with no connections. They come through [Link.Adopt].
func New(host link.Host, cfg Config) (*Link, error) {
	file, mem, err := createSegment(pageSize)
	if err != nil {
		return nil, err
	}
	l := &Link{host: host, cfg: cfg, ringSize: maxRingSize, controlFile: file, controlMem: mem, control: controlPageIn(mem)}
	for l.ringSize > minRingSize && l.ringSize*cfg.LocalRanks > ringBudget {
		l.ringSize /= 2
	}
	if cfg.CrossCopy {
		allowSiblings()
	}
	return l, nil
}

// PrefetchHint implements [link.Prefetcher]. Without cache hints it returns one that the
// link never sets, which spares each send a test of the setting.
func (l *Link) PrefetchHint() *link.PrefetchHint {
	if !l.cfg.CacheHints {
		return new(link.PrefetchHint)
	}
	return &l.hint
}

var _ link.Assistant = (*Link)(nil)

// SetAssisting implements [link.Assistant].
func (l *Link) SetAssisting(on bool) { l.computing = !on }

// Poll implements [link.Link].
func (l *Link) Poll() (worked bool) {
	if l.armed {
		l.armed = false
		l.control.asleep.Store(0)
	}
	if len(l.batching) > 0 {
		l.endBatches()
		worked = true
	}
	if l.control.doorbell.Load() != 0 {
		l.growPolled()
	}
	for _, c := range l.polled {
		if c.in.ready() && !c.closed {
			c.receive()
			worked = true
		} else if c.polledLines > 0 {
			c.prefetchPayload()
		}
	}
	if len(l.getting)+len(l.assisting) > 0 && l.advanceGets() {
		worked = true
	}
	l.polls++
	if l.polls%quietPolls == 0 {
		l.shrinkPolled()
	}
	return worked
}

// hasWorkOfItsOwn reports whether a poll may have more to do than to receive.
func (l *Link) hasWorkOfItsOwn() bool { return len(l.batching)+len(l.getting)+len(l.assisting) > 0 }

// growPolled starts to poll the rings whose senders have rung the doorbell. Conns may share
// a bit, but only a sender that has rung has cleared its ring's unpolled flag.
func (l *Link) growPolled() {
	for rung := l.control.doorbell.Swap(0); rung != 0; rung &= rung - 1 {
		for _, c := range l.conns[bits.TrailingZeros64(rung)] {
			if !c.polled && !c.in.shared.unpolled.Load() {
				c.polled, c.active = true, true
				l.polled = append(l.polled, c)
			}
		}
	}
}

// shrinkPolled stops polling the rings that have been quiet since it last ran.
func (l *Link) shrinkPolled() {
	for i := len(l.polled) - 1; i >= 0 && len(l.polled) > minPolled; i-- {
		c := l.polled[i]
		if c.active {
			c.active = false
			continue
		}
		// The sender stores a frame and then reads unpolled, and we do the
		// reverse, so one of us sees the other.
		c.in.shared.unpolled.Store(true)
		if !c.in.ready() {
			c.polled = false
			l.polled = slices.Delete(l.polled, i, i+1)
		}
	}
}

// Arm implements [link.Link]. It stores each request to be woken before it looks for work.
// A peer makes work and then reads the request, so one of the two sees the other.
func (l *Link) Arm() bool {
	l.armed = true
	l.arms++
	arm := l.arms
	if l.computing {
		arm |= whileComputing
	}
	l.control.asleep.Store(arm)
	idle := l.control.doorbell.Load() == 0 && len(l.batching) == 0
	for _, c := range l.polled {
		idle = idle && !c.in.ready()
	}
	for _, c := range l.getting {
		idle = idle && c.awaitsSender()
	}
	for _, c := range l.assisting {
		idle = idle && (l.computing || !c.mayWriteChunk(c.out.shared.get.span()))
	}
	for _, c := range l.blocked {
		c.blocked = false
		c.out.shared.wantsRoom.Store(true)
		idle = idle && !c.out.tailMoved()
	}
	l.blocked = l.blocked[:0]
	return idle
}

// leave takes the conn out of one of its link's lists, which nothing may be ranging over.
func (c *conn) leave(list *[]*conn) {
	if i := slices.Index(*list, c); i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
}

// Close implements [link.Link].
func (l *Link) Close() error {
	l.closed = true
	for _, c := range slices.Concat(l.conns[:]...) {
		c.Close()
	}
	l.watchers.Wait()
	l.controlMem.Close()
	l.controlFile.Close()
	return nil
}

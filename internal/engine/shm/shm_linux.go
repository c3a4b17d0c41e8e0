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
	// A ring that has been quiet for coolPolls polls is no longer polled,
	// unless at most keptHot are. Its sender then rings the bell.
	coolPolls = 1 << 10
	keptHot   = 2
)

// A Link holds one rank's connections. Apart from the first group, its fields
// belong to the goroutine that drives it.
type Link struct {
	host      link.Host
	ringSize  int
	crossCopy bool
	homeFile  segmentFile
	homeMem   segment
	home      *home
	bells     atomic.Uint32 // how many have been handed out
	watchers  sync.WaitGroup

	byBell       [64][]*conn // every open conn
	hot          []*conn     // those whose rings are polled
	refused      []*conn     // those that have been Busy since the last Arm
	fetching     []*conn     // those with gets
	exposing     []*conn     // those whose peer may be getting from us
	holding      []*conn     // those that have begun a batch since the last poll
	prefetchHint link.PrefetchHint
	polls        uint64
	armed        bool
	closed       bool
}

// New returns a Link for a host with localRanks ranks. With crossCopy, it lets
// peers copy to and from this process's memory.
func New(host link.Host, localRanks int, crossCopy bool) (*Link, error) {
	l := &Link{host: host, ringSize: maxRingSize, crossCopy: crossCopy}
	for l.ringSize > minRingSize && l.ringSize*localRanks > ringBudget {
		l.ringSize /= 2
	}
	var err error
	if l.homeFile, l.homeMem, err = createSegment(homeSize); err != nil {
		return nil, err
	}
	l.home = homeIn(l.homeMem)
	if crossCopy {
		allowSiblings()
	}
	return l, nil
}

// PrefetchHint implements [link.Prefetcher].
func (l *Link) PrefetchHint() *link.PrefetchHint { return &l.prefetchHint }

// Poll implements [link.Link].
func (l *Link) Poll() (worked bool) {
	if l.armed {
		l.armed = false
		l.home.asleep.Store(false)
	}
	if len(l.holding) > 0 {
		l.endBatches()
		worked = true
	}
	if l.home.bell.Load() != 0 {
		l.answerBell()
	}
	for _, c := range l.hot {
		if c.in.ready() && c.receive() {
			worked = true
		}
	}
	if len(l.fetching)+len(l.exposing) > 0 && l.advanceCopies() {
		worked = true
	}
	if l.polls++; l.polls%coolPolls == 0 {
		l.cool()
	}
	return worked
}

// answerBell starts to poll the rings whose senders have rung.
func (l *Link) answerBell() {
	for rung := l.home.bell.Swap(0); rung != 0; rung &= rung - 1 {
		for _, c := range l.byBell[bits.TrailingZeros64(rung)] {
			if !c.hot && !c.in.control.cold.Load() {
				c.hot, c.heard = true, true
				l.hot = append(l.hot, c)
			}
		}
	}
}

// cool stops polling the rings that have been quiet since it last ran.
func (l *Link) cool() {
	for i := len(l.hot) - 1; i >= 0 && len(l.hot) > keptHot; i-- {
		c := l.hot[i]
		if c.heard {
			c.heard = false
			continue
		}
		// The sender stores a frame and then reads cold, and we do the
		// reverse, so one of us sees the other.
		c.in.control.cold.Store(true)
		if !c.in.ready() {
			c.hot = false
			l.hot = slices.Delete(l.hot, i, i+1)
		}
	}
}

// Arm implements [link.Link]. As in cool, each flag is stored before what it
// asks about is read.
func (l *Link) Arm() bool {
	l.armed = true
	l.home.asleep.Store(true)
	idle := l.home.bell.Load() == 0 && len(l.holding) == 0
	for _, c := range l.hot {
		idle = idle && !c.in.ready()
	}
	for _, c := range l.fetching {
		idle = idle && c.awaitsHelper()
	}
	for _, c := range l.refused {
		c.refused = false
		c.out.control.wantsRoom.Store(true)
		idle = idle && !c.out.tailMoved()
	}
	l.refused = l.refused[:0]
	return idle
}

// forget takes an ended conn out of every list. It runs between polls.
func (l *Link) forget(c *conn) {
	for _, list := range []*[]*conn{&l.byBell[c.bell], &l.hot, &l.refused, &l.holding, &l.fetching, &l.exposing} {
		*list = slices.DeleteFunc(*list, func(other *conn) bool { return other == c })
	}
}

// Close implements [link.Link].
func (l *Link) Close() error {
	l.closed = true
	for _, conns := range l.byBell {
		for _, c := range conns {
			c.Close()
		}
	}
	l.watchers.Wait()
	l.homeMem.Close()
	l.homeFile.Close()
	return nil
}

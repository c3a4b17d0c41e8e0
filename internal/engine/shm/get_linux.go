package shm

// A get copies a message straight from the sender's memory, in chunks. The receiver reads
// them from the front. If the sender happens to be polling, it assists by writing them from
// the back, which nearly doubles the speed. If it is computing, the receiver does it all.
//
//	receiver                                sender
//	describes the get in shared memory
//	takes the first chunk, and reads it     takes the last chunk, writes it, and counts it
//	...until no chunk remains               ...until no chunk remains
//	waits for the sender's count
//
// A get that the receiver takes in one read is not described at all.

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
)

const (
	// Chunks are half the message, within these bounds. The upper one keeps
	// a poll short.
	minChunk = 32 << 10
	maxChunk = 512 << 10
	// maxRead is the most that a rank reads at once in an exchange.
	maxRead = 2 << 20
	// wakeSize is the size from which a sleeping sender is worth waking.
	wakeSize = 1 << 20
	// abandonWait bounds the wait, at Close, for a chunk that the sender has
	// taken.
	abandonWait = time.Second
)

var errSenderCopy = errors.New("the sender could not complete the copy")

// A sharedGet describes the get that is under way from a ring's sender to its receiver.
type sharedGet struct {
	remaining      atomic.Uint64 // a span: the chunks that neither side has taken
	src, dst, size atomic.Uint64 // they change only while that span is empty
	written        atomic.Uint64 // chunks that the sender has finished with
	failed         atomic.Bool   // the sender could not write one of those
}

// A span is a range of chunks. Its serial number keeps a compare-and-swap that was meant
// for one get from succeeding on the next.
//
//	serial:16 first:24 end:24
type span uint64

const maxChunks = 1<<24 - 1

func (s span) first() int  { return int(s >> 24 & maxChunks) }
func (s span) end() int    { return int(s & maxChunks) }
func (s span) empty() bool { return s.first() >= s.end() }

// skip returns the span without its first n chunks.
func (s span) skip(n int) span { return s + span(n)<<24 }

func (g *sharedGet) span() span { return span(g.remaining.Load()) }

// narrow takes chunks by replacing the span, unless the other side has just done so.
func (g *sharedGet) narrow(from, to span) bool {
	return g.remaining.CompareAndSwap(uint64(from), uint64(to))
}

func chunkSize(size int) int  { return min(max((size/2+pageSize-1)&^(pageSize-1), minChunk), maxChunk) }
func chunkCount(size int) int { return (size + chunkSize(size) - 1) / chunkSize(size) }

func chunk(size, i int) (start, end int) {
	start = i * chunkSize(size)
	return start, min(start+chunkSize(size), size)
}

// getter is the part of a conn that is a [link.Getter].
type getter struct {
	process process // zero if copying is denied
	hungUp  bool    // the socket has closed, so the peer writes no more chunks
	exposed int     // how many of our buffers the peer may get; if any, the conn is in link.assisting

	gets    fifo.Queue[get]
	started bool  // the ring's sharedGet describes the first of gets
	readErr error // from a chunk of that get
}

type get struct {
	id  uint64
	dst []byte
	src uint64

	otherReaders bool // the sender had exposed buffers to other peers too
}

// Expose needs nothing of the kernel: the key is the address, and the number of other peers that may be
// reading from this process. A peer that is not allowed to read it refuses the Get itself.
func (c *conn) Expose(buf []byte) (link.Key, bool) {
	if !c.link.cfg.CrossCopy {
		return link.Key{}, false
	}
	c.exposed++
	if c.exposed == 1 {
		c.link.assisting = append(c.link.assisting, c)
	}
	return link.Key{addressOf(buf), uint64(len(c.link.assisting) - 1)}, true
}

func (c *conn) Withdraw(link.Key) {
	c.exposed--
	if c.exposed == 0 {
		c.leave(&c.link.assisting)
	}
}

func (c *conn) Get(id uint64, dst []byte, key link.Key) bool {
	if c.process == 0 || chunkCount(len(dst)) > maxChunks {
		return false
	}
	if c.gets.Len() == 0 {
		c.link.getting = append(c.link.getting, c)
	}
	c.gets.Push(get{id: id, dst: dst, src: key[0], otherReaders: key[1] > 0})
	return true
}

// advanceGets reads a chunk from each peer that we get from. Only if there was none to read
// does it write a chunk for each peer that gets from us, unless the program computes.
func (l *Link) advanceGets() (worked bool) {
	for _, c := range l.getting {
		if !c.closed && c.readChunk() {
			worked = true
		}
	}
	l.getting = slices.DeleteFunc(l.getting, func(c *conn) bool { return c.gets.Len() == 0 })
	if worked || l.computing {
		return worked
	}
	for _, c := range l.assisting {
		if c.writeChunk() {
			worked = true
		}
	}
	return worked
}

// readChunk is the receiver's step. It completes the first get once all its chunks are in.
func (c *conn) readChunk() (worked bool) {
	shared, g := &c.in.shared.get, c.gets.Front()
	if !c.started {
		if chunkCount(len(g.dst)) <= c.chunksPerRead(g) { // which leaves the sender nothing to assist with
			c.endGet(c.process.readInto(g.dst, g.src))
			return true
		}
		c.startGet(g)
	}
	if s := shared.span(); !s.empty() {
		n := min(c.chunksPerRead(g), s.end()-s.first())
		if shared.narrow(s, s.skip(n)) && c.readErr == nil {
			start, _ := chunk(len(g.dst), s.first())
			_, end := chunk(len(g.dst), s.first()+n-1)
			c.readErr = c.process.readInto(g.dst[start:end], g.src+uint64(start))
		}
		worked = true
	}
	if !shared.span().empty() || c.awaitsSender() {
		return worked
	}
	if shared.failed.Load() && c.readErr == nil {
		c.readErr = errSenderCopy
	}
	c.endGet(c.readErr)
	return true
}

// endGet completes the first get, given the result of copying it.
func (c *conn) endGet(err error) {
	if err == nil && c.in.shared.closed.Load() { // the sender may have reused its buffer under our reads
		err = errSenderCopy
	}
	if err != nil {
		c.process = 0
	}
	c.started, c.readErr = false, nil
	c.receiver.Fetched(c.gets.Pop().id, err)
}

// chunksPerRead returns the most chunks of a get to take for one read. A rank that has exposed a buffer
// of its own is in an exchange, where the sender has its own get to read. Sharing the copy would only
// add system calls, and move lines between the caches.
func (c *conn) chunksPerRead(g get) int {
	if len(c.link.assisting) > 0 {
		return maxRead / chunkSize(len(g.dst))
	}
	return unsharedChunks(g.otherReaders)
}

// unsharedChunks returns how many chunks a receiver reads at once, and so how many of the first its sender leaves
// alone. A sender with several readers could assist only one at a time, so they read a get of two chunks whole.
func unsharedChunks(severalReaders bool) int {
	if severalReaders {
		return 2
	}
	return 1
}

// startGet describes a get in shared memory, which lets the sender assist.
func (c *conn) startGet(g get) {
	shared := &c.in.shared.get
	shared.src.Store(g.src)
	shared.dst.Store(addressOf(g.dst))
	shared.size.Store(uint64(len(g.dst)))
	shared.written.Store(0)
	serial := shared.remaining.Load()>>48 + 1
	shared.remaining.Store(serial<<48 | uint64(chunkCount(len(g.dst))))
	c.started = true
	if len(g.dst) >= wakeSize && cacheline.StallingSkew(addressOf(g.dst), g.src) == 0 {
		c.wakeWaitingPeer()
	}
}

// awaitsSender reports whether all that is left of the started get is chunks that the
// sender has taken and not yet written.
func (c *conn) awaitsSender() bool {
	if !c.started {
		return false
	}
	shared := &c.in.shared.get
	s := shared.span()
	return s.empty() && int(shared.written.Load()) < chunkCount(len(c.gets.Front().dst))-s.end()
}

// mayWriteChunk reports whether the sender should take the last chunk of a span. It leaves the first chunks to the
// receiver, which is about to take them. It leaves them all if the kernel's copy would stall, which only a reader can avoid.
func (c *conn) mayWriteChunk(s span) bool {
	shared := &c.out.shared.get
	return !c.closed && c.process != 0 && !s.empty() && s.end() > unsharedChunks(len(c.link.assisting) > 1) &&
		cacheline.StallingSkew(shared.dst.Load(), shared.src.Load()) == 0
}

// writeChunk is the sender's step.
func (c *conn) writeChunk() (worked bool) {
	shared := &c.out.shared.get
	s := shared.span()
	if !c.mayWriteChunk(s) {
		return false
	}
	src, dst, size := shared.src.Load(), shared.dst.Load(), shared.size.Load()
	if !shared.narrow(s, s-1) {
		return true
	}
	start, end := chunk(int(size), s.end()-1)
	if c.process.write(dst+uint64(start), src+uint64(start), end-start) != nil {
		shared.failed.Store(true)
		c.process = 0
	}
	shared.written.Add(1)
	c.wakePeer()
	return true
}

// leaked keeps the garbage collector from ever reusing the buffers that a sender, which has
// been stopped in the middle of a chunk, may yet write to.
var leaked struct {
	sync.Mutex
	buffers [][]byte
}

// abandonGets drops every get. It takes all the remaining chunks so that the sender takes
// no more, and waits for any that the sender is writing.
func (c *conn) abandonGets() {
	if c.started && !c.hungUp {
		shared := &c.in.shared.get
		for s := shared.span(); !s.empty(); s = shared.span() {
			shared.narrow(s, s.skip(s.end()-s.first()))
		}
		deadline := time.Now().Add(abandonWait)
		for c.awaitsSender() && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
		if c.awaitsSender() {
			leaked.Lock()
			leaked.buffers = append(leaked.buffers, c.gets.Front().dst)
			leaked.Unlock()
		}
	}
	c.gets, c.started = fifo.Queue[get]{}, false
}

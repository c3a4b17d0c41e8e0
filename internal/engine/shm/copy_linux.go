package shm

// A get is split into chunks. The receiver reads them from the front. The
// sender, if it happens to be polling, writes them from the back, which nearly
// doubles the speed; if it is computing, the receiver does it all.
//
//	receiver                            sender
//	describes the copy, opens it
//	claims the first, reads it          claims the last, writes it, counts it
//	...until none is unclaimed
//	waits for the sender's count

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
)

const (
	// Chunks are half the message, within these bounds. The upper one keeps
	// a poll short.
	minChunk = 32 << 10
	maxChunk = 512 << 10
	// wakeSize is the size from which a sleeping sender is worth waking.
	wakeSize = 1 << 20
	// abandonWait bounds the wait, at Close, for a chunk that the sender has
	// claimed.
	abandonWait = time.Second
)

var errCopySpoiled = errors.New("the sender could not complete the copy")

// A sharedCopy is the get under way from a ring's sender to its receiver.
type sharedCopy struct {
	unclaimed      atomic.Uint64 // a span
	src, dst, size atomic.Uint64 // they change only while the span is empty
	helped         atomic.Uint64 // chunks that the sender has finished with
	spoiled        atomic.Bool   // one of those failed
}

// A span is a range of chunks, and a serial number that keeps a claim on one
// copy from succeeding on the next:
//
//	serial:16 first:24 end:24
type span uint64

const maxChunks = 1<<24 - 1

func (s span) first() int  { return int(s >> 24 & maxChunks) }
func (s span) end() int    { return int(s & maxChunks) }
func (s span) empty() bool { return s.first() >= s.end() }

func chunkSize(size int) int  { return min(max((size/2+pageSize-1)&^(pageSize-1), minChunk), maxChunk) }
func chunkCount(size int) int { return (size + chunkSize(size) - 1) / chunkSize(size) }

func chunk(size, i int) (start, end int) {
	start = i * chunkSize(size)
	return start, min(start+chunkSize(size), size)
}

// copier is the part of a conn that is a [link.Getter].
type copier struct {
	process process // zero if copying is denied
	exposed int     // buffers that the peer may get
	helping bool    // the conn is in link.exposing

	gets    fifo.Queue[get]
	opened  bool // the first get is the shared copy
	readErr error
}

type get struct {
	id  uint64
	dst []byte
	src uint64
}

// Expose needs nothing of the kernel: the key is the address. Whether the peer
// is allowed to read it is for the peer to know.
func (c *conn) Expose(buf []byte) (link.Key, bool) {
	if !c.link.crossCopy {
		return link.Key{}, false
	}
	c.exposed++
	if !c.helping {
		c.helping = true
		c.link.exposing = append(c.link.exposing, c)
	}
	return link.Key{addressOf(buf)}, true
}

func (c *conn) Withdraw(link.Key) { c.exposed-- }

func (c *conn) Get(id uint64, dst []byte, key link.Key) bool {
	if c.process == 0 || chunkCount(len(dst)) > maxChunks {
		return false
	}
	if c.gets.Len() == 0 {
		c.link.fetching = append(c.link.fetching, c)
	}
	c.gets.Push(get{id, dst, key[0]})
	return true
}

// advanceCopies copies a chunk for each peer that we get from, or failing
// that, for each that gets from us.
func (l *Link) advanceCopies() (worked bool) {
	for _, c := range l.fetching {
		if !c.closed && c.fetch() {
			worked = true
		}
	}
	l.fetching = slices.DeleteFunc(l.fetching, func(c *conn) bool { return c.gets.Len() == 0 })
	if worked {
		return true
	}
	l.exposing = slices.DeleteFunc(l.exposing, func(c *conn) bool {
		c.helping = c.exposed > 0 && !c.closed && c.process != 0
		return !c.helping
	})
	for _, c := range l.exposing {
		if c.help() {
			worked = true
		}
	}
	return worked
}

// fetch is the receiver's step.
func (c *conn) fetch() (worked bool) {
	shared, g := &c.in.control.copy, c.gets.Front()
	if !c.opened {
		c.open(g)
	}
	if s := span(shared.unclaimed.Load()); !s.empty() {
		if shared.unclaimed.CompareAndSwap(uint64(s), uint64(s+1<<24)) && c.readErr == nil {
			start, end := chunk(len(g.dst), s.first())
			c.readErr = c.process.readInto(g.dst[start:end], g.src+uint64(start))
		}
		worked = true
	}
	if !span(shared.unclaimed.Load()).empty() || c.awaitsHelper() {
		return worked
	}

	// A sender that has closed may have reused its buffer under our reads.
	err := c.readErr
	if err == nil && (shared.spoiled.Load() || c.in.control.closed.Load()) {
		err = errCopySpoiled
	}
	if err != nil {
		c.process = 0
	}
	c.opened, c.readErr = false, nil
	c.gets.Pop()
	c.receiver.Fetched(g.id, err)
	return true
}

func (c *conn) open(g get) {
	shared := &c.in.control.copy
	shared.src.Store(g.src)
	shared.dst.Store(addressOf(g.dst))
	shared.size.Store(uint64(len(g.dst)))
	shared.helped.Store(0)
	serial := shared.unclaimed.Load()>>48 + 1
	shared.unclaimed.Store(serial<<48 | uint64(chunkCount(len(g.dst))))
	c.opened = true
	if len(g.dst) >= wakeSize {
		c.wakePeer()
	}
}

// awaitsHelper reports whether all that is left of the open copy is in the
// sender's hands.
func (c *conn) awaitsHelper() bool {
	if !c.opened {
		return false
	}
	shared := &c.in.control.copy
	s := span(shared.unclaimed.Load())
	return s.empty() && int(shared.helped.Load()) < chunkCount(len(c.gets.Front().dst))-s.end()
}

// help is the sender's step. It leaves the first chunk to the receiver, which
// is about to take it.
func (c *conn) help() (worked bool) {
	shared := &c.out.control.copy
	s := span(shared.unclaimed.Load())
	if s.empty() || s.end() == 1 {
		return false
	}
	src, dst, size := shared.src.Load(), shared.dst.Load(), shared.size.Load()
	if !shared.unclaimed.CompareAndSwap(uint64(s), uint64(s-1)) {
		return true
	}
	start, end := chunk(int(size), s.end()-1)
	if c.process.write(dst+uint64(start), src+uint64(start), end-start) != nil {
		shared.spoiled.Store(true)
		c.process = 0
	}
	shared.helped.Add(1)
	c.wakePeer()
	return true
}

// stranded keeps, for good, buffers that a stopped sender may yet write to.
var stranded struct {
	sync.Mutex
	buffers [][]byte
}

// abandonGets makes sure that the sender has stopped writing to our memory.
func (c *conn) abandonGets() {
	if c.opened && !c.hungUp {
		shared := &c.in.control.copy
		for s := span(shared.unclaimed.Load()); !s.empty(); s = span(shared.unclaimed.Load()) {
			shared.unclaimed.CompareAndSwap(uint64(s), uint64(s+span(s.end()-s.first())<<24))
		}
		for deadline := time.Now().Add(abandonWait); c.awaitsHelper(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				stranded.Lock()
				stranded.buffers = append(stranded.buffers, c.gets.Front().dst)
				stranded.Unlock()
				break
			}
		}
	}
	c.gets, c.opened = fifo.Queue[get]{}, false
}

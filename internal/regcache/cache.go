// Package regcache keeps memory registered with an adapter between transfers, for every back end.
//
// A registration names physical pages. If those are replaced, as when Go returns them to the
// kernel or a program maps something else at their address, the adapter goes on using the old
// ones, and the data is wrong with no error. The caches of UCX and libfabric learn of that
// through hooks in libc, which Go bypasses. This cache keeps a registration only for memory whose
// pages it knows to be the same:
//
//   - part of a Go object that is still alive, since Go releases no page of such an object;
//   - memory that the back end has allocated, from [Cache.Add] until [Cache.Remove].
//
// Any other memory, such as a program's own mapping, is registered afresh for each transfer.
package regcache

import (
	"cmp"
	"slices"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
)

// DefaultCount is the [Config.MaxCount] for an adapter that has registrations to spare.
const DefaultCount = 1024

// A Config gives a Cache its library, whose handle on a registration is an H, and its limits.
type Config[H any] struct {
	// Register registers buf, for the adapter to write too if writable is set. The handle must
	// not keep buf alive or pinned: that is the job of each transfer.
	Register   func(buf []byte, writable bool) (H, error)
	Deregister func(H)

	// Post is called from any goroutine, and has f called by the one that uses the Cache.
	Post func(f func())

	// The Cache evicts until it keeps no more than this. It cannot evict what is in use, and does
	// not count what was given to Add. If either is zero, it keeps nothing else.
	MaxBytes, MaxCount int
}

// A Cache holds one rank's registrations. One goroutine at a time may use it.
type Cache[H any] struct {
	cfg Config[H]

	// entries may overlap, but none lies within another. So they are in order of both their
	// starts and their ends.
	entries []*Entry[H]
	live    map[*Entry[H]]struct{} // all that Register has made and Deregister has yet to take
	count   int                    // of the entries that the limits apply to
	clock   uint64                 // counts the calls of Acquire
	stats   fabric.Registrations

	closing sync.Mutex // guards closed, which the collector's goroutine reads
	closed  bool
}

// An Entry is one registration.
type Entry[H any] struct {
	Handle H

	start, end uintptr
	object     object // that the memory is part of, unless the entry is added or never cached
	added      bool
	cached     bool // it is in Cache.entries
	users      int
	lastUse    uint64
}

// Offset returns how far into the registered memory buf starts.
func (e *Entry[H]) Offset(buf []byte) int { return int(addressOf(buf) - e.start) }

func addressOf(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }

func newEntry[H any](buf []byte) *Entry[H] {
	return &Entry[H]{start: addressOf(buf), end: addressOf(buf) + uintptr(len(buf)), users: 1}
}

// New returns an empty Cache.
func New[H any](cfg Config[H]) *Cache[H] {
	return &Cache[H]{cfg: cfg, live: map[*Entry[H]]struct{}{}}
}

// Stats returns the value for [fabric.Stats.Registrations].
func (c *Cache[H]) Stats() fabric.Registrations { return c.stats }

// Acquire returns a registration that covers buf, which is not empty. The caller keeps buf
// alive until it calls Release. If the library refuses, even once everything idle has been
// evicted, the error is the library's.
func (c *Cache[H]) Acquire(buf []byte, writable bool) (*Entry[H], error) {
	c.clock++
	if e := c.find(buf); e != nil {
		e.users++
		e.lastUse = c.clock
		c.stats.Reused++
		return e, nil
	}

	e := newEntry[H](buf)
	keep := false
	if len(buf) <= c.cfg.MaxBytes && c.cfg.MaxCount > 0 {
		e.object, keep = watchObject(buf, func() { c.onCollected(e) })
	}
	c.makeRoom(e, keep)
	// What is kept must serve receives too. Also, a page that has never been written may be the
	// kernel's shared zero page, which the first write would replace.
	var err error
	if e.Handle, err = c.register(buf, writable || keep); err != nil {
		e.object.stopWatching()
		return nil, err
	}
	c.live[e] = struct{}{}
	if keep {
		e.lastUse = c.clock
		c.insert(e)
	}
	return e, nil
}

func (c *Cache[H]) register(buf []byte, writable bool) (H, error) {
	handle, err := c.cfg.Register(buf, writable)
	if err != nil && c.EvictIdle() {
		handle, err = c.cfg.Register(buf, writable)
	}
	if err != nil {
		c.stats.Failed++
	} else {
		c.stats.Made++
	}
	return handle, err
}

// Release ends one use of an Entry that Acquire returned.
func (c *Cache[H]) Release(e *Entry[H]) {
	e.users--
	switch {
	case e.users > 0:
	case e.cached:
		c.evictUntil(c.cfg.MaxBytes, c.cfg.MaxCount)
	default:
		c.deregister(e)
	}
}

// Add has Acquire serve memory that the back end has allocated and registered itself, such as
// a window's. It stays the back end's to deregister, after Remove.
func (c *Cache[H]) Add(buf []byte, handle H) *Entry[H] {
	e := newEntry[H](buf)
	e.Handle, e.added = handle, true
	c.find(buf) // which drops any entry of a collected object that was here
	c.insert(e)
	return e
}

// Remove undoes Add, and reports whether some caller of Acquire has yet to release the entry.
func (c *Cache[H]) Remove(e *Entry[H]) (inUse bool) {
	c.drop(e)
	return e.users > 1 // Add's own use never ends
}

// EvictIdle deregisters all that is not in use, and reports whether there was any. A back end
// calls it when its library has no room for a registration of another kind.
func (c *Cache[H]) EvictIdle() bool {
	before := c.count
	c.evictUntil(0, 0)
	return c.count < before
}

// Close deregisters everything that Acquire has registered, in use or not. Acquire and Release
// must not be called again.
func (c *Cache[H]) Close() {
	c.closing.Lock()
	c.closed = true
	c.closing.Unlock()
	for _, e := range c.entries {
		e.object.stopWatching()
		e.cached = false
	}
	for e := range c.live {
		c.deregister(e)
	}
	c.entries, c.count, c.stats.Bytes = nil, 0, 0
}

// after returns the index of the first entry that starts after an address.
func (c *Cache[H]) after(address uintptr) int {
	i, _ := slices.BinarySearchFunc(c.entries, address+1, func(e *Entry[H], start uintptr) int {
		return cmp.Compare(e.start, start)
	})
	return i
}

// find returns a valid entry that covers buf, or nil. It drops those that cover buf and are stale.
func (c *Cache[H]) find(buf []byte) *Entry[H] {
	start := addressOf(buf)
	for i := c.after(start) - 1; i >= 0 && c.entries[i].end >= start+uintptr(len(buf)); i-- {
		e := c.entries[i]
		if e.added || e.object.aliveAt(e.start) {
			return e
		}
		c.drop(e)
	}
	return nil
}

// makeRoom evicts what a new entry supersedes, and then what it needs the room of. A registration
// that is not kept takes a place on the adapter too, while it lasts.
func (c *Cache[H]) makeRoom(e *Entry[H], keep bool) {
	bytes := c.cfg.MaxBytes
	if keep {
		c.dropWithin(e)
		bytes -= int(e.end - e.start)
	}
	uncached := len(c.live) - c.count
	c.evictUntil(bytes, c.cfg.MaxCount-uncached-1)
}

func (c *Cache[H]) dropWithin(e *Entry[H]) {
	for i := c.after(e.start - 1); i < len(c.entries) && c.entries[i].end <= e.end; {
		c.drop(c.entries[i])
	}
}

// insert caches an entry that none covers.
func (c *Cache[H]) insert(e *Entry[H]) {
	c.dropWithin(e)
	c.entries = slices.Insert(c.entries, c.after(e.start), e)
	e.cached = true
	if !e.added {
		c.count++
		c.stats.Bytes += int(e.end - e.start)
	}
}

// drop takes an entry out of the cache, if it is there. Its registration lasts while it is in use.
func (c *Cache[H]) drop(e *Entry[H]) {
	if !e.cached {
		return
	}
	i := c.after(e.start) - 1
	c.entries = slices.Delete(c.entries, i, i+1)
	e.cached = false
	if e.added {
		return
	}
	e.object.stopWatching()
	c.count--
	c.stats.Bytes -= int(e.end - e.start)
	if e.users == 0 {
		c.deregister(e)
	}
}

func (c *Cache[H]) deregister(e *Entry[H]) {
	delete(c.live, e)
	c.cfg.Deregister(e.Handle)
}

// evictUntil drops idle entries, the least recently used first, until the cache is within
// these limits. A scan of all the entries costs less than the system call that follows it.
func (c *Cache[H]) evictUntil(bytes, count int) {
	for c.stats.Bytes > bytes || c.count > count {
		var oldest *Entry[H]
		for _, e := range c.entries {
			if e.users == 0 && (oldest == nil || e.lastUse < oldest.lastUse) {
				oldest = e
			}
		}
		if oldest == nil {
			return
		}
		c.stats.Evicted++
		c.drop(oldest)
	}
}

// onCollected frees the pages that a collected object's registration still holds. It runs on a
// goroutine of the runtime's, perhaps after the address has been reused, so find cannot rely on it.
func (c *Cache[H]) onCollected(e *Entry[H]) {
	c.closing.Lock()
	defer c.closing.Unlock()
	if !c.closed {
		c.cfg.Post(func() { c.drop(e) })
	}
}

// Package permit keeps two kinds of update to an array in shared memory apart: atomic
// instructions, which many processes may run at once, and vector loops, which are fifty
// times as fast and must run alone. It is a reader-writer lock that is biased to the atomics.
//
// Each member's array has a lock, and a permit for each member. With a permit, an atomic
// writes to no shared cache line but its own member's:
//
//	atomic                         vector loop
//	announce the array             take the lock
//	see that the permit stands     revoke every permit
//	update                         wait until no member that had one announces the array
//	withdraw the announcement      update, and unlock
//
// Each side stores and then loads what the other stores, so one of them sees the other. An
// atomic that finds no permit takes the lock, and grants itself one.
//
// Nothing here waits for more than some microseconds, since the other process may have been
// stopped or killed. The caller tries again, and calls [Table.Forget] when a member has died.
package permit

import (
	"math/bits"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cacheline"
)

// lanes is how many of a member's goroutines can use permits at once.
const lanes = 8

// A record is the start of what is shared for each member. Two bitmaps by member follow it:
// the permits for its array, and those who may still be using one. Ids are indices plus one.
type record struct {
	announced [lanes]atomic.Uint64 // the id of the array that each of the member's lanes is updating
	_         [lineSize - 8*lanes]byte

	holder atomic.Uint64 // the id of the member that has this array's lock
	next   atomic.Uint64 // the id of one that has had to wait, and goes first
	_      [lineSize - 16]byte
}

// lineSize is two cache lines, which some processors fetch together.
const lineSize = 128

func bitmapWords(members int) int { return (members + 63) / 64 }

// stride is the bytes that are shared for each member.
func stride(members int) int {
	return int(unsafe.Sizeof(record{})) + (2*8*bitmapWords(members)+lineSize-1)/lineSize*lineSize
}

// Size returns the bytes that so many members must share.
func Size(members int) int { return members * stride(members) }

// A Table is one member's hold on the shared memory. It is safe for concurrent use.
type Table struct {
	memory  []byte
	members int
	self    int
	bit     uint64 // this member's, in its word of a bitmap

	lanes  [lanes]Lane
	closed atomic.Bool
}

// A Lane lets one goroutine at a time use its member's permits. It is not in the shared memory,
// so it can also tell a goroutine that the memory has gone.
type Lane struct {
	taken     atomic.Uint64
	uses      uint32 // guarded by taken
	announced *atomic.Uint64
	bit       uint64 // the table's
}

// New returns the table of the member with index self. The memory is of [Size] bytes, is
// aligned to 8, and starts out zeroed.
func New(memory []byte, members, self int) *Table {
	t := &Table{memory: memory[:Size(members)], members: members, self: self, bit: 1 << (self % 64)}
	for i := range t.lanes {
		t.lanes[i].announced, t.lanes[i].bit = &t.record(self).announced[i], t.bit
	}
	return t
}

// The casts are sound because each range is aligned and within the memory, and has no pointers.

func (t *Table) record(index int) *record {
	return (*record)(unsafe.Pointer(&t.memory[index*stride(t.members)]))
}

func (t *Table) bitmaps(index int) (permitted, using []atomic.Uint64) {
	n := bitmapWords(t.members)
	first := &t.memory[index*stride(t.members)+int(unsafe.Sizeof(record{}))]
	both := unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(first)), 2*n)
	return both[:n], both[n:]
}

// Forget releases what a member held when it died. Its vector loop may have been cut short,
// but has left no element half written.
func (t *Table) Forget(member int) {
	for i := range lanes {
		t.record(member).announced[i].Store(0)
	}
	for index := range t.members {
		t.record(index).holder.CompareAndSwap(idOf(member), 0)
	}
}

// Close waits until every lane is free, and takes them all for good. The locks still work.
// A second call does nothing.
func (t *Table) Close() {
	if t.closed.Swap(true) {
		return
	}
	for i := range t.lanes {
		for !t.lanes[i].taken.CompareAndSwap(0, 1) {
			time.Sleep(time.Microsecond)
		}
	}
}

func idOf(index int) uint64 { return uint64(index) + 1 }

// An Array is a table's entry for one member's array.
type Array struct {
	table  *Table
	permit *atomic.Uint64 // the word that has the table's bit
	id     uint64
}

func (a *Array) index() int { return int(a.id) - 1 }

// Array returns the entry for a member's array.
func (t *Table) Array(index int) Array {
	permitted, _ := t.bitmaps(index)
	return Array{t, &permitted[t.self/64], idOf(index)}
}

// TakeLane returns a lane, or nil if none is free. The caller must release it, and must not block
// before it does.
func (t *Table) TakeLane() *Lane {
	for i := range t.lanes {
		if l := &t.lanes[i]; l.taken.CompareAndSwap(0, 1) {
			return l
		}
	}
	return nil
}

// Announce reports whether the caller may update the array with atomics, until it releases the lane.
func (l *Lane) Announce(a *Array) bool {
	l.announced.Store(a.id)
	return a.permit.Load()&l.bit != 0
}

// Release gives up a lane, and returns how many times it has been taken.
func (l *Lane) Release() (uses uint32) {
	cacheline.StoreFlag(l.announced, 0)
	uses = l.uses + 1
	l.uses = uses
	cacheline.StoreFlag(&l.taken, 0)
	return uses
}

// spins is how many loads are spent on a wait: about as long as a holder keeps a lock.
const spins = 1 << 13

// LockForAtomics tries to take the lock, under which the caller may update the array with
// atomics. It also gives this member a permit.
func (a *Array) LockForAtomics() bool {
	if !a.lock() {
		return false
	}
	if t := a.table; a.permit.Load()&t.bit == 0 {
		_, using := t.bitmaps(a.index())
		using[t.self/64].Or(t.bit)
		a.permit.Or(t.bit)
	}
	return true
}

// LockAlone tries to take the lock and end all uses of permits, after which the caller may
// update the array with any instructions.
func (a *Array) LockAlone() bool {
	if !a.lock() {
		return false
	}
	if !a.revoke() {
		a.Unlock()
		return false
	}
	return true
}

// Unlock ends a LockForAtomics or LockAlone that has succeeded.
func (a *Array) Unlock() { a.table.record(a.index()).holder.CompareAndSwap(idOf(a.table.self), 0) }

// lock lets a member that has had to wait go first. Otherwise one that locks in a loop would
// always win, since the line is in its cache.
func (a *Array) lock() bool {
	r, self := a.table.record(a.index()), idOf(a.table.self)
	for range spins {
		switch next := r.next.Load(); {
		case next != 0 && next != self:
		case r.holder.Load() == 0 && r.holder.CompareAndSwap(0, self):
			if next == self {
				r.next.Store(0)
			}
			return true
		case next == 0:
			r.next.CompareAndSwap(0, self)
		}
	}
	if r.holder.Load() == 0 { // the member whose turn it is has gone to sleep, or has died
		r.next.Store(0)
	}
	return false
}

// revoke takes back the permits, and reports whether all their uses have ended. A member counts
// as using one until that has been seen, so the next holder can take over at any point.
func (a *Array) revoke() bool {
	permitted, using := a.table.bitmaps(a.index())
	for word := range using {
		members := using[word].Load()
		if members == 0 {
			continue
		}
		permitted[word].Store(0)
		for ; members != 0; members &= members - 1 {
			member := 64*word + bits.TrailingZeros64(members)
			if member < a.table.members && !a.table.record(member).withdraws(a.id) {
				return false
			}
		}
		using[word].Store(0)
	}
	return true
}

// withdraws waits a little for the record's member to stop announcing an array.
func (r *record) withdraws(array uint64) bool {
	lane := 0
	for range spins {
		if r.announced[lane].Load() == array {
			continue
		}
		if lane++; lane == lanes {
			return true
		}
	}
	return false
}

package shm

// What lies in shared memory. The casts here are sound because the memory is
// mapped outside Go's heap, page-aligned and at least as large as each type,
// and because the types hold no pointers.

import (
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	lineSize = 64
	pageSize = 4 << 10

	frameSize = 16 << 10

	// Rings shrink as ranks on the host grow, to keep the rings into one
	// rank within ringBudget for as long as they can.
	maxRingSize = 256 << 10
	minRingSize = 64 << 10
	ringBudget  = 4 << 20

	doorbellBits = 64
)

// padding keeps fields that different sides write out of one pair of cache
// lines, which processors fetch together.
type padding [2 * lineSize]byte

// The words that every message reads lie well inside their pages. The start of a page maps to the same
// few places in the first-level cache as that of every other, and of every aligned buffer.
const controlOffset, ringStateOffset = 26 * lineSize, 42 * lineSize

// A controlPage is a rank's own page, which all its peers map.
type controlPage struct {
	_        [controlOffset]byte
	doorbell atomic.Uint64 // a sender sets its bit when it writes to a ring that is not polled
	_        padding
	// asleep is the number of the Arm that the rank sleeps after, or zero. It may have the bit
	// whileComputing too. A peer clears it once it has woken the rank.
	asleep atomic.Uint64
}

// whileComputing says that no goroutine of the rank waits. Neither an unhurried frame nor the start of a get then wakes it.
const whileComputing = 1 << 63

// A ringState is the page in front of a ring's records.
type ringState struct {
	_         [ringStateOffset]byte
	tail      atomic.Uint32 // the receiver has finished with the lines before this
	wantsRoom atomic.Bool   // the sender is to be woken when tail moves
	_         padding
	unpolled  atomic.Bool // the sender is to ring the doorbell, and clear this
	watched   atomic.Bool // the receiver reads the socket, and so can be woken
	closed    atomic.Bool // the sender has closed, and may have reused the buffers that it exposed
	_         padding
	get       sharedGet
}

// A record starts on a line. A short payload shares that line. A longer one
// starts on the next, where it copies faster.
type record struct {
	// flag is the sequence flag: the payload's length in the high half, and the record's
	// position in the low. It is stored last, so a reader never sees half a frame.
	flag   atomic.Uint64
	header link.Header
	short  [shortPayload]byte
	long   [frameSize]byte // it overlays the records that would follow
}

// shortPayload is what a line has room for after the flag and the header.
const shortPayload = lineSize - 24

func (r *record) address() uintptr { return uintptr(unsafe.Pointer(r)) }

// invalidate makes sure that old payload in the line does not look like the sequence flag
// for this position.
func (r *record) invalidate(position uint32) {
	if uint32(r.flag.Load()) == position {
		r.flag.Store(uint64(^position))
	}
}

// payload returns where the record keeps n bytes.
func (r *record) payload(n int) []byte {
	if n <= shortPayload {
		return r.short[:n]
	}
	return r.long[:n]
}

// records is the start of a ring's lines.
type records struct{ first unsafe.Pointer }

// at returns the record that starts on a line of the ring.
func (r records) at(line uint32) *record {
	return (*record)(unsafe.Add(r.first, uintptr(line)*lineSize))
}

// segmentSize returns the memory for a ring. A record that starts near the end
// runs on into an overhang rather than wrapping.
func segmentSize(ringSize int) int { return pageSize + ringSize + frameSize }

func controlPageIn(s segment) *controlPage { return (*controlPage)(unsafe.Pointer(&s[0])) }
func ringStateIn(s segment) *ringState     { return (*ringState)(unsafe.Pointer(&s[0])) }
func recordsIn(s segment) records          { return records{unsafe.Pointer(&s[pageSize])} }

// addressOf returns where buf is, for another process. Buffers that reach a
// link are on the heap, which does not move.
func addressOf(buf []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&buf[0]))) }

package shm

import (
	"math"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// firstPosition is just below where positions wrap around to zero, so that every run tests that case.
const firstPosition = math.MaxUint32 - 1000

// A line that was never written looks like the sequence flag of position 0. This checks that
// position 0 comes in the first lap, during which advance invalidates every next line.
const _ = uint(minRingSize/lineSize - 1 - (1<<32 - firstPosition))

// A ring is one side's view of a single-sender, single-receiver queue of
// records. Positions count lines. The receiver finds a record by its sequence flag
// alone, so a small frame moves one cache line between the cores.
type ring struct {
	shared  *ringState
	records records
	mask    uint32 // one less than the number of lines, a power of two
	next    uint32 // the position to write or read
	tail    uint32 // shared.tail, as last read or written
	longEnd uint32 // where the sender's last record of several lines ended
}

func ringIn(s segment, size int) ring {
	return ring{shared: ringStateIn(s), records: recordsIn(s), mask: uint32(size/lineSize - 1), next: firstPosition, tail: firstPosition, longEnd: firstPosition}
}

func (r *ring) at(position uint32) *record { return r.records.at(position & r.mask) }

// linesFor returns how many lines a record takes.
func linesFor(payload int) uint32 {
	if payload <= shortPayload {
		return 1
	}
	return 1 + uint32(payload+lineSize-1)/lineSize
}

// hasRoom reports whether a record fits. The line after it must be free too.
func (r *ring) hasRoom(payload int) bool {
	end := r.next + linesFor(payload)
	if end-r.tail > r.mask {
		r.tail = r.shared.tail.Load()
	}
	return end-r.tail <= r.mask
}

// A draft is a record that lacks only its header and its sequence flag.
type draft struct {
	record *record
	header link.Header
	flag   uint64
}

func (d draft) position() uint32 { return uint32(d.flag) }

// publish lets the receiver have the record. Only a fence orders it before later loads.
func (d draft) publish() {
	d.record.header = d.header
	cacheline.StoreFlag(&d.record.flag, d.flag)
}

// advance moves past a record that the ring has room for.
func (r *ring) advance(lines uint32) {
	r.next += lines
	// The receiver will poll the next line. That can hold payload from the lap before only
	// if a long record has been written within the last lap.
	if r.next-r.longEnd <= r.mask {
		r.at(r.next).invalidate(r.next)
	}
}

// draftShort fills the next record with a short payload.
func (r *ring) draftShort(h link.Header, payload []byte) draft {
	d := draft{r.at(r.next), h, uint64(len(payload))<<32 | uint64(r.next)}
	r.advance(1)
	link.CopyShort(d.record.short[:], payload)
	return d
}

// draftLong is draftShort for any other length. The caller copies the payload.
func (r *ring) draftLong(h link.Header, length int) draft {
	d := draft{r.at(r.next), h, uint64(length)<<32 | uint64(r.next)}
	r.advance(linesFor(length))
	r.longEnd = r.next
	return d
}

// nextAddress returns where the next record will start.
func (r *ring) nextAddress() uintptr { return r.at(r.next).address() }

// tailMoved reports whether the receiver has made room since hasRoom last looked.
func (r *ring) tailMoved() bool { return r.shared.tail.Load() != r.tail }

// ready reports whether there is a frame to read.
func (r *ring) ready() bool { return uint32(r.at(r.next).flag.Load()) == r.next }

// read takes the frame that is ready, and returns it with the length that its sender
// has given, which the caller must check. The record is valid until release.
func (r *ring) read() (*record, int) {
	rec := r.at(r.next)
	n := int(rec.flag.Load() >> 32)
	r.next += linesFor(n)
	return rec, n
}

// mustRelease reports whether an eighth of the ring has been read and not given back.
// Keeping less than that cannot stall the sender, which runs out of room only when over half
// of the ring is unread.
func (r *ring) mustRelease() bool { return r.next-r.tail > r.mask/8 }

// release gives back what has been read, and reports whether the sender has
// asked to be woken for it.
func (r *ring) release() (wake bool) {
	r.tail = r.next
	r.shared.tail.Store(r.tail)
	return r.shared.wantsRoom.Load() && r.shared.wantsRoom.Swap(false)
}

package shm

import (
	"math"

	"github.com/weft-hpc/weft/internal/link"
)

// firstPosition is just below the wrap, so that every run crosses it.
const firstPosition = math.MaxUint32 - 1000

// A ring is one side's view of a single-sender, single-receiver queue of
// records. Positions count lines. The receiver finds a record by its stamp
// alone, so a small frame moves one cache line between the cores.
type ring struct {
	control *ringControl
	data    []byte
	lines   uint32 // a power of two
	next    uint32 // the position to write or read
	tail    uint32 // control.tail, as last read or written
}

func ringIn(s segment, size int) ring {
	return ring{control: controlIn(s), data: s[pageSize:], lines: uint32(size / lineSize), next: firstPosition, tail: firstPosition}
}

func (r *ring) at(position uint32) []byte { return r.data[(position&(r.lines-1))*lineSize:] }

// extent returns where a payload of n bytes starts in its record, and how many
// lines the record takes.
func extent(n int) (offset int, lines uint32) {
	if n <= shortPayload {
		return recordSize, 1
	}
	return lineSize, 1 + uint32(n+lineSize-1)/lineSize
}

// write adds a frame, if there is room.
func (r *ring) write(h link.Header, payload []byte) bool {
	offset, lines := extent(len(payload))
	end := r.next + lines
	// The line after the record must be free too.
	if end-r.tail >= r.lines {
		if r.tail = r.control.tail.Load(); end-r.tail >= r.lines {
			return false
		}
	}
	// The receiver will look at that line next. What an earlier lap left
	// there must not pass for a stamp.
	if after := &recordIn(r.at(end)).stamp; uint32(after.Load()) == end {
		after.Store(uint64(^end))
	}
	line := r.at(r.next)
	copy(line[offset:], payload)
	rec := recordIn(line)
	rec.header = h
	rec.stamp.Store(uint64(len(payload))<<32 | uint64(r.next))
	r.next = end
	return true
}

// tailMoved reports whether the receiver has made room since write last looked.
func (r *ring) tailMoved() bool { return r.control.tail.Load() != r.tail }

// ready reports whether there is a frame to read.
func (r *ring) ready() bool { return uint32(recordIn(r.at(r.next)).stamp.Load()) == r.next }

// read takes the frame that is ready. Its payload is valid until release.
func (r *ring) read() (h link.Header, payload []byte, ok bool) {
	line := r.at(r.next)
	rec := recordIn(line)
	n := rec.stamp.Load() >> 32
	if n > frameSize {
		return h, nil, false
	}
	offset, lines := extent(int(n))
	r.next += lines
	return rec.header, line[offset : offset+int(n)], true
}

// release gives back what has been read, an eighth of the ring at a time, and
// reports whether the sender has asked to be woken for it. A sender is short
// of room only with over half the ring unread, so it never waits for less.
func (r *ring) release() (wake bool) {
	if r.next-r.tail < r.lines/8 {
		return false
	}
	r.tail = r.next
	r.control.tail.Store(r.tail)
	return r.control.wantsRoom.Load() && r.control.wantsRoom.Swap(false)
}

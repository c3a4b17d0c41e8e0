//go:build ucx && linux && cgo

package ucp

// The queue through which a worker receives from shared memory is a ring with many
// writers. Each reserves the next element, writes it, and marks it. UCX has no way
// past an element whose writer died before the mark, so this file makes one.
//
// That takes more than UCX's interface offers. The layout, from mm_iface.h, is also
// how processes talk to each other, and is the same from 1.13 to 1.22. A later
// version has no queues here, and nothing is written. Nor does memory count as a
// queue unless it looks exactly like a new one.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// CanRepairQueues reports whether the library's version is one whose layout has been checked.
func CanRepairQueues() bool { return upTo(22) }

// Offsets in a queue.
const (
	atHead     = 0   // how many elements have been reserved
	atFamily   = 12  // of the socket that wakes the reader
	atTail     = 128 // how many, at least, have been read
	atOwner    = 136 // the reader's process id
	atElements = 192

	armedBit = 1 << 63 // in the head
)

// An element begins with a byte of flags, a byte that names its handler, and two
// of length. The rest of its header describes a buffer.
const (
	elementHeader = 28
	lapFlag       = 1 // the mark: it is set on odd laps, and at the start
	inlineFlag    = 2 // the buffer is not used
)

// A queue is memory that UCX has mapped for as long as its Worker is open.
type queue struct {
	base             unsafe.Pointer
	elements, stride uint64
}

func (q queue) counter(at int) uint64 {
	return atomic.LoadUint64((*uint64)(unsafe.Add(q.base, at))) &^ armedBit
}

// A Gap is an element that has been reserved, and was not marked when last seen.
type Gap struct {
	queue    queue
	position uint64
}

// Gaps returns the gaps in the worker's queues.
func (w *Worker) Gaps() (gaps []Gap) {
	for _, q := range w.queues {
		for position, head := q.counter(atTail), q.counter(atHead); position < head; position++ {
			if g := (Gap{q, position}); g.Open() {
				gaps = append(gaps, g)
			}
		}
	}
	return gaps
}

func (g Gap) header() *uint32 {
	return (*uint32)(unsafe.Add(g.queue.base, atElements+g.position%g.queue.elements*g.queue.stride))
}

func (g Gap) mark() byte { return byte(g.position / g.queue.elements & lapFlag) }

// Open reports whether the element is still not marked.
func (g Gap) Open() bool {
	flags := binary.NativeEndian.AppendUint32(nil, atomic.LoadUint32(g.header()))[0]
	return g.position >= g.queue.counter(atTail) && flags&lapFlag != g.mark()
}

// Fill makes an open gap an empty message for handler zero, which UCX drops with
// a warning. The gap's writer must be dead.
func (g Gap) Fill() {
	if g.Open() {
		atomic.StoreUint32(g.header(), binary.NativeEndian.Uint32([]byte{inlineFlag | g.mark(), 0, 0, 0}))
	}
}

// queuesMadeBy calls open, and returns the queues that have appeared meanwhile.
// Other workers of the process may map theirs again, but those are not new.
func queuesMadeBy(open func()) (queues []queue) {
	before := sharedSegments()
	open()
	memory, err := os.Open("/proc/self/mem") // where an address that has gone is no fault
	if err != nil {
		return nil
	}
	defer memory.Close()
	for name, s := range sharedSegments() {
		if _, old := before[name]; !old {
			if q, ok := s.asNewQueue(memory); ok {
				queues = append(queues, q)
			}
		}
	}
	return queues
}

type segment struct{ start, end uintptr }

// sharedSegments returns the process's writable shared mappings, by their files.
func sharedSegments() map[string]segment {
	segments := map[string]segment{}
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		span, file, ok := strings.Cut(line, " rw-s 00000000 ")
		if ok && (strings.Contains(file, "/SYSV") || strings.Contains(file, "/ucx_shm_posix_")) {
			var s segment
			if _, err := fmt.Sscanf(span, "%x-%x", &s.start, &s.end); err == nil {
				segments[file] = s
			}
		}
	}
	return segments
}

func (s segment) asNewQueue(memory *os.File) (q queue, ok bool) {
	b, order := make([]byte, atElements), binary.NativeEndian
	if _, err := memory.ReadAt(b, int64(s.start)); err != nil ||
		order.Uint64(b[atHead:])&^armedBit != 0 || order.Uint64(b[atTail:]) != 0 ||
		order.Uint16(b[atFamily:]) != syscall.AF_UNIX || int(order.Uint32(b[atOwner:])) != os.Getpid() {
		return q, false
	}
	b = make([]byte, s.end-s.start-atElements)
	if _, err := memory.ReadAt(b, int64(s.start+atElements)); err != nil {
		return q, false
	}

	// Settings choose the size and number of the elements, and only their headers
	// have been written.
	zeros := func(b []byte) int { return len(b) - len(bytes.TrimLeft(b, "\x00")) }
	stride := elementHeader + zeros(b[elementHeader:])
	for len(b) >= stride && bytes.HasPrefix(b, []byte{lapFlag, 0, 0, 0}) && zeros(b[elementHeader:stride]) == stride-elementHeader {
		b = b[stride:]
		q.elements++
	}
	q.base, q.stride = unsafe.Add(nil, s.start), uint64(stride) // an address in C's memory
	return q, q.elements > 1 && q.elements&(q.elements-1) == 0 && stride%4 == 0 && zeros(b) == len(b)
}

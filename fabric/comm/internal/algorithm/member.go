// Package algorithm holds the algorithms of the collectives. They work on bytes, and
// reach other ranks only through an [Exchange] or a shared [Segment], so they know
// nothing of element types, fabrics or locks.
//
// Every member picks the same algorithm, because the choice depends only on what they
// agree on: the team's size and placement, the lengths, the root, the scratch limit and their
// [HostTraits]. It is made in choice.go. Once a Wait has failed, the Exchange keeps the reason and carries
// nothing more. An algorithm then soon returns, and neither combines nor writes to a Segment.
//
// Each algorithm's comment gives its cost, as the most steps that a member takes and the
// most bytes that it sends. P is the team's size, log P is rounded up, and n is the
// length of the whole buffer. A block is one member's part of a buffer. A piece is as
// much of a buffer or block as is worked on at once, to keep within the scratch limit:
// more pieces mean more steps, but no more bytes.
package algorithm

import (
	"iter"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// An Exchange carries one collective's messages. Those between a pair of
// members match in order. An algorithm moves data only through its Exchange or its
// Segment, and never looks at it, so that a [Schedule] can record the algorithm.
type Exchange interface {
	// Send and Recv start a transfer. A receive's length is exact.
	Send(to int, data []byte)
	Recv(from int, buf []byte)

	// Wait finishes every transfer that has been started, and reports
	// whether the collective can go on.
	Wait() bool

	// RecvAndWait is Recv and then Wait, but faster for a short message.
	RecvAndWait(from int, buf []byte) bool

	// Failed reports whether the collective has failed, and waits for nothing.
	Failed() bool

	// Scratch returns n bytes, which are valid until it is called again.
	Scratch(n int) []byte

	// Combine applies the reduction: acc = acc op in.
	Combine(acc, in []byte)

	// HasKernel reports whether the reduction has a loop that can put its result anywhere. If so,
	// RunKernel sets dst to lower op upper, in one pass. Dst is either operand, or overlaps neither.
	// Members need not agree on this, so it must not change what they send or publish.
	HasKernel() bool
	RunKernel(dst, lower, upper []byte)

	// Copy is the built-in copy.
	Copy(dst, src []byte) int

	// RunRound publishes data in a new round of the host's [Segment], waits for the other
	// members, and reports whether the collective can go on.
	RunRound(data []byte) bool

	// Produce and Consume are a member's part in a hand-off through the team's [Rings], and
	// report whether the collective can go on. The other side is a member or [Everyone]. From
	// Everyone, buf has an equal cell for each member, and this one's is left alone. Consume fills
	// buf by [Rings.Take], which for [Member.borrow] copies nothing.
	Produce(consumer int, data []byte) bool
	Consume(producer int, buf []byte) bool
}

// A Member is one rank's part in a team's collectives. Its exported methods are the
// collectives, and it runs one at a time. The unexported ones that communicate report, as
// Wait does, whether the collective can go on.
type Member struct {
	Exchange
	Rank, Size int

	// ScratchLimit is the most scratch that an algorithm asks for, unless that would
	// not hold the few elements that it needs at once.
	ScratchLimit int

	// ElemSize is the size of the elements being reduced, which are never split.
	ElemSize int

	// Freedom says how a reduction may depart from the reduction tree.
	Freedom Freedom

	// Segment is the memory that the members share. It is set on all members or on none.
	Segment *Segment
	// Rings is set with it, unless [Member.RingsSize] is 0.
	Rings *Rings

	recorded bool // the Exchange is a Schedule
	level    level
	hosts    *hosts // nil unless the collectives run in two levels
}

// A Freedom is a bound on the order in which a reduction combines its operands.
type Freedom uint8

const (
	// FixedOrder is that of the reduction tree.
	FixedOrder Freedom = iota
	// HostOrder combines each host's members first. The bits depend on the placement alone.
	HostOrder
	// AnyOrder is for an operation whose bits depend on no order.
	AnyOrder
)

// MaxInFlight is how many peers a member has transfers under way with at once.
const MaxInFlight = 32

// wrap returns rank modulo the team's size, for a rank from -Size to 2*Size-1.
func (m *Member) wrap(rank int) int {
	switch {
	case rank < 0:
		return rank + m.Size
	case rank >= m.Size:
		return rank - m.Size
	}
	return rank
}

func (m *Member) send(to int, data []byte) bool {
	m.Send(to, data)
	return m.Wait()
}

// sendRecv sends first, which gives the peer the earliest start.
func (m *Member) sendRecv(to int, data []byte, from int, buf []byte) bool {
	m.Send(to, data)
	return m.RecvAndWait(from, buf)
}

// stage copies data to the start of room, and returns the copy.
func (m *Member) stage(room, data []byte) []byte { return room[:m.Copy(room, data)] }

// wholeElems rounds a length down to whole elements, but not below one.
func (m *Member) wholeElems(length int) int { return max(length/m.ElemSize, 1) * m.ElemSize }

// pieceSize returns how many of n bytes to take at once, in whole elements, given room for so many.
func (m *Member) pieceSize(n, room int) int {
	if n <= room {
		return n
	}
	return min(m.wholeElems(room), n)
}

// pieces yields the offsets that divide a length into pieces of this size. An empty buffer
// has one piece, so that its messages are still sent and a mismatch is still found.
func pieces(length, size int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; yield(at) && at+size < length; {
			at += size
		}
	}
}

// piece returns up to size bytes of b from offset at, which may be past its end.
func piece(b []byte, at, size int) []byte {
	b = b[min(at, len(b)):]
	return b[:min(size, len(b))]
}

func overlaps(a, b []byte) bool {
	_, overlap := datatype.Overlap(a, b)
	return overlap
}

// inPlace reports whether dst and src are not empty, and start at the same byte.
func inPlace(dst, src []byte) bool { return len(dst) > 0 && len(src) > 0 && &dst[0] == &src[0] }

// Package algorithm holds the collective algorithms, written over bytes and a small
// interface. It imports only the standard library and cacheline.
//
// Every member picks the same algorithm, because the choice depends only on
// what they agree on: the team's size, the lengths, the root and the scratch
// limit. Each algorithm returns as soon as a Wait fails; the Exchange keeps
// the reason.
package algorithm

// An Exchange carries one collective's messages. Those between a pair of
// members match in order.
type Exchange interface {
	// Send and Recv start a transfer. A receive's length is exact.
	Send(to int, data []byte)
	Recv(from int, buf []byte)

	// Wait finishes every transfer that has been started, and reports
	// whether the collective can go on.
	Wait() bool

	// Scratch returns n bytes, which are valid until it is called again.
	Scratch(n int) []byte

	// Combine applies the reduction: acc = acc op in.
	Combine(acc, in []byte)
}

// A Member is one rank's part in a team's collectives.
type Member struct {
	Exchange
	Rank, Size int

	// ScratchLimit is the most scratch that an algorithm asks for, unless that would
	// not hold the few elements that it needs at once.
	ScratchLimit int

	// ElemSize is the size of the elements being reduced, which are never split.
	ElemSize int

	// These are set on all members or none.
	Segment *Segment
	RoundRunner
}

// Sizes in bytes at which the algorithms change.
const (
	// shortVector is reduced whole at every step.
	shortVector = 16 << 10
	// shortBlock, per member, is forwarded by others to save messages.
	shortBlock = 1 << 10
	// longBlock, per member, is worth a message between every pair.
	longBlock = 32 << 10
)

// piece returns the size of each of n buffers that share the scratch.
func (m *Member) piece(n int) int { return max(m.ScratchLimit/n/m.ElemSize, 1) * m.ElemSize }

// wrap returns a rank modulo the team's size. It is within one size of range.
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

func (m *Member) recv(from int, buf []byte) bool {
	m.Recv(from, buf)
	return m.Wait()
}

// swap sends first, which gives the peer the earliest start.
func (m *Member) swap(to int, data []byte, from int, buf []byte) bool {
	m.Send(to, data)
	m.Recv(from, buf)
	return m.Wait()
}

// window returns the part of b that starts at offset and is at most n long.
func window(b []byte, offset, n int) []byte {
	b = b[min(offset, len(b)):]
	return b[:min(n, len(b))]
}

// same reports whether two slices that are not empty start at the same byte.
func same(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }

// Barrier is, by messages, a dissemination barrier: in round k each member tells the one 2^k
// ahead that it has heard from all of the 2^k behind.
func (m *Member) Barrier() {
	if m.Segment != nil {
		m.RunRound(nil)
		return
	}
	for d := 1; d < m.Size && m.swap(m.wrap(m.Rank+d), nil, m.wrap(m.Rank-d), nil); d *= 2 {
	}
}

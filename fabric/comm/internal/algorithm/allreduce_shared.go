package algorithm

// The algorithms for a team that has a board.

import "encoding/binary"

// A RoundRunner is the means to wait at a [Segment].
type RoundRunner interface {
	// RunRound shows data in a new round, waits for the other members, and reports
	// whether the collective can go on.
	RunRound(data []byte) bool
}

// allreduceShared reports false, on every member, if the board cannot take the
// vector: its elements are too large, or not of one size everywhere.
func (m *Member) allreduceShared(dst, src []byte) bool {
	b := m.Segment
	if len(src) <= len(card{}.data) && len(src)*m.Size <= b.tray {
		m.allreduceOnCards(dst, src)
		return true
	}
	piece := b.tray / m.Size &^ (lineSize - 1) / m.ElemSize * m.ElemSize * m.Size
	binary.NativeEndian.PutUint64(b.elem[:], uint64(m.ElemSize))
	for at := 0; at < len(src); at += piece {
		if !m.layOut(window(src, at, piece)) {
			break
		}
		if at == 0 && (piece == 0 || !b.unanimous(b.elem[:])) {
			return false
		}
		if !m.allreduceOnTrays(window(dst, at, piece), window(src, at, piece)) {
			break
		}
	}
	return true
}

// allreduceOnCards has every member reduce the whole of a short vector.
func (m *Member) allreduceOnCards(dst, src []byte) {
	if !m.RunRound(src) {
		return
	}
	n, cards := len(src), m.Segment.current
	copies := m.Scratch(n * m.Size)
	if m.Rank > 0 && same(dst, src) {
		src = append(copies[:0], src...) // where rank 0 has no copy
	}
	m.fold(func(rank int, written bool) []byte {
		operand := cards[rank].data[:n]
		if rank == m.Rank {
			operand = src
		}
		if !written {
			return operand
		}
		own := dst
		if rank > 0 {
			own = copies[rank*n:][:n]
		}
		copy(own, operand)
		return own
	})
}

// ownBlock returns the part of a piece that this member reduces.
func (m *Member) ownBlock(piece []byte) (from, to int) {
	blocks := share(len(piece), m.ElemSize, m.Size)
	return blocks.start(m.Rank), blocks.start(m.Rank + 1)
}

// layOut puts the other members' blocks of a piece on a fresh tray.
func (m *Member) layOut(src []byte) bool {
	m.Segment.pieces++
	from, to := m.ownBlock(src)
	tray := m.Segment.trayOf(m.Rank)
	copy(tray, src[:from])
	copy(tray[to:], src[to:])
	return m.RunRound(m.Segment.elem[:])
}

// allreduceOnTrays reduces this member's block of a piece where the operands lie,
// and collects the other blocks.
//
// A result replaces an operand that its maker has just read, so those lines are in its
// cache already. That is rank 0's operand, or for rank 0's own block, rank 1's.
func (m *Member) allreduceOnTrays(dst, src []byte) bool {
	from, to := m.ownBlock(src)
	tray := m.Segment.trayOf
	m.fold(func(rank int, written bool) []byte {
		if rank != m.Rank {
			return tray(rank)[from:to]
		}
		if !written {
			return src[from:to]
		}
		copy(dst[from:to], src[from:to])
		return dst[from:to]
	})
	if m.Rank == 0 {
		copy(tray(1), dst[:to])
	}
	if !m.RunRound(nil) {
		return false
	}
	blocks := share(len(src), m.ElemSize, m.Size)
	first := blocks.start(1)
	if copy(dst[first:], tray(0)[first:]); m.Rank > 0 {
		copy(dst[:first], tray(1))
	}
	return true
}

// fold reduces one operand from each member along the tree, into rank 0's. It asks
// for each once, and says whether it will write there.
func (m *Member) fold(operand func(rank int, written bool) []byte) {
	t := treeOf(m.Size)
	m.foldSeats(t, 0, t.seats, true, operand)
}

func (m *Member) foldSeats(t tree, first, n int, written bool, operand func(int, bool) []byte) []byte {
	var lower, upper []byte
	switch rank := t.rankAt(first); {
	case n > 1:
		lower, upper = m.foldSeats(t, first, n/2, true, operand), m.foldSeats(t, first+n/2, n/2, false, operand)
	case t.paired(rank):
		lower, upper = operand(rank, true), operand(rank+1, false)
	default:
		return operand(rank, written)
	}
	m.Combine(lower, upper)
	return lower
}

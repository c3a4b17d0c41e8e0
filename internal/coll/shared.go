package coll

// The algorithms for a team that has a board.

// A Meeting is the means to wait at a [Board].
type Meeting interface {
	// Meet shows data in a new round, waits for the other members, and reports
	// whether the collective can go on.
	Meet(data []byte) bool
}

// allreduceShared reports false if the elements are too large for the board.
func (m *Member) allreduceShared(dst, src []byte) bool {
	b := m.Board
	if len(src) <= len(card{}.data) && len(src)*m.Size <= m.Limit {
		m.allreduceOnCards(dst, src)
		return true
	}
	block := b.tray / m.Size &^ (lineSize - 1) / m.Elem * m.Elem
	if block == 0 {
		return false
	}
	for at, piece := 0, block*m.Size; at < len(src); at += piece {
		if !m.allreduceOnTrays(window(dst, at, piece), window(src, at, piece)) {
			break
		}
	}
	return true
}

// allreduceOnCards has every member reduce the whole of a short vector.
func (m *Member) allreduceOnCards(dst, src []byte) {
	if !m.Meet(src) {
		return
	}
	n, cards := len(src), m.Board.current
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

// allreduceOnTrays has each member lay out its vector, reduce one block of it
// where the operands lie, and collect the other blocks.
func (m *Member) allreduceOnTrays(dst, src []byte) bool {
	b, blocks := m.Board, share(len(src), m.Elem, m.Size)
	b.pieces++
	tray := func(rank int) []byte { return b.trays[(b.pieces%2*m.Size+rank)*b.tray:][:len(src)] }

	from, to := blocks.start(m.Rank), blocks.start(m.Rank+1)
	copy(tray(m.Rank), src[:from])
	copy(tray(m.Rank)[to:], src[to:])
	if !m.Meet(nil) {
		return false
	}
	m.fold(func(rank int, written bool) []byte {
		operand := tray(rank)[from:to]
		if rank == m.Rank {
			if !written {
				return src[from:to]
			}
			copy(operand, src[from:to])
		}
		return operand
	})
	if !m.Meet(nil) {
		return false
	}
	copy(dst, tray(0))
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

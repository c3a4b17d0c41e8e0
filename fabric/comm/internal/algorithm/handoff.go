package algorithm

// Short rooted collectives, in one hand-off through the team's [Rings].

// reduceInRings has the root reduce all the operands, along the reduction tree.
func (m *Member) reduceInRings(dst, src []byte, root int) {
	switch {
	case m.Rank != root:
		m.Produce(root, src)
	case m.Size == 2:
		m.mergeHandedOff(dst, src)
	default:
		m.foldHandedOff(dst, src)
	}
}

// mergeHandedOff is the root's part if there are two members. It needs no cell for its own operand.
// It borrows only for a kernel, since without one merge may overwrite the other operand.
func (m *Member) mergeHandedOff(dst, src []byte) {
	producer, mineIsLower := 1-m.Rank, m.Rank == 0
	theirs := m.placeForOperand(dst, src, m.Scratch(len(src)), mineIsLower)
	if !m.HasKernel() {
		if mineIsLower {
			src = m.stageLower(dst, src)
		}
		if m.Consume(producer, theirs) {
			m.merge(dst, src, theirs, mineIsLower)
		}
		return
	}
	if !m.borrow(producer, theirs) {
		return
	}
	lower, upper := src, m.borrowed(producer, theirs)
	if !mineIsLower {
		lower, upper = upper, lower
	}
	m.RunKernel(dst, lower, upper)
	m.giveBack()
}

// foldHandedOff is the root's part if there are more.
func (m *Member) foldHandedOff(dst, src []byte) {
	cells := m.Scratch(len(src) * m.Size)
	if !m.borrow(Everyone, cells) {
		return
	}
	result, _ := m.fold(subtree{0, m.Size}, 1, func(rank int) (value, room []byte) {
		room = cell(cells, rank, len(src))
		if rank == m.Rank {
			return src, room
		}
		return m.borrowed(rank, room), room
	})
	m.giveBack()
	m.Copy(dst, result)
}

func (m *Member) gatherInRings(dst, src []byte, root int) {
	if m.Rank != root {
		m.Produce(root, src)
		return
	}
	m.Copy(cell(dst, root, len(src)), src) // first, since src may lie in another block
	m.Consume(Everyone, dst)
}

// scatterInRings hands off all the blocks, and each member copies its own.
func (m *Member) scatterInRings(dst, src []byte, root int) {
	if m.Rank == root {
		if m.Produce(Everyone, src) {
			m.Copy(dst, cell(src, root, len(dst)))
		}
		return
	}
	if blocks := m.Scratch(len(dst) * m.Size); m.borrow(root, blocks) {
		m.Copy(dst, cell(m.borrowed(root, blocks), m.Rank, len(dst)))
		m.giveBack()
	}
}

// scatterToOneInRings is for two members, and hands off only the block that has to move.
func (m *Member) scatterToOneInRings(dst, src []byte, root int) {
	switch {
	case m.Rank != root:
		m.Consume(root, dst)
	case m.Produce(1-root, cell(src, 1-root, len(dst))):
		m.Copy(dst, cell(src, root, len(dst)))
	}
}

// borrow is Consume, but may leave a producer's data in its ring, to be read there. If it reports true,
// the caller finds the data by borrowed, and must then call giveBack. A [Schedule] always copies, since
// its steps are recorded before anyone knows where the data will be.
func (m *Member) borrow(producer int, buf []byte) bool {
	if !m.recorded {
		m.Rings.borrowing = true
	}
	return m.Consume(producer, buf)
}

// borrowed returns a producer's data, given the part of borrow's buffer that was for it.
func (m *Member) borrowed(producer int, part []byte) []byte {
	if data := m.Rings.borrowed[producer]; data != nil && !m.recorded {
		return data
	}
	return part
}

// giveBack ends the hand-off that borrow has begun.
func (m *Member) giveBack() {
	if !m.recorded {
		m.Rings.finishConsuming()
	}
}

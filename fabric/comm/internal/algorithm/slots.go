package algorithm

// Short collectives in one round of a shared segment. Each member publishes all of its src in its
// slot, or in its data buffer if the slot is too small, and then takes what it needs from the others'.

// publish runs the round, and reports whether the collective can go on.
func (m *Member) publish(src []byte) bool {
	if len(src) <= slotDataSize {
		return m.round(src)
	}
	if !m.nextPiece() {
		return false
	}
	m.writeShared(m.Segment.buffer(m.Rank), src)
	return m.round(nil)
}

// published returns the n bytes that a member has just published.
func (s *Segment) published(rank, n int) []byte {
	if n <= slotDataSize {
		return s.slotsOf(s.rounds)[rank].data[:n]
	}
	return s.buffer(rank)[:n]
}

func (m *Member) allgatherInSlots(dst, src []byte) {
	if !m.publish(src) {
		return
	}
	n := len(src)
	m.Copy(cell(dst, m.Rank, n), src) // first, since src may lie in another block
	for rank := range m.Size {
		if rank != m.Rank {
			m.Copy(cell(dst, rank, n), m.Segment.published(rank, n))
		}
	}
}

func (m *Member) alltoallInSlots(dst, src []byte, blockSize int) {
	if !m.publish(src) {
		return
	}
	for rank := range m.Size {
		sent := m.Segment.published(rank, len(src))
		if rank == m.Rank {
			sent = src // reading our own slot could be a cache miss
		}
		m.Copy(cell(dst, rank, blockSize), cell(sent, m.Rank, blockSize))
	}
}

// allreduceInSlots has every member reduce the whole vector.
func (m *Member) allreduceInSlots(dst, src []byte) { m.reduceInSlots(dst, src, 0) }

func (m *Member) reduceScatterInSlots(dst, src []byte) { m.reduceInSlots(dst, src, m.Rank*len(dst)) }

// reduceInSlots fills dst with the part of the reduced vector that starts at an offset. The others
// read the same memory, so no operand is overwritten. The result forms in dst, and those of the
// upper subtrees in scratch.
func (m *Member) reduceInSlots(dst, src []byte, at int) {
	if !m.publish(src) {
		return
	}
	n := len(dst)
	own := src[at:][:n]
	operand := func(rank int) []byte {
		if rank == m.Rank {
			return own
		}
		return m.Segment.published(rank, len(src))[at:][:n]
	}
	ownIsInTheWay := m.Rank > 0 && inPlace(dst, own)
	if m.Size <= 3 && !ownIsInTheWay { // in so small a tree, only rank 0 is a lower operand
		m.combineInto(dst, operand(0), operand(1))
		if m.Size == 3 {
			m.combineInto(dst, dst, operand(2))
		}
		return
	}
	results := m.Scratch(n * m.Size)
	if ownIsInTheWay {
		own = m.stage(results, own) // in rank 0's cell, which is free
	}
	m.fold(subtree{0, m.Size}, 1, func(rank int) (_, _ []byte) {
		if rank == 0 {
			return operand(0), dst
		}
		return operand(rank), cell(results, rank, n)
	})
}

// scanInSlots has each member work out for itself what scanByDoubling would bring it.
func (m *Member) scanInSlots(dst, src []byte, inclusive bool) {
	if !m.publish(src) || !inclusive && m.Rank == 0 {
		return
	}
	n := len(src)
	cells := m.Scratch(n * (m.Rank + 1))
	// partial combines the d ranks that end with last, or those of them that exist, in a cell.
	var partial func(last, d int) []byte
	partial = func(last, d int) []byte {
		switch {
		case d == 1:
			return m.stage(cell(cells, last, n), m.Segment.published(last, n))
		case last < d/2:
			return partial(last, d/2)
		}
		below := partial(last-d/2, d/2)
		m.Combine(below, partial(last, d/2))
		return below
	}
	var result []byte
	if inclusive {
		result = m.stage(cell(cells, m.Rank, n), src)
	}
	for d := 1; d <= m.Rank; d *= 2 {
		below := partial(m.Rank-d, d)
		if result != nil {
			m.Combine(below, result)
		}
		result = below
	}
	m.Copy(dst, result)
}

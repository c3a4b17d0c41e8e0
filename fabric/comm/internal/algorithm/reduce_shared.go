package algorithm

// Reducing in a shared segment, for blocks that each have one owner. For each piece:
//
//	every member copies it to its data buffer
//	round
//	on a large host, each subtree of up to groupSize members reduces it among themselves
//	round
//	if it is long, every member reduces one slice of it
//	round
//	the owners reduce whatever is left of their blocks, and copy them out
//
// A subtree's result is left in the data buffer of its first member. So no member combines more
// than a few dozen operands, or reads much more than one vector's worth.

// maxOwnersFold is the most bytes, over all the operands, that owners reduce with no help.
const maxOwnersFold = 16 << 10

// tryReduceShared is Reduce in the team's segment.
func (m *Member) tryReduceShared(dst, src []byte, root int) bool {
	declined, _ := m.reduceRunsShared([]subtree{{0, m.Size}}, oneBlock(src, root), func(int) []byte { return dst })
	return !declined
}

// tryReduceScatterShared is ReduceScatter in the team's segment.
func (m *Member) tryReduceScatterShared(dst, src []byte) bool {
	blocks := blockList{count: m.Size, block: func(rank int) []byte { return cell(src, rank, len(dst)) }}
	declined, _ := m.reduceRunsShared([]subtree{{0, m.Size}}, blocks, func(int) []byte { return dst })
	return !declined
}

// reduceRunsShared combines the members' blocks over each run. The owner of a block gets the
// results in the consecutive cells of out(block). It declines, on every member, if the elements are
// too large for the data buffers, or are not of one size on all members.
func (m *Member) reduceRunsShared(runs []subtree, blocks blockList, out func(block int) []byte) (declined, ok bool) {
	s, length := m.Segment, blocks.length()
	size := s.bufferSize / m.ElemSize * m.ElemSize
	for at := range pieces(length, size) {
		if !m.nextPiece() {
			return false, false
		}
		for p := range blocks.parts(at, size) {
			m.writeShared(s.buffer(m.Rank)[p.inWindow:], p.data)
		}
		if !m.round(s.elemSizeWord(m.ElemSize)) {
			return false, false
		}
		if at == 0 && (size == 0 || !s.allHaveElemSize()) {
			return true, false
		}
		reduced, ok := m.foldTogether(runs, min(size, length-at))
		if !ok {
			return false, false
		}
		for p := range blocks.parts(at, size) {
			if blocks.owner(p.block, m.Size) != m.Rank {
				continue
			}
			for i, run := range runs {
				result := m.foldBuffers(run, reduced, p.inWindow, p.inWindow+len(p.data))
				m.Copy(cell(out(p.block), i, p.blockSize)[p.inBlock:], result)
			}
		}
	}
	return false, true
}

// foldTogether takes the steps that the members share, on the first n bytes of the data buffers.
// Every subtree of a run that has up to reduced members has then been reduced.
func (m *Member) foldTogether(runs []subtree, n int) (reduced int, ok bool) {
	reduced = 1
	if m.Size > maxFlatMembers {
		group := groupOf(runs, m.Rank)
		from, to := m.slice(n, m.Rank-group.first, group.count)
		m.foldBuffers(group, 1, from, to)
		if !m.round(nil) {
			return 0, false
		}
		reduced = groupSize
	}
	if n*m.Size/reduced <= maxOwnersFold {
		return reduced, true
	}
	from, to := m.slice(n, m.Rank, m.Size)
	for _, run := range runs {
		m.foldBuffers(run, reduced, from, to)
	}
	return m.Size, m.round(nil)
}

// groupOf returns the largest subtree of a run that has this rank, and at most groupSize members.
func groupOf(runs []subtree, rank int) subtree {
	for !runs[0].has(rank) {
		runs = runs[1:]
	}
	group := runs[0]
	for group.count > groupSize {
		lower, upper := group.children()
		if lower.has(rank) {
			group = lower
		} else {
			group = upper
		}
	}
	return group
}

// slice returns the bounds of slice i of n bytes, out of count slices. None that is not empty is
// much shorter than a cache line.
func (m *Member) slice(n, i, count int) (from, to int) {
	count = max(min(count, n/lineSize), 1)
	blocks := evenBlocks(n, m.ElemSize, count)
	return blocks.start(min(i, count)), blocks.start(min(i+1, count))
}

// foldBuffers reduces a range of a subtree's data buffers, where they lie, and returns the result.
func (m *Member) foldBuffers(s subtree, reduced, from, to int) []byte {
	if from == to {
		return nil
	}
	result, _ := m.fold(s, reduced, func(rank int) (_, _ []byte) {
		shared := m.Segment.buffer(rank)[from:to]
		return shared, shared
	})
	return result
}

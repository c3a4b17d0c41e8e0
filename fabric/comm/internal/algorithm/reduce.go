package algorithm

// Reduce combines every member's src into the root's dst, which is src or does
// not overlap it.
func (m *Member) Reduce(dst, src []byte, root int) {
	if m.Size > 2 && len(src) >= m.Size*longBlock {
		m.reduceByBlocks(dst, src, root)
		return
	}
	step := min(m.piece(2), len(src))
	scratch := m.Scratch(2 * step)
	for at := 0; ; {
		part := window(src, at, step)
		acc := scratch[step:][:len(part)]
		if m.Rank == root {
			acc = window(dst, at, step)
		}
		if at += step; !m.reduceOnTree(acc, part, scratch[:len(part)], root) || at >= len(src) {
			return
		}
	}
}

// reduceOnTree climbs the tree. Each node is computed by the member below it
// that is nearest to being the root.
func (m *Member) reduceOnTree(acc, src, tmp []byte, root int) bool {
	t := treeOf(m.Size)
	seat, rootSeat := t.seatOf(m.Rank), t.seatOf(root)
	holder := func(seat int) int {
		if seat == rootSeat {
			return root
		}
		return t.rankAt(seat)
	}
	absorb := func(from int) bool {
		if !m.recv(from, tmp) {
			return false
		}
		copy(acc, src)
		m.merge(acc, tmp, m.Rank < from)
		src = acc
		return true
	}

	if holder(seat) != m.Rank {
		return m.send(holder(seat), src)
	}
	if t.paired(m.Rank) && !absorb(m.Rank^1) {
		return false
	}
	for d := 1; d < t.seats; d *= 2 {
		if (seat^rootSeat)&d != 0 {
			return m.send(holder(seat^d), src)
		}
		if !absorb(holder(seat ^ d)) {
			return false
		}
	}
	copy(acc, src) // for a team of one
	return true
}

// reduceByBlocks has each member reduce one block and send it to the root.
func (m *Member) reduceByBlocks(dst, src []byte, root int) {
	blocks := share(len(src), m.ElemSize, m.Size)
	step := m.blockStep()
	for at := 0; at < blocks.start(1); at += step {
		result, ok := m.reduceWindow(src, blocks, at, step)
		if !ok {
			return
		}
		if m.Rank != root {
			m.Send(root, result)
		} else {
			copy(window(blocks.Of(dst, root), at, step), result)
			for i := 1; i < m.Size; i++ {
				from := m.wrap(root + i)
				m.Recv(from, window(blocks.Of(dst, from), at, step))
			}
		}
		if !m.Wait() {
			return
		}
	}
}

// ReduceScatter leaves in dst the combination of this member's block of every
// src. Dst may be the first block of src, or this member's.
func (m *Member) ReduceScatter(dst, src []byte) {
	if m.Size == 1 || len(dst) >= shortBlock {
		m.reduceBlocks(dst, src, EqualBlocks(len(dst)))
		return
	}
	// Blocks this short are not worth a message each, so all reduce them all.
	t, mine := treeOf(m.Size), m.Rank*len(dst)
	step := min(m.piece(2), len(src))
	scratch := m.Scratch(2 * step)
	for at := 0; ; {
		part := window(src, at, step)
		result := scratch[step:][:len(part)]
		if !m.allreduceOnTree(t, result, part, scratch) {
			return
		}
		if from := max(at, mine); from < min(at+len(part), mine+len(dst)) {
			copy(dst[from-mine:], result[from-at:])
		}
		if at += step; at >= len(src) {
			return
		}
	}
}

func (m *Member) blockStep() int { return m.piece(treeOf(m.Size).slots()) }

// reduceBlocks leaves in dst the combination of this member's block.
func (m *Member) reduceBlocks(dst, src []byte, blocks Blocks) bool {
	step := m.blockStep()
	for at := 0; at < blocks.start(1); at += step { // the first block is the longest
		result, ok := m.reduceWindow(src, blocks, at, step)
		if !ok {
			return false
		}
		copy(window(dst, at, step), result)
	}
	return true
}

// reduceWindow sends each member one window of its block, and returns, in
// scratch, the combination of that window of our own. Every byte travels once,
// and at each step every member has a different partner.
func (m *Member) reduceWindow(src []byte, blocks Blocks, at, n int) ([]byte, bool) {
	t, mine := treeOf(m.Size), window(blocks.Of(src, m.Rank), at, n)
	f := forest{width: len(mine), scratch: m.Scratch(len(mine) * t.slots())}
	for i := range m.Size {
		from, to, slot := m.wrap(m.Rank+i), m.wrap(m.Rank-i), f.newSlot()
		if i == 0 {
			copy(f.value(slot), mine)
		} else if !m.swap(to, window(blocks.Of(src, to), at, n), from, f.value(slot)) {
			return nil, false
		}
		f.add(m, t.leaf(from, slot))
	}
	return f.root(m), true
}

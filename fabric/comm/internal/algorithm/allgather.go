package algorithm

// noRoot tells allgatherBruck that no member starts with more than its own block.
const noRoot = -1

// allgatherBruck is Bruck's allgather, done in place: log P steps and n bytes. Each member
// holds a run of blocks that starts with its own and doubles at each step, so it receives
// every byte once and needs no scratch. A run that wraps past the last block goes as two
// messages.
//
// If there is a root, blocks are numbered from it, and it has them all already.
func (m *Member) allgatherBruck(buf []byte, blocks Blocks, root int) bool {
	return m.bruckSteps(1, buf, blocks, root)
}

// allgatherBruckFrom is allgatherBruck for a member whose own block is in src. It sends that from
// there if it can, which is sooner, and spares the receiver lines that have just been written.
func (m *Member) allgatherBruckFrom(dst, src []byte, blocks Blocks) {
	own, next := blocks.Of(dst, m.Rank), m.wrap(m.Rank+1)
	if m.Size == 1 || overlaps(dst, src) {
		m.Copy(own, src)
		m.allgatherBruck(dst, blocks, noRoot)
		return
	}
	m.Recv(next, blocks.Of(dst, next))
	m.Send(m.wrap(m.Rank-1), src)
	m.Copy(own, src)
	if m.Wait() {
		m.bruckSteps(2, dst, blocks, noRoot)
	}
}

// bruckSteps takes the steps that are left once each member holds this many blocks.
func (m *Member) bruckSteps(held int, buf []byte, blocks Blocks, root int) bool {
	own := m.relativeRank(max(root, 0))
	for d := held; d < m.Size; d *= 2 {
		count := min(d, m.Size-d)
		if to := m.wrap(m.Rank - d); to != root {
			m.Send(to, blocks.span(buf, own, min(own+count, m.Size)))
			if own+count > m.Size {
				m.Send(to, blocks.span(buf, 0, own+count-m.Size))
			}
		}
		if m.Rank != root {
			from, first := m.wrap(m.Rank+d), m.wrap(own+d)
			m.Recv(from, blocks.span(buf, first, min(first+count, m.Size)))
			if first+count > m.Size {
				m.Recv(from, blocks.span(buf, 0, first+count-m.Size))
			}
		}
		if !m.Wait() {
			return false
		}
	}
	return true
}

// allgatherPacked packs short blocks that lie anywhere into scratch, for Bruck's algorithm.
func (m *Member) allgatherPacked(dst func(rank int) []byte, blocks Blocks) {
	packed := m.Scratch(blocks.start(m.Size))
	m.Copy(blocks.Of(packed, m.Rank), dst(m.Rank))
	if m.allgatherBruck(packed, blocks, noRoot) {
		for rank := range m.Size {
			m.Copy(dst(rank), blocks.Of(packed, rank))
		}
	}
}

// allgatherRing is the ring algorithm, which needs no copy: P-1 steps and n bytes.
func (m *Member) allgatherRing(dst func(rank int) []byte) {
	next, previous := m.wrap(m.Rank+1), m.wrap(m.Rank-1)
	for i := range m.Size - 1 {
		if !m.sendRecv(next, dst(m.wrap(m.Rank-i)), previous, dst(m.wrap(previous-i))) {
			return
		}
	}
}

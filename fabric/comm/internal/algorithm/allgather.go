package algorithm

// noRoot tells allgatherBruck that no member starts with more than its own block.
const noRoot = -1

// Allgather fills every block of dst with that member's src, which may overlap
// dst in any way.
func (m *Member) Allgather(dst, src []byte, blocks Blocks) {
	copy(blocks.Of(dst, m.Rank), src)
	m.allgatherBruck(dst, blocks, noRoot)
}

// allgatherBruck is Bruck's allgather, done in place: log P steps and n bytes. Each member
// holds a run of blocks that starts with its own and doubles at each step, so it receives
// every byte once and needs no scratch. A run that wraps past the last block goes as two
// messages.
//
// If there is a root, blocks are numbered from it, and it has them all already.
func (m *Member) allgatherBruck(buf []byte, blocks Blocks, root int) bool {
	own := m.relativeRank(max(root, 0))
	for d := 1; d < m.Size; d *= 2 {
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

// AllgatherInto is like Allgather for blocks that lie anywhere. Blocks gives
// their lengths.
//
// Short blocks are packed into scratch for Bruck's algorithm. Long ones take the ring
// algorithm, which needs no copy: P-1 steps and n bytes.
func (m *Member) AllgatherInto(dst [][]byte, src []byte, blocks Blocks) {
	if total := blocks.start(m.Size); m.blocksAreShort(total) {
		packed := m.Scratch(total)
		copy(blocks.Of(packed, m.Rank), src)
		if m.allgatherBruck(packed, blocks, noRoot) {
			for i, block := range dst {
				copy(block, blocks.Of(packed, i))
			}
		}
		return
	}
	copy(dst[m.Rank], src)
	next, previous := m.wrap(m.Rank+1), m.wrap(m.Rank-1)
	for i := range m.Size - 1 {
		if !m.sendRecv(next, dst[m.wrap(m.Rank-i)], previous, dst[m.wrap(previous-i)]) {
			return
		}
	}
}

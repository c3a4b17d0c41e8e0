package algorithm

// bcastBinomial sends the buffer whole down a binomial tree: log P steps and n log P bytes.
func (m *Member) bcastBinomial(buf []byte, root int) bool {
	return m.sendDownTree(root, func(int, int) []byte { return buf })
}

// bcastByBlocks is van de Geijn's scatter-allgather, in which only a subtree's blocks go down
// each edge, and an allgather follows: 2 log P steps and 2n bytes.
func (m *Member) bcastByBlocks(buf []byte, root int) {
	blocks := evenBlocks(len(buf), 1, m.Size)
	if m.sendDownTree(root, func(first, width int) []byte { return blocks.span(buf, first, min(first+width, m.Size)) }) {
		m.allgatherBruck(buf, blocks, root)
	}
}

// sendDownTree sends down each edge of the binomial tree the bytes for the subtree below it.
func (m *Member) sendDownTree(root int, forSubtree func(first, width int) []byte) bool {
	r, width := m.relativeRank(root), m.subtreeWidth(root)
	if m.Rank != root && !m.recv(m.wrap(m.Rank-width), forSubtree(r, width)) {
		return false
	}
	for d := width / 2; d > 0; d /= 2 {
		if r+d < m.Size {
			m.Send(m.wrap(m.Rank+d), forSubtree(r+d, d))
		}
	}
	return m.Wait()
}

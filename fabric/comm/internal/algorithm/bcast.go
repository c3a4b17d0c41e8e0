package algorithm

// longBcast is the length from which a broadcast goes in blocks, unless those
// would be short.
const longBcast = 256 << 10

// Bcast copies the root's buf to every other member's.
//
// A short buffer goes whole down a binomial tree: log P steps and n log P bytes. A long
// one takes van de Geijn's scatter-allgather, in which only a subtree's blocks go down
// each edge, and an allgather follows: 2 log P steps and 2n bytes.
func (m *Member) Bcast(buf []byte, root int) {
	inBlocks := m.Size > 4 && len(buf) >= max(longBcast, m.Size*shortBlock)
	blocks := evenBlocks(len(buf), 1, m.Size)
	forSubtree := func(first, width int) []byte {
		if inBlocks {
			return blocks.span(buf, first, min(first+width, m.Size))
		}
		return buf
	}

	r, width := m.relativeRank(root), m.subtreeWidth(root)
	if m.Rank != root && !m.recv(m.wrap(m.Rank-width), forSubtree(r, width)) {
		return
	}
	for d := width / 2; d > 0; d /= 2 {
		if r+d < m.Size {
			m.Send(m.wrap(m.Rank+d), forSubtree(r+d, d))
		}
	}
	if m.Wait() && inBlocks {
		m.allgatherBruck(buf, blocks, root)
	}
}

package algorithm

// Gather and Scatter, which mirror each other. Short blocks travel along the binomial
// tree, packed in order of relative rank: log P steps and n bytes. Long ones take the
// linear algorithm, straight between the root and each member, so that every byte moves
// once: P/maxInFlight steps and n bytes.

func (m *Member) gatherBinomial(dst, src []byte, blocks *Blocks, root int) {
	packed := m.subtreeScratch(blocks, root)
	copy(packed, src)
	if !m.withChildren(m.Recv, packed, blocks, root) {
		return
	}
	if m.Rank != root {
		m.send(m.parent(root), packed)
		return
	}
	fromRoot := copy(dst[blocks.start(root):], packed)
	copy(dst, packed[fromRoot:])
}

func (m *Member) gatherLinear(dst, src []byte, blocks *Blocks, root int) {
	if m.Rank != root {
		m.send(root, src)
		return
	}
	copy(blocks.Of(dst, root), src)
	m.withAllOthers(m.Recv, func(rank int) []byte { return blocks.Of(dst, rank) })
}

func (m *Member) scatterBinomial(dst []byte, src func(rank int) []byte, blocks *Blocks, root int) {
	packed := m.subtreeScratch(blocks, root)
	if m.Rank == root {
		for r, at := 0, 0; r < m.Size; r++ {
			at += copy(packed[at:], src(m.wrap(root+r)))
		}
	} else if !m.recv(m.parent(root), packed) {
		return
	}
	if m.withChildren(m.Send, packed, blocks, root) {
		copy(dst, packed)
	}
}

func (m *Member) scatterLinear(dst []byte, src func(rank int) []byte, root int) {
	if m.Rank != root {
		m.recv(root, dst)
	} else if m.withAllOthers(m.Send, src) {
		copy(dst, src(root))
	}
}

// packedLength returns the length of count blocks, from this member's on in order of
// relative rank. The count may run past the last relative rank.
func (m *Member) packedLength(blocks *Blocks, root, count int) int {
	end := m.Rank + min(count, m.Size-m.relativeRank(root))
	wrapped := blocks.start(max(end-m.Size, 0))
	return blocks.start(min(end, m.Size)) - blocks.start(m.Rank) + wrapped
}

// subtreeScratch returns scratch for the packed blocks of this member's subtree.
func (m *Member) subtreeScratch(blocks *Blocks, root int) []byte {
	return m.Scratch(m.packedLength(blocks, root, m.subtreeWidth(root)))
}

// withChildren transfers each child's subtree's part of packed. Start is Send or Recv.
func (m *Member) withChildren(start func(int, []byte), packed []byte, blocks *Blocks, root int) bool {
	for d := m.subtreeWidth(root) / 2; d > 0; d /= 2 {
		if m.relativeRank(root)+d < m.Size {
			start(m.wrap(m.Rank+d), packed[m.packedLength(blocks, root, d):m.packedLength(blocks, root, 2*d)])
		}
	}
	return m.Wait()
}

// withAllOthers transfers every other member's block. Start is Send or Recv.
func (m *Member) withAllOthers(start func(int, []byte), block func(rank int) []byte) bool {
	for i := 1; i < m.Size; i++ {
		peer := m.wrap(m.Rank + i)
		start(peer, block(peer))
		if i%maxInFlight == 0 && !m.Wait() {
			return false
		}
	}
	return m.Wait()
}

package algorithm

// bcastKnomial sends the buffer whole down a tree: log P / log k steps, and k-1 messages in each.
// The tree is the same for every length, so that a member with the wrong one still gets a message.
func (m *Member) bcastKnomial(buf []byte, root int) bool {
	return m.sendDownTree(m.knomial(root, radixes[m.level].out), func(int, int) []byte { return buf })
}

// bcastStreamed is for two members, and sends the buffer as messages of a size that is received directly.
func (m *Member) bcastStreamed(buf []byte, root, size int) {
	for at := range pieces(len(buf), size) {
		if m.Rank == root {
			m.Send(1-root, piece(buf, at, size))
		} else if !m.RecvAndWait(root, piece(buf, at, size)) {
			return
		}
	}
	m.Wait()
}

// bcastInPieces is for two members, and sends the buffer as messages of bcastPiece bytes.
func (m *Member) bcastInPieces(buf []byte, root int) {
	for at := range pieces(len(buf), bcastPiece) {
		if m.Rank == root {
			m.Send(1-root, piece(buf, at, bcastPiece))
		} else {
			m.Recv(root, piece(buf, at, bcastPiece))
		}
	}
	m.Wait()
}

// bcastByBlocks is van de Geijn's scatter-allgather, in which only a subtree's blocks go down
// each edge, and an allgather follows: 2 log P steps and 2n bytes.
func (m *Member) bcastByBlocks(buf []byte, root int) {
	blocks := evenBlocks(len(buf), 1, m.Size)
	if m.sendDownTree(m.knomial(root, binomial), func(first, width int) []byte { return blocks.span(buf, first, min(first+width, m.Size)) }) {
		m.allgatherBruck(buf, blocks, root)
	}
}

// sendDownTree sends down each edge of a tree the bytes for the subtree below it.
func (m *Member) sendDownTree(t knomial, forSubtree func(first, width int) []byte) bool {
	if t.relative > 0 && !m.RecvAndWait(t.parent(), forSubtree(t.relative, t.width)) {
		return false
	}
	for d, width := range t.children() {
		m.Send(m.wrap(m.Rank+d), forSubtree(t.relative+d, width))
	}
	return m.Wait()
}

package algorithm

// reduceBinomial runs reduceOnTree piece by piece.
func (m *Member) reduceBinomial(dst, src []byte, root int) {
	size := min(m.wholeElems(m.ScratchLimit/2), len(src))
	scratch := m.Scratch(2 * size)
	for at := range pieces(len(src), size) {
		operand := piece(src, at, size)
		acc := scratch[size:][:len(operand)]
		if m.Rank == root {
			acc = piece(dst, at, size)
		}
		if !m.reduceOnTree(acc, operand, scratch[:len(operand)], root) {
			return
		}
	}
}

// reduceOnTree is the binomial-tree reduce, arranged to follow the reduction tree whatever
// the root: log P steps and n bytes. At each level, of the two members that hold sibling
// nodes, the one whose virtual rank differs from the root's in that level's bit sends its
// value and is done. The other combines into acc, so the last to remain is the root.
func (m *Member) reduceOnTree(acc, src, tmp []byte, root int) bool {
	t := treeOf(m.Size)
	v, virtualRoot := t.virtualRank(m.Rank), t.virtualRank(root)
	// The root acts for its virtual rank even if it is the odd rank of a pair.
	actingRank := func(v int) int {
		if v == virtualRoot {
			return root
		}
		return t.realRank(v)
	}
	recvAndMerge := func(from int) bool {
		if !m.recv(from, tmp) {
			return false
		}
		m.merge(acc, src, tmp, m.Rank < from)
		src = acc
		return true
	}

	if actingRank(v) != m.Rank {
		return m.send(actingRank(v), src)
	}
	if t.paired(m.Rank) && !recvAndMerge(m.Rank^1) {
		return false
	}
	for d := 1; d < t.virtualSize; d *= 2 {
		if (v^virtualRoot)&d != 0 {
			return m.send(actingRank(v^d), src)
		}
		if !recvAndMerge(actingRank(v ^ d)) {
			return false
		}
	}
	m.Copy(acc, src) // for a team of one
	return true
}

// reduceByBlocks is a pairwise reduce-scatter and a linear gather, piece by piece: P steps
// and n bytes.
func (m *Member) reduceByBlocks(dst, src []byte, root int) {
	blocks, size := evenBlocks(len(src), m.ElemSize, m.Size), m.pairwisePieceSize()
	for at := 0; at < blocks.start(1); at += size { // the first block is the longest
		result, ok := m.reduceOwnPiece(src, blocks, at, size)
		if !ok {
			return
		}
		if m.Rank != root {
			m.Send(root, result)
		} else {
			m.Copy(piece(blocks.Of(dst, root), at, size), result)
			for i := 1; i < m.Size; i++ {
				from := m.wrap(root + i)
				m.Recv(from, piece(blocks.Of(dst, from), at, size))
			}
		}
		if !m.Wait() {
			return
		}
	}
}

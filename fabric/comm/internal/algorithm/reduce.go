package algorithm

// maxCopiedAhead is the longest operand that is copied while the other is on its way. A longer one
// would leave the cache before it was combined.
const maxCopiedAhead = 64 << 10

// reduceStreamed is for two members, whose root combines each piece while the other sends the next.
// Their elements may differ in size, so a piece may end within one, which is then combined with the next.
func (m *Member) reduceStreamed(dst, src []byte, root, size int) {
	if m.Rank != root {
		for at := range pieces(len(src), size) {
			if !m.send(root, piece(src, at, size)) {
				return
			}
		}
		return
	}
	if root == 0 && len(src) <= maxCopiedAhead {
		src = m.stageLower(dst, src)
	}
	tmp, merged := m.Scratch(min(size+m.ElemSize, len(src))), 0
	for at := range pieces(len(src), size) {
		end := min(at+size, len(src))
		theirs := m.placeForOperand(dst[merged:end], src[merged:end], tmp, root == 0)
		whole := len(theirs) - len(theirs)%m.ElemSize
		result, mine := dst[merged:][:whole], src[merged:][:whole]
		if root == 0 {
			mine = m.stageLower(result, mine)
		}
		if !m.RecvAndWait(1-root, theirs[at-merged:]) {
			return
		}
		m.merge(result, mine, theirs[:whole], root == 0)
		m.Copy(tmp, theirs[whole:])
		merged += whole
	}
}

// reduceBinomial runs reduceOnTree piece by piece.
func (m *Member) reduceBinomial(dst, src []byte, root int) {
	size := m.pieceSize(len(src), m.ScratchLimit/2)
	if size == len(src) {
		m.reduceOnTree(dst, src, root)
		return
	}
	for at := range pieces(len(src), size) {
		if !m.reduceOnTree(piece(dst, at, size), piece(src, at, size), root) {
			return
		}
	}
}

// reduceOnTree is the binomial-tree reduce, arranged to follow the reduction tree whatever
// the root: log P steps and n bytes. At each level, of the two members that hold sibling
// nodes, the one whose virtual rank differs from the root's in that level's bit sends its
// value and is done. The other combines the two, so the last to remain is the root.
func (m *Member) reduceOnTree(dst, src []byte, root int) bool {
	t := treeOf(m.Size)
	v, virtualRoot := t.virtualRank(m.Rank), t.virtualRank(root)
	// The root acts for its virtual rank even if it is the odd rank of a pair.
	actingRank := func(v int) int {
		if v == virtualRoot {
			return root
		}
		return t.realRank(v)
	}
	switch {
	case actingRank(v) != m.Rank:
		return m.send(actingRank(v), src)
	case !t.paired(m.Rank) && (v^virtualRoot)&1 != 0:
		return m.send(actingRank(v^1), src)
	case m.Size == 1:
		m.Copy(dst, src)
		return true
	}

	scratch := m.Scratch(2 * len(src))
	acc, tmp := scratch[:len(src)], scratch[len(src):]
	if m.Rank == root {
		acc = dst
	}
	recvAndMerge := func(from int) bool {
		theirs := m.placeForOperand(acc, src, tmp, m.Rank < from)
		if m.Rank < from && len(src) <= maxCopiedAhead {
			src = m.stageLower(acc, src)
		}
		if !m.RecvAndWait(from, theirs) {
			return false
		}
		m.merge(acc, src, theirs, m.Rank < from)
		src = acc
		return true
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

package algorithm

import "math/bits"

// reduceScatterByAllreduce is for blocks that are not worth a message each. The members run an
// allreduce, at its cost, and each keeps its own block.
func (m *Member) reduceScatterByAllreduce(dst, src []byte) {
	ownStart, size := m.Rank*len(dst), m.pieceSize(len(src), m.ScratchLimit/2)
	m.withBuffer(size, func(buf []byte) {
		for at := range pieces(len(src), size) {
			operand := piece(src, at, size)
			result := buf[:len(operand)]
			m.Allreduce(result, operand)
			if m.Failed() {
				return
			}
			// Keep the part of this piece that lies in our block, if any.
			if from := max(at, ownStart); from < min(at+len(result), ownStart+len(dst)) {
				m.Copy(dst[from-ownStart:], result[from-at:])
			}
		}
	})
}

// reduceScatterByHalving is recursive halving: log P steps and n bytes. The odd rank of each pair first
// sends its vector to the even one, and then only waits for its block.
//
// To follow the reduction tree, the nearest members exchange first. So at distance d, a member keeps the
// blocks of the virtual ranks that agree with its own in that bit. The blocks lie in bit-reversed order
// of their virtual ranks, which makes those one half of what it holds.
func (m *Member) reduceScatterByHalving(dst, src []byte) {
	t, n := treeOf(m.Size), len(src)
	scratch := m.Scratch(2 * n)
	held, tmp := scratch[:n], scratch[n:]
	m.stageBitReversed(t, held, src, EqualBlocks(len(dst)))
	paired := t.paired(m.Rank)
	switch {
	case paired && m.Rank%2 == 1:
		if m.send(m.Rank-1, held) {
			m.RecvAndWait(m.Rank-1, dst)
		}
		return
	case paired:
		if !m.RecvAndWait(m.Rank+1, tmp) {
			return
		}
		m.combineInto(held, held, tmp)
	}
	v := t.virtualRank(m.Rank)
	for d := 1; d < t.virtualSize; d *= 2 {
		middle := t.ranksAtEvery(2*d, v%d) * len(dst)
		kept, given := held[:middle], held[middle:]
		if v&d != 0 {
			kept, given = given, kept
		}
		if !m.exchangeAndMerge(t, d, given, kept, kept, tmp) {
			return
		}
		held = kept
	}
	m.Copy(dst, held)
	if paired {
		m.send(m.Rank+1, held[len(dst):])
	}
}

// stageBitReversed copies the blocks of src to room, in bit-reversed order of their virtual ranks.
func (m *Member) stageBitReversed(t tree, room, src []byte, blocks Blocks) {
	unusedBits := bits.LeadingZeros(uint(t.virtualSize - 1))
	for i := range uint(t.virtualSize) {
		v := int(bits.Reverse(i) >> unusedBits)
		room = room[m.Copy(room, blocks.span(src, t.realRank(v), t.realRank(v+1))):]
	}
}

// reduceScatterBetweenTwo is the pairwise exchange of two members, which can form the result in dst.
func (m *Member) reduceScatterBetweenTwo(dst, src []byte) {
	other, size := 1-m.Rank, m.pieceSize(len(dst), m.ScratchLimit)
	tmp := m.Scratch(size)
	for at := range pieces(len(dst), size) {
		result := piece(dst, at, size)
		mine, sent := piece(cell(src, m.Rank, len(dst)), at, size), piece(cell(src, other, len(dst)), at, size)
		theirs := tmp[:len(result)]
		if !inPlace(result, sent) {
			theirs = m.placeForOperand(result, mine, tmp, m.Rank == 0)
		}
		if !m.sendRecv(other, sent, other, theirs) {
			return
		}
		m.merge(result, mine, theirs, m.Rank == 0)
	}
}

// reduceScatterPairwise leaves in dst the combination of this member's block, by the
// pairwise exchange: P-1 steps and n bytes.
func (m *Member) reduceScatterPairwise(dst, src []byte, blocks Blocks) bool {
	size := m.pairwisePieceSize()
	for at := 0; at < blocks.start(1); at += size { // the first block is the longest
		result, ok := m.reduceOwnPiece(src, blocks, at, size)
		if !ok {
			return false
		}
		m.Copy(piece(dst, at, size), result)
	}
	return true
}

// pairwisePieceSize returns the largest piece for which a forest fits the scratch.
func (m *Member) pairwisePieceSize() int {
	return m.wholeElems(m.ScratchLimit / treeOf(m.Size).maxCells())
}

// reduceOwnPiece is the pairwise exchange for one piece of every block. It sends each member
// the piece of that member's block, and returns, in scratch, the combination of the pieces
// of our own. At step i a member receives from the one i ahead, so no two ask the same
// sender at once.
func (m *Member) reduceOwnPiece(src []byte, blocks Blocks, at, size int) ([]byte, bool) {
	t, own := treeOf(m.Size), piece(blocks.Of(src, m.Rank), at, size)
	if len(own) < longBlock && len(own)*m.Size <= m.ScratchLimit {
		return m.reduceOwnPieceAtOnce(own, func(rank int) []byte { return piece(blocks.Of(src, rank), at, size) })
	}
	f := forest{cellSize: len(own), scratch: m.Scratch(len(own) * t.maxCells())}
	for i := range m.Size {
		from, to, cell := m.wrap(m.Rank+i), m.wrap(m.Rank-i), f.newCell()
		if i == 0 {
			m.Copy(f.value(cell), own)
		} else if !m.sendRecv(to, piece(blocks.Of(src, to), at, size), from, f.value(cell)) {
			return nil, false
		}
		f.add(m, t.leaf(from, cell))
	}
	return f.root(m), true
}

// reduceOwnPieceAtOnce is reduceOwnPiece for short pieces, all of which the scratch holds. It takes MaxInFlight
// steps together. Members need not agree on that, since the order of the steps is the same.
func (m *Member) reduceOwnPieceAtOnce(own []byte, pieceFor func(rank int) []byte) ([]byte, bool) {
	n := len(own)
	cells := m.Scratch(n * m.Size)
	m.Copy(cell(cells, m.Rank, n), own)
	for i := 1; i < m.Size; i++ {
		from, to := m.wrap(m.Rank+i), m.wrap(m.Rank-i)
		m.Recv(from, cell(cells, from, n))
		m.Send(to, pieceFor(to))
		if (i%MaxInFlight == 0 || i == m.Size-1) && !m.Wait() {
			return nil, false
		}
	}
	return m.foldCells(cells, n), true
}

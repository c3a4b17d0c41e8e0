package algorithm

// Reducing in a shared segment, where the owner of a block reduces it with no help. Its own operand
// then never passes through the segment, and each piece takes one round:
//
//	every member copies to its data buffer a piece of each block that another owns
//	round
//	each owner reduces its piece from the data buffers

// maxOwnedPiece lets an owner start soon after the first member has begun to copy.
const maxOwnedPiece = 64 << 10

// tryReduceScatterInBuffers has each member copy n bytes and combine n.
func (m *Member) tryReduceScatterInBuffers(dst, src []byte) bool {
	return m.tryReduceByOwners(dst, src, 0, m.Size, maxOwnedPiece)
}

// tryReduceAtRoot has the root combine Pn bytes, while the others copy their next pieces.
func (m *Member) tryReduceAtRoot(dst, src []byte, root int) bool {
	if m.Segment.Crowded { // they then take turns, so more pieces would only add switches
		return m.tryReduceByOwners(dst, src, root, 1, maxOwnedPiece)
	}
	return m.tryReduceByOwners(dst, src, root, 1, pairPieceSize(len(src)))
}

// tryReduceByOwners reduces the equal blocks of src, one for each of count members from rank first
// on. It declines as tryAllreduceInBuffers does.
func (m *Member) tryReduceByOwners(dst, src []byte, first, count, maxPiece int) bool {
	s, length, ownBlock := m.Segment, len(src)/count, m.Rank-first
	stride := min(s.bufferSize/count&^(lineSize-1), maxPiece)
	size := stride / m.ElemSize * m.ElemSize
	for at := range pieces(length, size) {
		if !m.nextPiece() {
			break
		}
		for i := range count {
			if i != ownBlock {
				m.writeShared(cell(s.buffer(m.Rank), i, stride), piece(cell(src, i, length), at, size))
			}
		}
		if !m.round(s.elemSizeWord(m.ElemSize)) {
			break
		}
		if at == 0 && (size == 0 || !s.allHaveElemSize()) {
			return false
		}
		if 0 <= ownBlock && ownBlock < count {
			m.foldOwnPiece(piece(dst, at, size), piece(cell(src, ownBlock, length), at, size), ownBlock*stride)
		}
	}
	return true
}

// foldOwnPiece combines into dst this member's operand with the others', which lie at an offset in
// their data buffers. Only this member reads those, so it may overwrite them.
func (m *Member) foldOwnPiece(dst, own []byte, offset int) {
	result, _ := m.fold(subtree{0, m.Size}, 1, func(rank int) (value, room []byte) {
		room = m.Segment.buffer(rank)[offset:][:len(own)]
		value = room
		if rank == m.Rank {
			value = own
		}
		if rank == 0 && (m.Rank == 0 || !inPlace(dst, own)) {
			room = dst
		}
		return value, room
	})
	if !inPlace(dst, result) {
		m.Copy(dst, result)
	}
}

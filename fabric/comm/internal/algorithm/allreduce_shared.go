package algorithm

// Allreduce on a shared segment, for a team on one host and a vector that is too long for each member to reduce whole.
//
// It is a reduce-scatter and an allgather in the data buffers, at two rounds for
// each piece. Each member copies 2n bytes and combines n:
//
//	copy the other members' blocks to our data buffer
//	round
//	reduce our block from all the data buffers
//	round
//	copy the other members' results to dst

// tryAllreduceInBuffers declines if the vector must go by messages: its elements are too large
// for the data buffers, or not of one size on all members. Otherwise the collective is over, even
// if it has failed.
func (m *Member) tryAllreduceInBuffers(dst, src []byte) bool {
	s := m.Segment
	blockSize := (s.bufferSize / m.Size &^ (lineSize - 1)) / m.ElemSize * m.ElemSize
	size := blockSize * m.Size
	for at := 0; at < len(src); at += size {
		operand := piece(src, at, size)
		blocks := evenBlocks(len(operand), m.ElemSize, m.Size)
		if !m.nextPiece() {
			break
		}
		m.shareOthersBlocks(operand, &blocks)
		if !m.round(s.elemSizeWord(m.ElemSize)) {
			break
		}
		if at == 0 && (size == 0 || !s.allHaveElemSize()) {
			return false
		}
		if !m.allreduceInBuffers(piece(dst, at, size), operand, &blocks) {
			break
		}
	}
	return true
}

// shareOthersBlocks copies to our data buffer every block of src but the one that this member reduces.
func (m *Member) shareOthersBlocks(src []byte, blocks *Blocks) {
	s := m.Segment
	buffer, ownEnd := s.buffer(m.Rank), blocks.start(m.Rank+1)
	m.writeShared(buffer, src[:blocks.start(m.Rank)])
	m.writeShared(buffer[ownEnd:], src[ownEnd:])
}

// allreduceInBuffers reduces this member's block of a piece where the operands lie, and
// collects the other blocks.
//
// A member leaves its result over an operand that it has just read, since those lines are in
// its cache already. So the results are in rank 0's data buffer, except that rank 0's own
// is in rank 1's.
func (m *Member) allreduceInBuffers(dst, src []byte, blocks *Blocks) bool {
	s := m.Segment
	from, to := blocks.start(m.Rank), blocks.start(m.Rank+1)
	m.fold(subtree{0, m.Size}, 1, func(rank int) (_, _ []byte) {
		if rank == m.Rank {
			return src[from:to], dst[from:to]
		}
		shared := s.buffer(rank)[from:to]
		return shared, shared
	})
	if m.Rank == 0 {
		m.Copy(s.buffer(1), dst[:to])
	}
	s.written += to - from
	if !m.round(nil) {
		return false
	}
	firstEnd := blocks.start(1)
	m.Copy(dst[firstEnd:], s.buffer(0)[firstEnd:])
	if m.Rank > 0 {
		m.Copy(dst[:firstEnd], s.buffer(1))
	}
	return true
}

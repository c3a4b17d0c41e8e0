package algorithm

// allreduceByBlocks is a pairwise reduce-scatter and an allgather: P + log P steps and 2n bytes.
// It is for a P that is no power of two, where allreduceOnTree would send the vector twice more.
func (m *Member) allreduceByBlocks(dst, src []byte) {
	blocks := evenBlocks(len(src), m.ElemSize, m.Size)
	if m.reduceScatterPairwise(blocks.Of(dst, m.Rank), src, blocks) {
		m.allgatherBruck(dst, blocks, noRoot)
	}
}

// allreduceByTree runs allreduceOnTree piece by piece.
func (m *Member) allreduceByTree(dst, src []byte) {
	t := treeOf(m.Size)
	size := m.pieceSize(len(src), m.ScratchLimit)
	tmp := m.Scratch(size)
	for at := range pieces(len(src), size) {
		if !m.allreduceOnTree(t, piece(dst, at, size), piece(src, at, size), tmp) {
			return
		}
	}
}

// allreduceOnTree runs an allreduce among the virtual ranks. The odd rank of each pair
// first sends its vector to the even one, and then only waits for the result.
func (m *Member) allreduceOnTree(t tree, dst, src, tmp []byte) bool {
	tmp = tmp[:len(src)]
	paired := t.paired(m.Rank)
	if paired {
		if m.Rank%2 == 1 {
			return m.send(m.Rank-1, src) && m.RecvAndWait(m.Rank-1, dst)
		}
		if !m.RecvAndWait(m.Rank+1, tmp) {
			return false
		}
		m.combineInto(dst, src, tmp)
		src = dst
	}
	var ok bool
	if len(src) <= shortVector {
		ok = m.allreduceByDoubling(t, dst, src, tmp)
	} else {
		ok = m.allreduceByHalving(t, 1, dst, src, tmp)
	}
	return ok && (!paired || m.send(m.Rank+1, dst))
}

// allreduceByDoubling is recursive doubling, which exchanges the whole vector at each
// level of the tree: log P steps and n log P bytes.
func (m *Member) allreduceByDoubling(t tree, dst, src, tmp []byte) bool {
	for d := 1; d < t.virtualSize; d *= 2 {
		if !m.exchangeAndMerge(t, d, src, dst, src, tmp) {
			return false
		}
		src = dst
	}
	return true
}

// allreduceByHalving is Rabenseifner's algorithm, a reduce-scatter by recursive halving
// and then an allgather by recursive doubling: 2 log P steps and 2n bytes.
//
// Each call is one level. The member gives half of the vector to the virtual rank at
// distance d, reduces the half that it keeps through the remaining levels, and then
// exchanges the finished halves with that same peer.
func (m *Member) allreduceByHalving(t tree, d int, dst, src, tmp []byte) bool {
	if d == t.virtualSize {
		return true
	}
	v, halves := t.virtualRank(m.Rank), evenBlocks(len(src), m.ElemSize, 2)
	peer, keep := t.realRank(v^d), min(v&d, 1)
	kept := halves.Of(dst, keep)
	return m.exchangeAndMerge(t, d, halves.Of(src, 1-keep), kept, halves.Of(src, keep), tmp) &&
		m.allreduceByHalving(t, 2*d, kept, kept, tmp) &&
		m.sendRecv(peer, kept, peer, halves.Of(dst, 1-keep))
}

// exchangeAndMerge sends data to the virtual rank at distance d, and leaves in dst the
// combination of src with what that peer sends back.
func (m *Member) exchangeAndMerge(t tree, d int, data, dst, src, tmp []byte) bool {
	v := t.virtualRank(m.Rank)
	peer, isLower := t.realRank(v^d), v&d == 0
	theirs := m.placeForOperand(dst, src, tmp, isLower)
	if !m.sendRecv(peer, data, peer, theirs) {
		return false
	}
	m.merge(dst, src, theirs, isLower)
	return true
}

package algorithm

// Allreduce combines every member's src into every member's dst, which is src
// or does not overlap it.
func (m *Member) Allreduce(dst, src []byte) {
	if m.Size == 1 {
		copy(dst, src)
		return
	}
	if m.Segment != nil && m.allreduceShared(dst, src) {
		return
	}
	t := treeOf(m.Size)
	if t.pairs > 0 && len(src) >= m.Size*longBlock {
		m.allreduceByBlocks(dst, src)
		return
	}
	if len(src) <= m.ScratchLimit {
		m.allreduceOnTree(t, dst, src, m.Scratch(len(src)))
		return
	}
	tmp := m.Scratch(m.piece(1))
	for at := 0; at < len(src); at += len(tmp) {
		if !m.allreduceOnTree(t, window(dst, at, len(tmp)), window(src, at, len(tmp)), tmp) {
			return
		}
	}
}

// allreduceOnTree has the upper rank of each pair hand its data to the lower,
// and sit out until the result comes back.
func (m *Member) allreduceOnTree(t tree, dst, src, tmp []byte) bool {
	tmp = tmp[:len(src)]
	paired := t.paired(m.Rank)
	if paired {
		if m.Rank%2 == 1 {
			return m.send(m.Rank-1, src) && m.recv(m.Rank-1, dst)
		}
		if !m.recv(m.Rank+1, tmp) {
			return false
		}
		m.combineInto(dst, src, tmp)
		src = dst
	}
	var ok bool
	if len(src) <= shortVector {
		ok = m.doubling(t, dst, src, tmp)
	} else {
		ok = m.halving(t, 1, dst, src, tmp)
	}
	return ok && (!paired || m.send(m.Rank+1, dst))
}

// strip is small enough to stay in the cache between a copy and a Combine.
const strip = 16 << 10

// combineInto sets dst, which may be lower, to lower op upper.
func (m *Member) combineInto(dst, lower, upper []byte) {
	if same(dst, lower) {
		m.Combine(dst, upper)
		return
	}
	step := len(dst)
	if step > strip {
		step = max(strip/m.ElemSize, 1) * m.ElemSize
	}
	for at := 0; at < len(dst); at += step {
		part := window(dst, at, step)
		copy(part, lower[at:])
		m.Combine(part, window(upper, at, step))
	}
}

// trade gives data to the seat at distance d, and leaves in dst the combination
// of src with what that seat gives back.
func (m *Member) trade(t tree, d int, data, dst, src, tmp []byte) bool {
	seat := t.seatOf(m.Rank)
	peer, lower := t.rankAt(seat^d), seat&d == 0
	direct := !lower && !same(dst, src)
	if tmp = tmp[:len(dst)]; direct {
		tmp = dst
	}
	if !m.swap(peer, data, peer, tmp) {
		return false
	}
	switch {
	case lower:
		m.combineInto(dst, src, tmp)
	case direct:
		m.Combine(dst, src)
	default:
		m.merge(dst, tmp, false)
	}
	return true
}

// doubling trades the whole vector at each level of the tree.
func (m *Member) doubling(t tree, dst, src, tmp []byte) bool {
	for d := 1; d < t.seats; d *= 2 {
		if !m.trade(t, d, src, dst, src, tmp) {
			return false
		}
		src = dst
	}
	return true
}

// halving gives half of the vector to the seat at distance d, finishes the
// other half, and trades the results.
func (m *Member) halving(t tree, d int, dst, src, tmp []byte) bool {
	if d == t.seats {
		return true
	}
	seat, halves := t.seatOf(m.Rank), share(len(src), m.ElemSize, 2)
	peer, keep := t.rankAt(seat^d), min(seat&d, 1)
	kept := halves.Of(dst, keep)
	return m.trade(t, d, halves.Of(src, 1-keep), kept, halves.Of(src, keep), tmp) &&
		m.halving(t, 2*d, kept, kept, tmp) &&
		m.swap(peer, kept, peer, halves.Of(dst, 1-keep))
}

// allreduceByBlocks is for long vectors when the size is no power of two, where
// pairing off would send the whole vector twice more.
func (m *Member) allreduceByBlocks(dst, src []byte) {
	blocks := share(len(src), m.ElemSize, m.Size)
	if m.reduceBlocks(blocks.Of(dst, m.Rank), src, blocks) {
		m.allgather(dst, blocks, noRoot)
	}
}

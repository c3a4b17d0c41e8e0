package algorithm

// Gather and Scatter, which mirror each other. Short blocks travel along the k-nomial
// tree, packed in order of relative rank: log P / log k steps and n bytes. Long ones take the
// linear algorithm, straight between the root and each member, so that every byte moves
// once: P/MaxInFlight steps and n bytes.

func (m *Member) gatherKnomial(dst, src []byte, blocks *Blocks, root int) {
	t := m.knomial(root, radixes[m.level].in)
	packed := m.Scratch(t.packedLength(blocks, t.width))
	m.Copy(packed, src)
	if !t.withChildren(m.Recv, packed, blocks) {
		return
	}
	if m.Rank != root {
		m.send(t.parent(), packed)
		return
	}
	fromRoot := m.Copy(dst[blocks.start(root):], packed)
	m.Copy(dst, packed[fromRoot:])
}

func (m *Member) gatherLinear(dst, src []byte, blocks *Blocks, root int) {
	if m.Rank != root {
		m.send(root, src)
		return
	}
	m.Copy(blocks.Of(dst, root), src)
	m.startWithAllOthers(m.Recv, func(rank int) []byte { return blocks.Of(dst, rank) })
	m.Wait()
}

func (m *Member) scatterKnomial(dst []byte, src func(rank int) []byte, blocks *Blocks, root int) {
	t := m.knomial(root, radixes[m.level].out)
	packed := m.Scratch(t.packedLength(blocks, t.width))
	if m.Rank == root {
		for r, at := 0, 0; r < m.Size; r++ {
			at += m.Copy(packed[at:], src(m.wrap(root+r)))
		}
	} else if !m.RecvAndWait(t.parent(), packed) {
		return
	}
	if t.withChildren(m.Send, packed, blocks) {
		m.Copy(dst, packed)
	}
}

func (m *Member) scatterLinear(dst []byte, src func(rank int) []byte, root int) {
	if m.Rank != root {
		m.RecvAndWait(root, dst)
		return
	}
	// The root copies its own block while the others fetch theirs, unless that would overwrite one.
	overwrites := false
	for rank := range m.Size {
		overwrites = overwrites || rank != root && overlaps(dst, src(rank))
	}
	if m.startWithAllOthers(m.Send, src) && (!overwrites || m.Wait()) {
		m.Copy(dst, src(root))
		m.Wait()
	}
}

// packedLength returns the length of count blocks, from this member's on in order of
// relative rank. The count may run past the last relative rank.
func (t knomial) packedLength(blocks *Blocks, count int) int {
	m := t.member
	end := m.Rank + min(count, m.Size-t.relative)
	wrapped := blocks.start(max(end-m.Size, 0))
	return blocks.start(min(end, m.Size)) - blocks.start(m.Rank) + wrapped
}

// withChildren transfers each child's subtree's part of packed. Start is Send or Recv.
func (t knomial) withChildren(start func(int, []byte), packed []byte, blocks *Blocks) bool {
	m := t.member
	for d, width := range t.children() {
		start(m.wrap(m.Rank+d), packed[t.packedLength(blocks, d):t.packedLength(blocks, d+width)])
	}
	return m.Wait()
}

// startWithAllOthers transfers every other member's block, and leaves the last few under way. Start
// is Send or Recv.
func (m *Member) startWithAllOthers(start func(int, []byte), block func(rank int) []byte) bool {
	for i := 1; i < m.Size; i++ {
		peer := m.wrap(m.Rank + i)
		start(peer, block(peer))
		if i%MaxInFlight == 0 && !m.Wait() {
			return false
		}
	}
	return true
}

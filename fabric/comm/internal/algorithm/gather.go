package algorithm

// Short blocks travel along the binomial tree, packed in order of place. Long
// ones go straight between the root and each member, so that every byte moves
// once.

// batch is how many transfers a member has under way at once.
const batch = 32

// packedStart returns where a place's block starts when blocks are packed from
// the root's onwards.
func (m *Member) packedStart(blocks *Blocks, root, place int) int {
	i := root + min(place, m.Size)
	if i <= m.Size {
		return blocks.start(i) - blocks.start(root)
	}
	return blocks.start(m.Size) - blocks.start(root) + blocks.start(i-m.Size)
}

// subtreeOf returns scratch for the blocks of this member's subtree.
func (m *Member) subtreeOf(blocks *Blocks, root int) []byte {
	place := m.place(root)
	return m.Scratch(m.packedStart(blocks, root, place+m.reach(place)) - m.packedStart(blocks, root, place))
}

// children starts a transfer with each child, of that child's part of packed.
func (m *Member) children(start func(int, []byte), packed []byte, blocks *Blocks, root int) bool {
	place := m.place(root)
	base := m.packedStart(blocks, root, place)
	for d := m.reach(place) / 2; d > 0; d /= 2 {
		if child := place + d; child < m.Size {
			start(m.wrap(m.Rank+d), packed[m.packedStart(blocks, root, child)-base:m.packedStart(blocks, root, child+d)-base])
		}
	}
	return m.Wait()
}

func (m *Member) parent(root int) int { return m.wrap(m.Rank - m.reach(m.place(root))) }

// others starts a transfer with every other member, of its block.
func (m *Member) others(start func(int, []byte), block func(rank int) []byte) bool {
	for i := 1; i < m.Size; i++ {
		peer := m.wrap(m.Rank + i)
		if start(peer, block(peer)); i%batch == 0 && !m.Wait() {
			return false
		}
	}
	return m.Wait()
}

// Gather fills each block of the root's dst with that member's src. The root's
// src may overlap dst in any way.
func (m *Member) Gather(dst, src []byte, blocks Blocks, root int) {
	switch {
	case m.short(blocks.start(m.Size)):
		packed := m.subtreeOf(&blocks, root)
		copy(packed, src)
		if !m.children(m.Recv, packed, &blocks, root) {
			return
		}
		if m.Rank != root {
			m.send(m.parent(root), packed)
			return
		}
		n := copy(dst[blocks.start(root):], packed)
		copy(dst, packed[n:])
	case m.Rank == root:
		copy(blocks.Of(dst, root), src)
		m.others(m.Recv, func(rank int) []byte { return blocks.Of(dst, rank) })
	default:
		m.send(root, src)
	}
}

// Scatter fills each member's dst with its block of the root's src. The root's
// dst may overlap src in any way.
func (m *Member) Scatter(dst, src []byte, blocks Blocks, root int) {
	m.scatter(dst, func(rank int) []byte { return blocks.Of(src, rank) }, blocks, root)
}

// ScatterFrom is like Scatter for blocks that lie anywhere. Blocks gives their
// lengths.
func (m *Member) ScatterFrom(dst []byte, src [][]byte, blocks Blocks, root int) {
	m.scatter(dst, func(rank int) []byte { return src[rank] }, blocks, root)
}

func (m *Member) scatter(dst []byte, block func(rank int) []byte, blocks Blocks, root int) {
	switch {
	case m.short(blocks.start(m.Size)):
		packed := m.subtreeOf(&blocks, root)
		if m.Rank == root {
			for place, at := 0, 0; place < m.Size; place++ {
				at += copy(packed[at:], block(m.wrap(root+place)))
			}
		} else if !m.recv(m.parent(root), packed) {
			return
		}
		if m.children(m.Send, packed, &blocks, root) {
			copy(dst, packed)
		}
	case m.Rank == root:
		if m.others(m.Send, block) {
			copy(dst, block(root))
		}
	default:
		m.recv(root, dst)
	}
}

package algorithm

// Moving data among the members of one host. In a shared segment, each piece takes one round: its
// owners copy it in before, and the others copy it out afterwards.

import "github.com/weft-hpc/weft/internal/cacheline"

const (
	// shareWindow is the most that share moves in one round. It stays in the cache until it is read.
	shareWindow = 256 << 10
	// minUncached is more than a core's share of the cache, so a result this long is written past it.
	minUncached = 4 << 20
)

// share copies each block from its owner to all the other members.
func (m *Member) share(blocks blockList) bool {
	s := m.Segment
	if s == nil {
		for i := range blocks.count {
			if !m.bcastKnomial(blocks.block(i), blocks.owner(i, m.Size)) {
				return false
			}
		}
		return true
	}
	length, size := blocks.length(), min(m.Size*s.bufferSize, shareWindow)
	if m.Size == 2 && blocks.count == 1 && !s.Crowded { // their rounds are cheap, and the reader starts sooner
		size = min(size, shareWindow/2)
	}
	uncached := length >= minUncached && s.CacheHints && s.recording == nil
	for at := range pieces(length, size) {
		if !m.nextPiece() {
			return false
		}
		window := s.allBuffers()
		for p := range blocks.parts(at, size) {
			if blocks.owner(p.block, m.Size) == m.Rank {
				m.writeShared(window[p.inWindow:], p.data)
			}
		}
		if !m.round(nil) {
			return false
		}
		for p := range blocks.parts(at, size) {
			switch {
			case blocks.owner(p.block, m.Size) == m.Rank:
			case uncached:
				cacheline.Stream(p.data, window[p.inWindow:])
			default:
				m.Copy(p.data, window[p.inWindow:])
			}
		}
	}
	return true
}

// allgatherShared follows the copy of src to this member's own block. It shares src itself unless that lies in
// some block, since the copy may have been written past the cache.
func (m *Member) allgatherShared(dst func(rank int) []byte, src []byte) {
	own := src
	for rank := range m.Size {
		if overlaps(src, dst(rank)) {
			own = dst(m.Rank)
		}
	}
	m.share(blockList{count: m.Size, block: func(rank int) []byte {
		if rank == m.Rank {
			return own
		}
		return dst(rank)
	}})
}

// scatterShared has the root write a piece of each member's block to that member's data buffer.
func (m *Member) scatterShared(dst, src []byte, root int) {
	s := m.Segment
	for at := range pieces(len(dst), s.bufferSize) {
		if !m.nextPiece() {
			return
		}
		if m.Rank == root {
			for i := 1; i < m.Size; i++ {
				peer := m.wrap(root + i)
				m.writeShared(s.buffer(peer), piece(cell(src, peer, len(dst)), at, s.bufferSize))
			}
		}
		if !m.round(nil) {
			return
		}
		if m.Rank != root {
			m.Copy(piece(dst, at, s.bufferSize), s.buffer(m.Rank))
		}
	}
	if m.Rank == root {
		m.Copy(dst, cell(src, root, len(dst))) // last, since dst may lie in another block
	}
}

// alltoallShared sends src(i) to member i, and fills dst(i) with what that member sends. No block
// of any member is longer than longest. A member's data buffer has a cell for each of the others,
// by how far their ranks are ahead of its own.
func (m *Member) alltoallShared(longest int, dst, src func(rank int) []byte) bool {
	s := m.Segment
	// Size-1 cells would be enough. But their length would seldom divide a block's, which costs more than it saves.
	cells := m.Size
	if m.Size == 2 {
		cells = 1
	}
	size := min(s.bufferSize/cells, longest)
	m.Copy(dst(m.Rank), src(m.Rank))
	for at := range pieces(longest, size) {
		if !m.nextPiece() {
			return false
		}
		for i := 1; i < m.Size; i++ {
			peer := m.wrap(m.Rank + i)
			m.writeShared(cell(s.buffer(m.Rank), i-1, size), piece(src(peer), at, size))
		}
		if !m.round(nil) {
			return false
		}
		for i := 1; i < m.Size; i++ {
			peer := m.wrap(m.Rank + i)
			m.Copy(piece(dst(peer), at, size), cell(s.buffer(peer), m.Size-1-i, size))
		}
	}
	return true
}

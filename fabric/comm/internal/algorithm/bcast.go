package algorithm

import "math/bits"

// longBcast is the length from which a broadcast goes in blocks, given blocks
// that are not short.
const longBcast = 256 << 10

// Rooted algorithms use a binomial tree over places, which are ranks counted
// from the root. A member's subtree is the places from its own up to its reach
// ahead. Its parent is that far behind, and its children at each lesser power
// of two ahead.

func (m *Member) place(root int) int { return m.wrap(m.Rank - root) }

func (m *Member) reach(place int) int {
	if place == 0 {
		return 1 << bits.Len(uint(m.Size-1))
	}
	return place & -place
}

// Bcast copies the root's buf to every other member's. A long buffer is
// scattered down the tree and then gathered by all, so that no member sends
// much more than twice its length.
func (m *Member) Bcast(buf []byte, root int) {
	inBlocks := m.Size > 4 && len(buf) >= max(longBcast, m.Size*shortBlock)
	blocks := share(len(buf), 1, m.Size)
	part := func(place, reach int) []byte {
		if inBlocks {
			return blocks.span(buf, place, min(place+reach, m.Size))
		}
		return buf
	}

	place := m.place(root)
	reach := m.reach(place)
	if place > 0 && !m.recv(m.wrap(m.Rank-reach), part(place, reach)) {
		return
	}
	for d := reach / 2; d > 0; d /= 2 {
		if place+d < m.Size {
			m.Send(m.wrap(m.Rank+d), part(place+d, d))
		}
	}
	if m.Wait() && inBlocks {
		m.allgather(buf, blocks, root)
	}
}

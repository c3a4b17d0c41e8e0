package algorithm

// The binomial tree of Bcast, Gather and Scatter. It is laid over relative ranks, which
// count from the root. The subtree of relative rank r is the ranks from r up to r+width,
// where width is the lowest set bit of r. The parent of r is r-width, and its children
// are r+d for each power of two d below width. With eight members:
//
//	0 ─┬─ 4 ─┬─ 6 ─── 7
//	   │     └─ 5
//	   ├─ 2 ─── 3
//	   └─ 1

import "math/bits"

func (m *Member) relativeRank(root int) int { return m.wrap(m.Rank - root) }

// subtreeWidth returns the width of this member's subtree, which may run past the last rank.
func (m *Member) subtreeWidth(root int) int {
	if r := m.relativeRank(root); r > 0 {
		return r & -r
	}
	return 1 << bits.Len(uint(m.Size-1))
}

func (m *Member) parent(root int) int { return m.wrap(m.Rank - m.subtreeWidth(root)) }

package algorithm

import "math/bits"

// A forest evaluates the reduction tree from leaves that arrive in rank order, starting at
// any rank and wrapping round. It combines two siblings as soon as it has both, so it holds
// O(log P) values at once and not P. Each value is in a cell of the scratch.
type forest struct {
	scratch   []byte
	cellSize  int
	usedCells uint64   // a bit for each
	stack     [64]node // the nodes whose sibling is still to come, oldest first
	depth     int
}

// A node is a node of the reduction tree whose value is known. Paired ranks are at level 0,
// and virtual ranks at level 1.
type node struct {
	level, index int // the index counts along the level
	cell         int
}

// leaf returns the node of a rank's operand.
func (t tree) leaf(rank, cell int) node {
	if t.paired(rank) {
		return node{0, rank, cell}
	}
	return node{1, t.virtualRank(rank), cell}
}

// maxCells returns how many values a forest may hold. The leaves before the wrap and those
// after it each leave at most one node for each level, and one more leaf is arriving.
func (t tree) maxCells() int { return 2*bits.Len(uint(t.virtualSize)) + 1 }

func (f *forest) value(cell int) []byte { return f.scratch[cell*f.cellSize:][:f.cellSize] }

func (f *forest) newCell() int {
	cell := bits.TrailingZeros64(^f.usedCells)
	f.usedCells |= 1 << cell
	return cell
}

// add takes the node that follows the last one added, and combines it with its left
// sibling, that result with its own, and so on for as long as the sibling is known.
func (f *forest) add(m *Member, right node) {
	for f.depth > 0 {
		left := f.stack[f.depth-1]
		if left.level != right.level || left.index%2 != 0 || left.index+1 != right.index {
			break
		}
		m.Combine(f.value(left.cell), f.value(right.cell))
		f.usedCells &^= 1 << right.cell
		f.depth--
		right = node{left.level + 1, left.index / 2, left.cell}
	}
	f.stack[f.depth] = right
	f.depth++
}

// root returns the whole tree's value, once every leaf has been added. The nodes from
// before the wrap are of higher ranks than those after it, so they are added again, last.
func (f *forest) root(m *Member) []byte {
	for f.depth > 1 {
		oldest := f.stack[0]
		f.depth = copy(f.stack[:], f.stack[1:f.depth])
		f.add(m, oldest)
	}
	return f.value(f.stack[0].cell)
}

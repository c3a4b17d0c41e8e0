package algorithm

// The reduction tree. Every reduction but the scans combines each element along
// this one tree, which depends on the team's size alone, so the algorithm and
// the length make no difference to the bits.
//
// The first ranks pair off until a power of two remains. Those, called seats,
// are the leaves of a complete binary tree. With six members:
//
//	((0 1) (2 3)) (4 5)

import "math/bits"

type tree struct {
	seats int // a power of two
	pairs int // how many of the first seats hold two ranks
}

func treeOf(size int) tree {
	seats := 1 << (bits.Len(uint(size)) - 1)
	return tree{seats, size - seats}
}

func (t tree) paired(rank int) bool { return rank < 2*t.pairs }

func (t tree) seatOf(rank int) int {
	if t.paired(rank) {
		return rank / 2
	}
	return rank - t.pairs
}

// rankAt returns the lower rank in a seat.
func (t tree) rankAt(seat int) int { return seat + min(seat, t.pairs) }

// neighbours returns a bit for each rank that a rank trades with in an allreduce.
func (t tree) neighbours(rank int) (ranks uint64) {
	if t.paired(rank) {
		if ranks = 1 << (rank ^ 1); rank%2 == 1 {
			return ranks
		}
	}
	for d := 1; d < t.seats; d *= 2 {
		ranks |= 1 << t.rankAt(t.seatOf(rank)^d)
	}
	return ranks
}

// merge leaves in mine its combination with a neighbour's, which it may spoil.
func (m *Member) merge(mine, theirs []byte, mineIsLower bool) {
	if mineIsLower {
		m.Combine(mine, theirs)
		return
	}
	m.Combine(theirs, mine)
	copy(mine, theirs)
}

// A subtree is the value of a node, at a place counted along its level. Paired
// ranks are at level 0, and seats at level 1.
type subtree struct {
	level, place int
	slot         int
}

func (t tree) leaf(rank, slot int) subtree {
	if t.paired(rank) {
		return subtree{0, rank, slot}
	}
	return subtree{1, t.seatOf(rank), slot}
}

// slots returns how many values a forest may hold: two runs that each leave one
// subtree a level, and a leaf that is arriving.
func (t tree) slots() int { return 2*bits.Len(uint(t.seats)) + 1 }

// A forest combines leaves that arrive in rank order from any starting rank,
// wrapping round, and keeps only the subtrees whose sibling is still to come.
type forest struct {
	scratch []byte
	width   int    // of each slot in scratch
	used    uint64 // a bit for each slot
	stack   [64]subtree
	depth   int
}

func (f *forest) value(slot int) []byte { return f.scratch[slot*f.width:][:f.width] }

func (f *forest) newSlot() int {
	slot := bits.TrailingZeros64(^f.used)
	f.used |= 1 << slot
	return slot
}

// add takes the subtree that follows the last one added.
func (f *forest) add(m *Member, right subtree) {
	for f.depth > 0 {
		left := f.stack[f.depth-1]
		if left.level != right.level || left.place%2 != 0 || left.place+1 != right.place {
			break
		}
		m.Combine(f.value(left.slot), f.value(right.slot))
		f.used &^= 1 << right.slot
		f.depth--
		right = subtree{left.level + 1, left.place / 2, left.slot}
	}
	f.stack[f.depth] = right
	f.depth++
}

// root returns the whole tree's value, once every leaf has been added. What was
// left from before the wrap belongs after all that came since.
func (f *forest) root(m *Member) []byte {
	for f.depth > 1 {
		oldest := f.stack[0]
		f.depth = copy(f.stack[:], f.stack[1:f.depth])
		f.add(m, oldest)
	}
	return f.value(f.stack[0].slot)
}

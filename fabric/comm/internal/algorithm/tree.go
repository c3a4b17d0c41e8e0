package algorithm

// The reduction tree. Every reduction but the scans combines each element along this one
// tree, which depends on the team's size alone. So neither the algorithm nor the length
// makes a difference to the bits of a floating-point result.
//
// The first ranks pair off until a power of two remains. Each pair, and each remaining
// rank, is a virtual rank, and those are the leaves of a complete binary tree. With six
// members:
//
//	rank          ((0 1) (2 3)) (4 5)
//	virtual rank     0     1     2 3

import "math/bits"

type tree struct {
	virtualSize int // the number of virtual ranks, a power of two
	pairs       int // how many of the first virtual ranks stand for two ranks
}

func treeOf(size int) tree {
	virtualSize := 1 << (bits.Len(uint(size)) - 1)
	return tree{virtualSize, size - virtualSize}
}

// paired reports whether a rank shares its virtual rank with another.
func (t tree) paired(rank int) bool { return rank < 2*t.pairs }

// virtualRank is rank/2 within the pairs, and counts on by ones after them.
func (t tree) virtualRank(rank int) int { return max(rank/2, rank-t.pairs) }

// realRank returns the rank that acts for a virtual rank, which in a pair is the even one.
func (t tree) realRank(v int) int { return v + min(v, t.pairs) }

// ranksAtEvery returns how many ranks there are in every stride-th virtual rank, from one that is under stride.
func (t tree) ranksAtEvery(stride, first int) int {
	return t.virtualSize/stride + (t.pairs-first+stride-1)/stride
}

// neighbours returns the ranks that a rank exchanges with in allreduceOnTree.
func (t tree) neighbours(rank int) (ranks []int) {
	if t.paired(rank) {
		ranks = []int{rank ^ 1}
		if rank%2 == 1 {
			return ranks
		}
	}
	for d := 1; d < t.virtualSize; d *= 2 {
		ranks = append(ranks, t.realRank(t.virtualRank(rank)^d))
	}
	return ranks
}

// A subtree is a node of the tree, named by the consecutive ranks below it. It has the shape of the
// whole tree of a team of that size.
type subtree struct{ first, count int }

func (s subtree) has(rank int) bool { return s.first <= rank && rank < s.first+s.count }

// height is zero for one rank, and greater for a node than for its children.
func (s subtree) height() int { return bits.Len(uint(s.count - 1)) }

// children is for a subtree of several ranks.
func (s subtree) children() (lower, upper subtree) {
	t := treeOf(s.count)
	count := t.realRank(t.virtualSize / 2)
	return subtree{s.first, count}, subtree{s.first + count, s.count - count}
}

package agreement

// The tree of the living members. The ranks are cut into aligned blocks of radix, radix² and so on,
// and each block is led by its lowest living rank. A member's parent leads the smallest block that
// the member is in and does not lead. With no failures that is a k-nomial tree. With any, depth and
// degree stay logarithmic, and two neighbours stay neighbours while both live.

import "slices"

const (
	radix = 8
	none  = -1
)

// A tree is one member's place, in its view.
type tree struct {
	rank, size, radix int
	failed            []int // ascending, and without this member
	isOut             bool

	parent   int     // none for the root and its partner
	children []child // ascending

	// The root and its last child swap contributions, and each decides for itself. For those two,
	// the other is here, and not among the children.
	partner child
}

// A child, or a partner, has its subtree's latest contribution in this view.
type child struct {
	rank   int
	number uint64
	value  Value
}

func (t *tree) build() {
	t.parent, t.children, t.partner = none, nil, child{rank: none}
	for width := 1; width < t.size; width *= t.radix {
		start := t.rank - t.rank%(width*t.radix)
		if leader := t.firstLiving(start); leader != t.rank {
			if isLast := t.firstLiving(t.rank-t.rank%width+width) >= t.size; isLast && leader == t.firstLiving(0) {
				t.partner.rank = leader
			} else {
				t.parent = leader
			}
			return
		}
		end := min(start+width*t.radix, t.size)
		for block := t.rank - t.rank%width + width; block < end; block += width {
			if leader := t.firstLiving(block); leader < min(block+width, end) {
				t.children = append(t.children, child{rank: leader})
			}
		}
	}
	if last := len(t.children) - 1; last >= 0 {
		t.partner, t.children = t.children[last], t.children[:last]
	}
}

// firstLiving returns the lowest rank from start on that is not in the view. It may be the team's size.
func (t *tree) firstLiving(start int) int {
	i, _ := slices.BinarySearch(t.failed, start)
	for ; i < len(t.failed) && t.failed[i] == start; i++ {
		start++
	}
	return start
}

func (t *tree) hasFailed(rank int) bool {
	_, found := slices.BinarySearch(t.failed, rank)
	return found
}

// child returns nil if a rank is neither a child nor the partner.
func (t *tree) child(rank int) *child {
	if rank == t.partner.rank {
		return &t.partner
	}
	for i := range t.children {
		if t.children[i].rank == rank {
			return &t.children[i]
		}
	}
	return nil
}

// above returns the member that gets this one's contribution. That is none if no other lives.
func (t *tree) above() int { return max(t.parent, t.partner.rank) }

// neighbours yields that member, and then the children with the largest subtrees first.
func (t *tree) neighbours(yield func(int) bool) {
	if t.above() != none && !yield(t.above()) {
		return
	}
	for i := len(t.children) - 1; i >= 0; i-- {
		if !yield(t.children[i].rank) {
			return
		}
	}
}

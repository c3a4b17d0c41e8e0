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

	parent   int     // or none
	children []child // ascending
}

// A child has its subtree's latest contribution in this view.
type child struct {
	rank   int
	number uint64
	value  Value
}

func (t *tree) build() {
	t.parent, t.children = none, nil
	for width := 1; width < t.size; width *= t.radix {
		start := t.rank - t.rank%(width*t.radix)
		if leader := t.firstLiving(start); leader != t.rank {
			t.parent = leader
			return
		}
		end := min(start+width*t.radix, t.size)
		for block := t.rank - t.rank%width + width; block < end; block += width {
			if leader := t.firstLiving(block); leader < min(block+width, end) {
				t.children = append(t.children, child{rank: leader})
			}
		}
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

// child returns nil if a rank is not a child.
func (t *tree) child(rank int) *child {
	for i := range t.children {
		if t.children[i].rank == rank {
			return &t.children[i]
		}
	}
	return nil
}

// neighbours yields the parent, and then the children with the largest subtrees first.
func (t *tree) neighbours(yield func(int) bool) {
	if t.parent != none && !yield(t.parent) {
		return
	}
	for i := len(t.children) - 1; i >= 0; i-- {
		if !yield(t.children[i].rank) {
			return
		}
	}
}

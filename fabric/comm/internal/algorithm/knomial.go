package algorithm

// The k-nomial tree of Bcast, Gather and Scatter. It is laid over relative ranks, which count from
// the root. The subtree of relative rank r is the ranks from r up to r+width, where width is the
// largest power of k that divides r. Its children are r+i*w, for each i below k and each power w of
// k below width. With eight members, and k of 2 and of 4:
//
//	0 ─┬─ 4 ─┬─ 6 ─── 7        0 ─┬─ 4 ─── 5, 6, 7
//	   │     └─ 5                 └─ 1, 2, 3
//	   ├─ 2 ─── 3
//	   └─ 1

import "iter"

// A radix is the logarithm of k.
type radix uint

// A wider tree has fewer levels, and more messages from each parent. That pays while a message costs
// its sender much less than its latency, and most of all within a host.
const (
	binomial    radix = 1
	radixAcross radix = 2
	radixWithin radix = 3
)

// A knomial is one member's place in the tree.
type knomial struct {
	member   *Member
	radix    radix
	relative int // the member's relative rank
	width    int // of its subtree, which may run past the last rank
}

func (m *Member) relativeRank(root int) int { return m.wrap(m.Rank - root) }

// shortRadix is the radix for short messages.
func (m *Member) shortRadix() radix {
	if m.onOneHost {
		return radixWithin
	}
	return radixAcross
}

func (m *Member) knomial(root int, k radix) knomial {
	t := knomial{member: m, radix: k, relative: m.relativeRank(root), width: 1}
	for t.width < m.Size && t.relative&(t.width<<k-1) == 0 {
		t.width <<= k
	}
	return t
}

func (t knomial) parent() int { return t.member.wrap(t.member.Rank - t.relative&(t.width<<t.radix-1)) }

// children yields how far beyond this member each child is, and the width of its subtree. The
// widest come first.
func (t knomial) children() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		beyond := t.member.Size - t.relative
		for width := t.width >> t.radix; width > 0; width >>= t.radix {
			for d := width; d < min(width<<t.radix, beyond); d += width {
				if !yield(d, width) {
					return
				}
			}
		}
	}
}

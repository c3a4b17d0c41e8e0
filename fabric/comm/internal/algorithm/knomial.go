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

const binomial radix = 1

// A level is which members a [Member] is among.
type level uint8

const (
	acrossHosts level = iota
	wholeTeamOnHost
	ownHostsPart // of a team that spans hosts
)

// radixes has those of each level, away from the root and towards it. A wider tree has fewer
// steps, and gives each parent more messages. Only when a whole team is on one host does a sender
// spend about as long on a message as that takes to arrive.
var radixes = [...]struct{ out, in radix }{
	acrossHosts:     {2, 2},
	wholeTeamOnHost: {binomial, 3},
	ownHostsPart:    {3, 3},
}

// A knomial is one member's place in the tree.
type knomial struct {
	member   *Member
	radix    radix
	relative int // the member's relative rank
	width    int // of its subtree, which may run past the last rank
}

func (m *Member) relativeRank(root int) int { return m.wrap(m.Rank - root) }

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

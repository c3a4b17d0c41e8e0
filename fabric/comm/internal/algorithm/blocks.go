package algorithm

// Blocks divides a buffer into one consecutive block for each member.
type Blocks struct {
	offsets     []int // if set, one more than there are members
	each, extra int   // otherwise, in elements: the first extra blocks have one more
	elem        int
}

// EqualBlocks returns blocks of n bytes each.
func EqualBlocks(n int) Blocks { return Blocks{each: n, elem: 1} }

// BlocksAt returns blocks that run from each offset to the next. The first is 0.
func BlocksAt(offsets []int) Blocks { return Blocks{offsets: offsets} }

// share divides n bytes as evenly as whole elements allow.
func share(n, elem, members int) Blocks {
	return Blocks{each: n / elem / members, extra: n / elem % members, elem: elem}
}

// start returns where block i starts, and so where the one before it ends.
func (b *Blocks) start(i int) int {
	if b.offsets != nil {
		return b.offsets[i]
	}
	return (i*b.each + min(i, b.extra)) * b.elem
}

// span returns blocks first to end-1 of buf.
func (b *Blocks) span(buf []byte, first, end int) []byte { return buf[b.start(first):b.start(end)] }

// Of returns block i of buf.
func (b *Blocks) Of(buf []byte, i int) []byte { return b.span(buf, i, i+1) }

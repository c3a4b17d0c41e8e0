package algorithm

// Blocks divides a buffer into one consecutive block for each member.
type Blocks struct {
	// If offsets is set, it has the start of each block and the end of the last, in elements.
	offsets []int
	// Otherwise every block has count elements, and the first extra blocks have one more.
	count, extra, elemSize int
}

// EqualBlocks returns blocks of n bytes each.
func EqualBlocks(n int) Blocks { return Blocks{count: n, elemSize: 1} }

// BlocksAt returns blocks that run from each offset to the next. The first is 0.
func BlocksAt(offsets []int) Blocks { return Blocks{offsets: offsets, elemSize: 1} }

// evenBlocks divides n bytes as evenly as whole elements allow.
func evenBlocks(n, elemSize, members int) Blocks {
	return Blocks{count: n / elemSize / members, extra: n / elemSize % members, elemSize: elemSize}
}

// start returns where block i starts, and so where the one before it ends.
func (b *Blocks) start(i int) int {
	if b.offsets != nil {
		return b.offsets[i] * b.elemSize
	}
	return (i*b.count + min(i, b.extra)) * b.elemSize
}

func (b *Blocks) length(i int) int { return b.start(i+1) - b.start(i) }

func (b *Blocks) areEqual() bool { return b.offsets == nil && b.extra == 0 }

// span returns blocks first to end-1 of buf.
func (b *Blocks) span(buf []byte, first, end int) []byte { return buf[b.start(first):b.start(end)] }

// Of returns block i of buf.
func (b *Blocks) Of(buf []byte, i int) []byte { return b.span(buf, i, i+1) }

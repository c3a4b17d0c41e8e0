package algorithm

import "iter"

// A blockList is blocks that lie anywhere, and have the same lengths on all the members of a host.
// The members own them in turn.
type blockList struct {
	count      int
	block      func(i int) []byte
	firstOwner int
}

func oneBlock(buf []byte, owner int) blockList {
	return blockList{count: 1, block: func(int) []byte { return buf }, firstOwner: owner}
}

func (l *blockList) owner(i, members int) int { return (l.firstOwner + i) % members }

func (l *blockList) length() (n int) {
	for i := range l.count {
		n += len(l.block(i))
	}
	return n
}

// A part is as much of one block as lies within a window on a list's bytes.
type part struct {
	data              []byte
	block, blockSize  int
	inBlock, inWindow int // where data starts in each
}

// parts yields those of the window that has size bytes from offset at, with the blocks laid end to end.
func (l *blockList) parts(at, size int) iter.Seq[part] {
	return func(yield func(part) bool) {
		for i, start := 0, 0; i < l.count && start < at+size; i++ {
			block := l.block(i)
			from, to := max(at-start, 0), min(at+size-start, len(block))
			if from < to && !yield(part{block[from:to], i, len(block), from, start + from - at}) {
				return
			}
			start += len(block)
		}
	}
}

package datatype

// The loops that move a strided layout's bytes. For a short block, a call of copy and the checks of
// its bounds cost several times what moving it does, so those blocks move as arrays.
//
// The unsafe accesses are sound because moveBlocks checks both ends of both buffers first, and
// because no element holds a pointer.

import "unsafe"

// maxShortBlock is the size above which copy is faster than moves of 16 bytes.
const maxShortBlock = 96

// A grid is rows of blocks. In the packed form they are adjacent. No field is negative, and only a stride may be zero.
type grid struct {
	rows, rowStride int // the starts of the rows are rowStride bytes apart
	count, stride   int // and those of a row's count blocks, stride
	size            int // of a block
}

// moveBlocks moves a grid that begins at the start of both buffers.
func moveBlocks(packed, spread []byte, g *grid, d direction) {
	_, _ = packed[g.rows*g.count*g.size-1], spread[(g.rows-1)*g.rowStride+(g.count-1)*g.stride+g.size-1]
	p, s := unsafe.Pointer(&packed[0]), unsafe.Pointer(&spread[0])
	switch g.size {
	case 1:
		moveWords[[1]byte](p, s, g, d)
	case 2:
		moveWords[[2]byte](p, s, g, d)
	case 4:
		moveWords[[4]byte](p, s, g, d)
	case 8:
		moveWords[[8]byte](p, s, g, d)
	case 16:
		moveWords[[16]byte](p, s, g, d)
	default:
		for i := range g.rows {
			blocks, row := unsafe.Add(p, i*g.count*g.size), unsafe.Add(s, i*g.rowStride)
			if d == packing {
				copyBlocks(blocks, row, g.size, g.stride, g.count, g.size)
			} else {
				copyBlocks(row, blocks, g.stride, g.size, g.count, g.size)
			}
		}
	}
}

// A word is what one load or store moves. As an array of bytes, it needs no alignment.
type word interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

// An unrolled loop is slower than a plain one in two cases.
const (
	// Blocks that are a multiple of conflictStride apart compete for one or two sets of a cache.
	conflictStride = 2 << 10
	// A processor prefetches for a load whose addresses are up to maxPrefetchedStride apart, and
	// each load of an unrolled loop has four times the stride.
	maxPrefetchedStride = 2 << 10
)

// moveWords is moveBlocks for blocks of one word.
func moveWords[W word](packed, spread unsafe.Pointer, g *grid, d direction) {
	losesPrefetch := d == packing && g.stride <= maxPrefetchedStride && 4*g.stride > maxPrefetchedStride
	unrolled := g.count &^ 3
	if losesPrefetch || g.stride%conflictStride == 0 {
		unrolled = 0
	}
	if d == packing {
		gatherWords[W](packed, spread, g, unrolled)
	} else {
		scatterWords[W](packed, spread, g, unrolled)
	}
}

// gatherWords fills packed from spread. It takes the first unrolled words of each row, a multiple
// of 4, four at a step. Inlined, its loops would run short of registers.
//
//go:noinline
func gatherWords[W word](packed, spread unsafe.Pointer, g *grid, unrolled int) {
	var w W
	to, stride := 0, g.stride
	for row := range g.rows {
		from, unrolledEnd, end := row*g.rowStride, to+unrolled*len(w), to+g.count*len(w)
		for ; to < unrolledEnd; to, from = to+4*len(w), from+4*stride {
			four, first := (*[4]W)(unsafe.Add(packed, to)), unsafe.Add(spread, from)
			third := unsafe.Add(first, 2*stride)
			four[0] = *(*W)(first)
			four[1] = *(*W)(unsafe.Add(first, stride))
			four[2] = *(*W)(third)
			four[3] = *(*W)(unsafe.Add(third, stride))
		}
		for ; to < end; to, from = to+len(w), from+stride {
			*(*W)(unsafe.Add(packed, to)) = *(*W)(unsafe.Add(spread, from))
		}
	}
}

// scatterWords is the reverse of gatherWords.
//
//go:noinline
func scatterWords[W word](packed, spread unsafe.Pointer, g *grid, unrolled int) {
	var w W
	from, stride := 0, g.stride
	for row := range g.rows {
		to, unrolledEnd, end := row*g.rowStride, from+unrolled*len(w), from+g.count*len(w)
		for ; from < unrolledEnd; from, to = from+4*len(w), to+4*stride {
			four, first := (*[4]W)(unsafe.Add(packed, from)), unsafe.Add(spread, to)
			third := unsafe.Add(first, 2*stride)
			*(*W)(first) = four[0]
			*(*W)(unsafe.Add(first, stride)) = four[1]
			*(*W)(third) = four[2]
			*(*W)(unsafe.Add(third, stride)) = four[3]
		}
		for ; from < end; from, to = from+len(w), to+stride {
			*(*W)(unsafe.Add(spread, to)) = *(*W)(unsafe.Add(packed, from))
		}
	}
}

// copyBlocks copies count blocks of size bytes, where size is at least 2.
func copyBlocks(dst, src unsafe.Pointer, dstStride, srcStride, count, size int) {
	switch {
	case size < 4:
		copyPairs[[2]byte](dst, src, dstStride, srcStride, count, size)
	case size < 8:
		copyPairs[[4]byte](dst, src, dstStride, srcStride, count, size)
	case size < 16:
		copyPairs[[8]byte](dst, src, dstStride, srcStride, count, size)
	case size <= 32:
		copyPairs[[16]byte](dst, src, dstStride, srcStride, count, size)
	case size <= maxShortBlock:
		copyBy32(dst, src, dstStride, srcStride, count, size)
	default:
		for i := range count {
			copy(unsafe.Slice((*byte)(unsafe.Add(dst, i*dstStride)), size), unsafe.Slice((*byte)(unsafe.Add(src, i*srcStride)), size))
		}
	}
}

// copyPairs is copyBlocks for blocks that their first and last words cover.
//
//go:noinline
func copyPairs[W word](dst, src unsafe.Pointer, dstStride, srcStride, count, size int) {
	var w W
	last := size - len(w)
	for to, from := 0, 0; count > 0; count-- {
		*(*W)(unsafe.Add(dst, to)) = *(*W)(unsafe.Add(src, from))
		*(*W)(unsafe.Add(dst, to+last)) = *(*W)(unsafe.Add(src, from+last))
		to, from = to+dstStride, from+srcStride
	}
}

// copyBy32 is copyBlocks for blocks of at least 32 bytes. The last move of each may overlap
// the one before.
//
//go:noinline
func copyBy32(dst, src unsafe.Pointer, dstStride, srcStride, count, size int) {
	last := size - 32
	for i := range count {
		to, from := unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride)
		for at := 0; at < last; at += 32 {
			copy32(unsafe.Add(to, at), unsafe.Add(from, at))
		}
		copy32(unsafe.Add(to, last), unsafe.Add(from, last))
	}
}

// copy32 moves two words. The compiler would make a call of an assignment of 32 bytes.
func copy32(dst, src unsafe.Pointer) {
	to, from := (*[2][16]byte)(dst), (*[2][16]byte)(src)
	to[0] = from[0]
	to[1] = from[1]
}

package datatype

// The loops that move a strided layout's bytes. For a short block, a call of copy and the checks of
// its bounds cost several times what moving it does, so those blocks move as arrays.
//
// The unsafe accesses are sound because moveBlocks checks both ends of both buffers first, and
// because no element holds a pointer.

import "unsafe"

// maxShortBlock is the size above which copy is faster than moves of 16 bytes.
const maxShortBlock = 96

// moveBlocks moves count blocks of size bytes, which are adjacent in packed, and whose starts
// in row are stride bytes apart. Count and size are positive.
func moveBlocks(packed, row []byte, count, size, stride int, d direction) {
	// A stride is not negative, so the last block is the farthest.
	_, _ = packed[count*size-1], row[(count-1)*stride+size-1]
	p, r := unsafe.Pointer(&packed[0]), unsafe.Pointer(&row[0])
	switch size {
	case 1:
		moveWords[[1]byte](p, r, count, stride, d)
	case 2:
		moveWords[[2]byte](p, r, count, stride, d)
	case 4:
		moveWords[[4]byte](p, r, count, stride, d)
	case 8:
		moveWords[[8]byte](p, r, count, stride, d)
	case 16:
		moveWords[[16]byte](p, r, count, stride, d)
	default:
		if d == packing {
			copyBlocks(p, r, size, stride, count, size)
		} else {
			copyBlocks(r, p, stride, size, count, size)
		}
	}
}

// A word is what one load or store moves. As an array of bytes, it needs no alignment.
type word interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

// Blocks that are a multiple of conflictStride apart compete for one or two sets of a cache.
// An unrolled loop is slower there than a plain one.
const conflictStride = 2 << 10

// moveWords is moveBlocks for blocks of one word.
func moveWords[W word](packed, row unsafe.Pointer, count, stride int, d direction) {
	words := unsafe.Slice((*W)(packed), count)
	unrolled := count &^ 3
	if stride%conflictStride == 0 {
		unrolled = 0
	}
	if d == packing {
		gatherWords(words, row, stride, unrolled)
	} else {
		scatterWords(words, row, stride, unrolled)
	}
}

// gatherWords fills words from row. It takes the first unrolled of them, a multiple of 4, four
// at a step. Inlined, its loop would run short of registers.
//
//go:noinline
func gatherWords[W word](words []W, row unsafe.Pointer, stride, unrolled int) {
	i, at, stride2, stride3 := 0, 0, 2*stride, 3*stride
	for ; i < unrolled; i, at = i+4, at+4*stride {
		four, first := (*[4]W)(unsafe.Pointer(&words[i])), unsafe.Add(row, at)
		four[0] = *(*W)(first)
		four[1] = *(*W)(unsafe.Add(first, stride))
		four[2] = *(*W)(unsafe.Add(first, stride2))
		four[3] = *(*W)(unsafe.Add(first, stride3))
	}
	for ; i < len(words); i++ {
		words[i] = *(*W)(unsafe.Add(row, i*stride))
	}
}

// scatterWords is the reverse of gatherWords.
//
//go:noinline
func scatterWords[W word](words []W, row unsafe.Pointer, stride, unrolled int) {
	i, at, stride2, stride3 := 0, 0, 2*stride, 3*stride
	for ; i < unrolled; i, at = i+4, at+4*stride {
		four, first := (*[4]W)(unsafe.Pointer(&words[i])), unsafe.Add(row, at)
		*(*W)(first) = four[0]
		*(*W)(unsafe.Add(first, stride)) = four[1]
		*(*W)(unsafe.Add(first, stride2)) = four[2]
		*(*W)(unsafe.Add(first, stride3)) = four[3]
	}
	for ; i < len(words); i++ {
		*(*W)(unsafe.Add(row, i*stride)) = words[i]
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

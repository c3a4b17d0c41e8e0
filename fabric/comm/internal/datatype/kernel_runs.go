package datatype

// The loops that move an indexed layout's bytes. Those for short runs make no call, which would cost
// them their registers. So each stops at a run that it is not for, and returns how many runs and bytes it has moved.

import "unsafe"

// maxShortRun is the number of words above which copy is faster than a move for each.
const maxShortRun = 6

// moveWholeRuns moves the view's runs from the start of the one with this index, until packed ends.
func (v *View) moveWholeRuns(packed []byte, first int, d direction) {
	switch {
	case v.elem < 2:
		moveRunsByWords[[1]byte](v, packed, first, d)
	case v.elem < 4:
		moveRunsByWords[[2]byte](v, packed, first, d)
	case v.elem < 8:
		moveRunsByWords[[4]byte](v, packed, first, d)
	case v.elem < 16:
		moveRunsByWords[[8]byte](v, packed, first, d)
	default:
		moveRunsByWords[[16]byte](v, packed, first, d)
	}
}

// moveRunsByWords is moveWholeRuns for elements of at least a word. It uses the loop that suits most
// of the layout's runs, and copy for the rest.
func moveRunsByWords[W word](v *View, packed []byte, first int, d direction) {
	var w W
	buf, runs, elem := v.Bytes, v.layout.runs, v.elem
	mostlySingles := v.layout.elements <= len(runs)+len(runs)/16
	mostlyShort := v.layout.elements*elem/len(w) < len(runs)*maxShortRun
	for i, at := first, 0; at < len(packed); i++ {
		var count, size int
		switch {
		case mostlySingles && elem == len(w):
			count, size = moveSingles[W](packed[at:], buf, runs[i:], d)
		case mostlySingles && elem <= 2*len(w):
			count, size = moveWideSingles[W](packed[at:], buf, runs[i:], elem, d)
		case mostlyShort:
			count, size = moveShortRuns[W](packed[at:], buf, runs[i:], elem, d)
		}
		i, at = i+count, at+size
		if at < len(packed) {
			at += d.copy(packed[at:], runs[i].in(buf, elem))
		}
	}
}

// moveSingles is for runs of one element, which is a word.
//
//go:noinline
func moveSingles[W word](packedBytes, bufBytes []byte, runs []run, d direction) (count, size int) {
	var w W
	packed, buf := wordsOf[W](packedBytes), wordsOf[W](bufBytes)
	runs = runs[:min(len(runs), len(packed))]
	packed = packed[:len(runs)]
	for i := range runs {
		switch r := &runs[i]; {
		case r.length != 1:
			return i, i * len(w)
		case d == packing:
			packed[i] = buf[r.offset]
		default:
			buf[r.offset] = packed[i]
		}
	}
	return len(runs), len(runs) * len(w)
}

// moveWideSingles is for runs of one element, which its first and last words cover. The unsafe accesses
// are sound because packed has room for all the runs, and both ends of each are checked in buf.
//
//go:noinline
func moveWideSingles[W word](packed, buf []byte, runs []run, elem int, d direction) (count, size int) {
	var w W
	runs = runs[:min(len(runs), len(packed)/elem)]
	last, starts := elem-len(w), buf[:len(buf)-elem+1]
	for i := range runs {
		if runs[i].length != 1 {
			return i, size
		}
		p, b := unsafe.Add(unsafe.Pointer(unsafe.SliceData(packed)), size), unsafe.Pointer(&starts[runs[i].offset*elem])
		if d == packing {
			*(*W)(p) = *(*W)(b)
			*(*W)(unsafe.Add(p, last)) = *(*W)(unsafe.Add(b, last))
		} else {
			*(*W)(b) = *(*W)(p)
			*(*W)(unsafe.Add(b, last)) = *(*W)(unsafe.Add(p, last))
		}
		size += elem
	}
	return len(runs), size
}

// wordsOf returns the whole words of b.
func wordsOf[W word](b []byte) []W {
	var w W
	if len(b) < len(w) {
		return nil
	}
	return unsafe.Slice((*W)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/len(w))
}

// moveShortRuns is for runs of one to maxShortRun words. The last move of each may overlap the one
// before. The unsafe accesses are sound because both ends of a run are checked first.
//
//go:noinline
func moveShortRuns[W word](packed, buf []byte, runs []run, elem int, d direction) (count, size int) {
	var w W
	for i := range runs {
		start, length := runs[i].offset*elem, runs[i].length*elem
		if length > maxShortRun*len(w) || size+length > len(packed) {
			return i, size
		}
		_ = buf[start+length-1]
		to, from := unsafe.Pointer(&packed[size]), unsafe.Pointer(&buf[start])
		if d == unpacking {
			to, from = from, to
		}
		last := length - len(w)
		for at := 0; at < last; at += len(w) {
			*(*W)(unsafe.Add(to, at)) = *(*W)(unsafe.Add(from, at))
		}
		*(*W)(unsafe.Add(to, last)) = *(*W)(unsafe.Add(from, last))
		size += length
	}
	return len(runs), size
}

package launch

import "slices"

// shareOut divides cores, each a list of its hardware threads, among n ranks in order. A rank gets
// whole cores if there are enough, and otherwise threads, which it may have to share.
func shareOut(cores [][]int, n int) [][]int {
	units := cores
	if n > len(cores) {
		units = slices.Collect(slices.Chunk(slices.Concat(cores...), 1))
	}
	shares := make([][]int, n)
	for rank := range shares {
		start, end := rank*len(units)/n, (rank+1)*len(units)/n
		shares[rank] = slices.Concat(units[start:max(end, start+1)]...)
	}
	return shares
}

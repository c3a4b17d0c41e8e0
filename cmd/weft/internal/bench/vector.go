package bench

import "fmt"

// A number is the element of a collective's vector.
type number interface{ float64 | int64 }

// element is element i of what a rank contributes. It is a whole number, so sums are exact.
func (r *rank) element(from, i int) int { return from + r.world.Size()*i }

// partialSum is the sum of element i over the first few ranks.
func (r *rank) partialSum(ranks, i int) int { return ranks*(ranks-1)/2 + ranks*r.element(0, i) }

// sum is the sum of element i over all ranks.
func (r *rank) sum(i int) int { return r.partialSum(r.world.Size(), i) }

// vectors returns a buffer for a result, and one that holds the rank's elements.
func vectors[T number](r *rank, dstLen, srcLen int) (dst, src []T) {
	dst, src = aligned[T](dstLen), aligned[T](srcLen)
	for i := range dst {
		dst[i] = -1 // in no result
	}
	for i := range src {
		src[i] = T(r.element(r.id, i))
	}
	return dst, src
}

// verifyVector checks each element of a result.
func verifyVector[T number](result []T, want func(i int) int) error {
	for i, got := range result {
		if got != T(want(i)) {
			return fmt.Errorf("element %d of the result is %v, not %d", i, got, want(i))
		}
	}
	return nil
}

package comm

// Memory whose size a peer has stated. A size that no process could have is a protocol
// error, and one that this rank has no room for is ErrExhausted.

import (
	"fmt"
	"math"

	"github.com/weft-hpc/weft/internal/host"
)

// maxSize is the most bytes that Go lets a slice have.
const maxSize = 1 << 48

func protocolErrorf(format string, args ...any) error {
	return fmt.Errorf("protocol error: "+format, args...)
}

// proceeds fails the collective if err is not nil, and reports whether it goes on.
func (x *exchange) proceeds(err error) bool {
	if err != nil {
		x.abort(err)
	}
	return x.err == nil
}

// checkStated returns an error unless a member could have count elements of this size.
func checkStated(member, count, elem int) error {
	if count < 0 || mulAdd(count, elem, 0) > maxSize {
		return protocolErrorf("rank %d cannot have %d %d-byte elements", member, count, elem)
	}
	return nil
}

// checkCounts is checkStated for a count of each member, and for their sum.
func checkCounts(counts []int, elem int) error {
	total := 0
	for member, count := range counts {
		if err := checkStated(member, count, elem); err != nil {
			return err
		}
		total = mulAdd(count, elem, total)
	}
	if total == math.MaxInt {
		return protocolErrorf("the sum of the members' sizes overflows")
	}
	return nil
}

// allocate is make, with an error in place of the runtime's out of memory.
func allocate[T any](count int) (s []T, err error) {
	err = host.Allocate(mulAdd(count, sizeOf[T](), 0), func() { s = make([]T, count) })
	return s, err
}

// allocateStated returns room for the elements that a member says it is sending.
func allocateStated[T any](member, count int) ([]T, error) {
	if err := checkStated(member, count, sizeOf[T]()); err != nil {
		return nil, err
	}
	return allocate[T](count)
}

// allocateBlocks returns one array for the count that each member has stated, and its
// division into slices that cannot be appended to over each other.
func allocateBlocks[T any](counts []int) (all []T, blocks [][]T, err error) {
	if err := checkCounts(counts, sizeOf[T]()); err != nil {
		return nil, nil, err
	}
	blocks = make([][]T, len(counts))
	if sizeOf[T]() == 0 { // they need no array, whose length might overflow
		for i, n := range counts {
			blocks[i] = make([]T, n)
		}
		return nil, blocks, nil
	}
	total := 0
	for _, n := range counts {
		total += n
	}
	if all, err = allocate[T](total); err != nil {
		return nil, nil, err
	}
	rest := all
	for i, n := range counts {
		blocks[i], rest = rest[:n:n], rest[n:]
	}
	return all, blocks, nil
}

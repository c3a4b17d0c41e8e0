package datatype

// Memory whose size a peer has stated. A size that no process could have is a protocol
// error, and one that this rank has no room for is ErrExhausted.

import (
	"math"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/host"
)

// maxSize is the most bytes that Go lets a slice have.
const maxSize = 1 << 48

// CheckStated returns an error unless a member could have count elements of this size.
func CheckStated(member, count, elem int) error {
	if count < 0 || MulAdd(count, elem, 0) > maxSize {
		return errs.Protocolf("rank %d cannot have %d %d-byte elements", member, count, elem)
	}
	return nil
}

// CheckCounts is CheckStated for a count of each member, and for their sum.
func CheckCounts(counts []int, elem int) error {
	total := 0
	for member, count := range counts {
		if err := CheckStated(member, count, elem); err != nil {
			return err
		}
		total = MulAdd(count, elem, total)
	}
	if total == math.MaxInt {
		return errs.Protocolf("the sum of the members' sizes overflows")
	}
	return nil
}

// Allocate is make, with an error in place of the runtime's out of memory.
func Allocate[T any](count int) (s []T, err error) {
	err = host.Allocate(MulAdd(count, Size[T](), 0), func() { s = make([]T, count) })
	return s, err
}

// AllocateStated returns room for the elements that a member says it is sending.
func AllocateStated[T any](member, count int) ([]T, error) {
	if err := CheckStated(member, count, Size[T]()); err != nil {
		return nil, err
	}
	return Allocate[T](count)
}

// AllocateBlocks returns one array for the count that each member has stated, and its
// division into slices that cannot be appended to over each other.
func AllocateBlocks[T any](counts []int) (all []T, blocks [][]T, err error) {
	if err := CheckCounts(counts, Size[T]()); err != nil {
		return nil, nil, err
	}
	blocks = make([][]T, len(counts))
	if Size[T]() == 0 { // they need no array, whose length might overflow
		for i, n := range counts {
			blocks[i] = make([]T, n)
		}
		return nil, blocks, nil
	}
	total := 0
	for _, n := range counts {
		total += n
	}
	if all, err = Allocate[T](total); err != nil {
		return nil, nil, err
	}
	rest := all
	for i, n := range counts {
		blocks[i], rest = rest[:n:n], rest[n:]
	}
	return all, blocks, nil
}

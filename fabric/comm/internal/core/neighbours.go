package core

// How news reaches every living member of a team. A member that hears it for the first time passes
// it to its neighbours, which takes a logarithmic number of hops. One of those is its successor, the
// next member that it does not know to have failed. Whenever it gets a new successor, it tells that
// one too. So however many members fail, the news goes round the ring of the living.

import (
	"iter"
	"slices"
)

// NeighboursLocked yields the members at each power of two either side of this one. In place of one
// that has failed, it takes the next that has not.
func (t *Team) NeighboursLocked() iter.Seq[int] {
	var ranks []int
	size := t.Size()
	for d := 1; 2*d <= size; d *= 2 {
		for _, start := range [...]int{t.rank + d, t.rank - d + size} {
			if rank := t.nextLivingLocked(start % size); rank != t.rank && !slices.Contains(ranks, rank) {
				ranks = append(ranks, rank)
			}
		}
	}
	return slices.Values(ranks)
}

// nextLivingLocked returns the first member from rank on that is this one or has not failed.
func (t *Team) nextLivingLocked(rank int) int {
	for rank != t.rank && t.hasFailedLocked(rank) {
		rank = (rank + 1) % t.Size()
	}
	return rank
}

// NewSuccessorLocked returns this member's successor, and reports whether the failure of a job
// rank may have made it that.
func (t *Team) NewSuccessorLocked(failedJobRank int) (successor int, changed bool) {
	failed, isMember := t.RankOf(failedJobRank)
	if !isMember {
		return 0, false
	}
	size := t.Size()
	distance := func(rank int) int { return (rank - t.rank + size) % size }
	successor = t.nextLivingLocked((t.rank + 1) % size)
	return successor, distance(failed) < distance(successor)
}

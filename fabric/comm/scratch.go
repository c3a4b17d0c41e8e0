package comm

import "math/bits"

const (
	minScratch      = 16 << 10
	scratchPerLevel = 1 << 20
)

// RecommendedScratch returns the default cap on a team's collective workspace:
// 0 for no members, the minimum of 16 KiB for one, and otherwise 1 MiB for each
// doubling of the size. A team takes only as much of it as its collectives
// have needed.
func RecommendedScratch(teamSize int) int {
	if teamSize < 1 {
		return 0
	}
	return max(bits.Len(uint(teamSize-1))*scratchPerLevel, minScratch)
}

// defaultScratch is the cap of a team that is given none.
func (j *Job) defaultScratch(teamSize int) int {
	if j.settings.ScratchSize >= 0 {
		return j.settings.ScratchSize
	}
	return RecommendedScratch(teamSize)
}

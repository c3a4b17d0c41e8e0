// Package rankmap translates between a team's ranks and the job's, in constant
// time both ways.
package rankmap

// A Map lists a team's members. Evenly spaced members, as in the world and in
// the rows and columns of a grid, take constant memory. A Map never changes.
type Map struct {
	size           int
	offset, stride int             // if table is nil
	table          []int32         // team rank to job rank
	inverse        map[int32]int32 // and back
}

// Identity returns the Map of all the ranks of a job.
func Identity(size int) Map { return Map{size: size, stride: 1} }

// New returns the Map of these job ranks, which are distinct and at least one.
func New(jobRanks []int) Map {
	m := Map{size: len(jobRanks), offset: jobRanks[0], stride: 1}
	if m.size > 1 {
		m.stride = jobRanks[1] - jobRanks[0]
	}
	regular := true
	for i, r := range jobRanks {
		regular = regular && r == m.offset+i*m.stride
	}
	if regular {
		return m
	}
	m.table, m.inverse = make([]int32, m.size), make(map[int32]int32, m.size)
	for i, r := range jobRanks {
		m.table[i], m.inverse[int32(r)] = int32(r), int32(i)
	}
	return m
}

// Size returns the number of members.
func (m *Map) Size() int { return m.size }

// JobRank returns the job rank of a member, which must be in range.
func (m *Map) JobRank(rank int) int {
	if m.table != nil {
		return int(m.table[rank])
	}
	return m.offset + rank*m.stride
}

// RankOf returns the team rank of any job rank, or false for a non-member.
func (m *Map) RankOf(jobRank int) (int, bool) {
	if jobRank < 0 || jobRank != int(int32(jobRank)) {
		return 0, false
	}
	if m.table != nil {
		rank, ok := m.inverse[int32(jobRank)]
		return int(rank), ok
	}
	rank := jobRank - m.offset
	if m.stride != 1 {
		if rank%m.stride != 0 {
			return 0, false
		}
		rank /= m.stride
	}
	if rank < 0 || rank >= m.size {
		return 0, false
	}
	return rank, true
}

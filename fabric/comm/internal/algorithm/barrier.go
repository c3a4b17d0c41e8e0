package algorithm

// barrierByDissemination takes log P steps. For each power of two d, a member tells the one d
// ahead that it and the d-1 behind it have arrived.
func (m *Member) barrierByDissemination() {
	for d := 1; d < m.Size; d *= 2 {
		if !m.sendRecv(m.wrap(m.Rank+d), nil, m.wrap(m.Rank-d), nil) {
			return
		}
	}
}

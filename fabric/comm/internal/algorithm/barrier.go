package algorithm

// Barrier returns when every member has called it.
//
// On a shared segment it is one empty round. Otherwise it is the dissemination barrier,
// of log P steps: for each power of two d, a member tells the one d ahead that it and the
// d-1 behind it have arrived.
func (m *Member) Barrier() {
	if m.Segment != nil {
		m.RunRound(nil)
		return
	}
	for d := 1; d < m.Size; d *= 2 {
		if !m.sendRecv(m.wrap(m.Rank+d), nil, m.wrap(m.Rank-d), nil) {
			return
		}
	}
}

package placement

func (m *Map) TableLength() int { return len(m.hostOf) + len(m.members) + len(m.before) }

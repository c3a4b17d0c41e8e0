package algorithm

// An operation need not be commutative, so the operand from the lower ranks always goes
// on the left. Combine overwrites that operand, and these put the result elsewhere.

// stripSize is small enough to stay in the cache between a copy and a Combine.
const stripSize = 16 << 10

// combineInto sets dst, which may be lower, to lower op upper.
func (m *Member) combineInto(dst, lower, upper []byte) {
	if inPlace(dst, lower) {
		m.Combine(dst, upper)
		return
	}
	if len(dst) <= stripSize {
		m.Copy(dst, lower)
		m.Combine(dst, upper)
		return
	}
	size := m.wholeElems(stripSize)
	for at := 0; at < len(dst); at += size {
		strip := piece(dst, at, size)
		m.Copy(strip, lower[at:])
		m.Combine(strip, piece(upper, at, size))
	}
}

// placeForOperand returns where to receive the other operand of a merge: in tmp, or else in dst if
// that saves a copy, since the result forms in the lower operand.
func (m *Member) placeForOperand(dst, mine, tmp []byte, mineIsLower bool) []byte {
	if mineIsLower || inPlace(dst, mine) {
		return tmp[:len(dst)]
	}
	return dst
}

// merge sets dst to the combination of this member's operand and another's, which it may
// overwrite. Dst may be mine, or theirs if that is the lower.
func (m *Member) merge(dst, mine, theirs []byte, mineIsLower bool) {
	if mineIsLower {
		m.combineInto(dst, mine, theirs)
		return
	}
	m.Combine(theirs, mine)
	if !inPlace(dst, theirs) {
		m.Copy(dst, theirs)
	}
}

// fold reduces a subtree into the operand of its lowest rank, and returns that. Any subtree of up
// to reduced members is taken as one operand, that of its lowest rank. Fold calls operand once for
// each, and says whether it needs to overwrite what that returns. Writable says the same of fold's
// own result.
func (m *Member) fold(s subtree, reduced int, writable bool, operand func(rank int, writable bool) []byte) []byte {
	if s.count <= reduced {
		return operand(s.first, writable)
	}
	if s.count == 2 { // which is half of all nodes, and saves two calls
		acc := operand(s.first, true)
		m.Combine(acc, operand(s.first+1, false))
		return acc
	}
	lower, upper := s.children()
	acc := m.fold(lower, reduced, true, operand)
	m.Combine(acc, m.fold(upper, reduced, false, operand))
	return acc
}

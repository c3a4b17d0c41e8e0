package algorithm

// An operation need not be commutative, so the operand from the lower ranks always goes
// on the left. Combine overwrites that operand, and these put the result elsewhere. That
// takes a copy, unless the reduction has a kernel.

// stripSize is small enough to stay in the cache between a copy and a Combine.
const stripSize = 16 << 10

// combineInto sets dst, which may be lower, to lower op upper.
func (m *Member) combineInto(dst, lower, upper []byte) {
	switch {
	case m.HasKernel():
		m.RunKernel(dst, lower, upper)
	case inPlace(dst, lower):
		m.Combine(dst, upper)
	case len(dst) <= stripSize:
		m.Copy(dst, lower)
		m.Combine(dst, upper)
	default:
		m.combineInStrips(dst, lower, upper)
	}
}

func (m *Member) combineInStrips(dst, lower, upper []byte) {
	size := m.wholeElems(stripSize)
	for at := 0; at < len(dst); at += size {
		strip := piece(dst, at, size)
		m.Copy(strip, lower[at:])
		m.Combine(strip, piece(upper, at, size))
	}
}

// stageLower is for a member that has yet to wait for the upper operand of a merge. It returns its own
// operand, having copied that to dst if the merge would have to.
func (m *Member) stageLower(dst, mine []byte) []byte {
	if inPlace(dst, mine) || m.HasKernel() {
		return mine
	}
	return m.stage(dst, mine)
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
	switch {
	case mineIsLower:
		m.combineInto(dst, mine, theirs)
	case m.HasKernel():
		m.RunKernel(dst, theirs, mine)
	default:
		m.Combine(theirs, mine)
		if !inPlace(dst, theirs) {
			m.Copy(dst, theirs)
		}
	}
}

// An operandFunc returns a member's operand, and room for the result of any subtree in which that member
// is the lowest. The room is the operand itself, or else overlaps no member's.
type operandFunc func(rank int) (value, room []byte)

// fold reduces a subtree into the room of its lowest rank, and returns both. Any subtree of up to reduced
// members is taken as one operand, that of its lowest rank.
func (m *Member) fold(s subtree, reduced int, operand operandFunc) (value, room []byte) {
	var upper []byte
	switch {
	case s.count <= reduced:
		return operand(s.first)
	case s.count == 2: // which is half of all nodes, and saves two calls
		value, room = operand(s.first)
		upper, _ = operand(s.first + 1)
	default:
		left, right := s.children()
		value, room = m.fold(left, reduced, operand)
		upper, _ = m.fold(right, reduced, operand)
	}
	m.combineInto(room, value, upper)
	return room, room
}

// foldCells reduces all the members' operands, each in its cell of n bytes, and returns the first cell.
func (m *Member) foldCells(cells []byte, n int) []byte {
	result, _ := m.fold(subtree{0, m.Size}, 1, func(rank int) (_, _ []byte) { return cell(cells, rank, n), cell(cells, rank, n) })
	return result
}

package algorithm

// chainPiece is how much of a long scan moves from one member to the next at
// a time.
const chainPiece = 32 << 10

// Scan leaves in dst the combination of src over the lower ranks and, if
// inclusive, this one. Otherwise rank 0's dst is left alone. Dst is src or does
// not overlap it.
//
// The algorithm depends on the length and not on the scratch limit, since the
// two group the operands differently.
func (m *Member) Scan(dst, src []byte, inclusive bool) {
	scan, step := m.scanByDoubling, min(m.piece(3), len(src))
	if len(src) >= m.Size*longBlock {
		scan, step = m.scanByChain, min(step, max(chainPiece/m.ElemSize, 1)*m.ElemSize)
	}
	scratch := m.Scratch(3 * step)
	for at := 0; ; {
		ok := scan(window(dst, at, step), window(src, at, step), scratch, inclusive)
		if at += step; !ok || at >= len(src) {
			return
		}
	}
}

// scanByDoubling keeps in partial the combination of the d ranks that end with
// this one.
func (m *Member) scanByDoubling(dst, src, scratch []byte, inclusive bool) bool {
	n := len(src)
	partial, below, spare := scratch[:n], scratch[n:2*n], scratch[2*n:3*n]
	copy(partial, src)
	for d := 1; d < m.Size; d *= 2 {
		if m.Rank+d < m.Size {
			m.Send(m.Rank+d, partial)
		}
		if m.Rank >= d {
			m.Recv(m.Rank-d, below)
		}
		if !m.Wait() {
			return false
		}
		if m.Rank < d {
			continue
		}
		switch {
		case inclusive:
		case d == 1:
			copy(dst, below)
		default:
			copy(spare, below)
			m.merge(dst, spare, false)
		}
		m.Combine(below, partial)
		partial, below = below, partial
	}
	if inclusive {
		copy(dst, partial)
	}
	return true
}

// scanByChain passes the running result up the ranks. Successive pieces fill
// the pipeline, and each member sends the vector once.
func (m *Member) scanByChain(dst, src, scratch []byte, inclusive bool) bool {
	upTo := src
	if n := len(src); m.Rank > 0 {
		below := scratch[:n]
		if !m.recv(m.Rank-1, below) {
			return false
		}
		upTo = scratch[n : 2*n]
		m.combineInto(upTo, below, src)
		if !inclusive {
			copy(dst, below)
		}
	}
	if inclusive {
		copy(dst, upTo)
	}
	return m.Rank == m.Size-1 || m.send(m.Rank+1, upTo)
}

package algorithm

import "math/bits"

// The bounds on how much of a long scan moves from one member to the next at a time.
const minChainPiece, maxChainPiece = 32 << 10, 256 << 10

// chainPieceSize returns that for a vector of n bytes. A network's messages cost far more than shared
// memory's, so there the pieces are only as many as will keep the pipeline full.
func (m *Member) chainPieceSize(n int) int {
	size, most := minChainPiece, min(maxChainPiece, n/(2*m.Size), m.ScratchLimit/3)
	for m.Segment == nil && 2*size <= most {
		size *= 2
	}
	return size
}

// scanInPieces runs one of the two algorithms on pieces of at most this size.
func (m *Member) scanInPieces(scan func(dst, src, scratch []byte, inclusive bool) bool, size int, dst, src []byte, inclusive bool) {
	size = m.pieceSize(len(src), min(size, m.ScratchLimit/3))
	scratch := m.Scratch(3 * size)
	for at := range pieces(len(src), size) {
		if !scan(piece(dst, at, size), piece(src, at, size), scratch, inclusive) {
			return
		}
	}
}

// scanByDoubling is the Hillis-Steele scan, by recursive doubling: log P steps and n log P
// bytes. At the start of each step, partial is the combination of the d ranks that end
// with this one, and below receives that of the d before them.
func (m *Member) scanByDoubling(dst, src, scratch []byte, inclusive bool) bool {
	n := len(src)
	partial, below, next, tmp := src, scratch[:n], scratch[n:2*n], scratch[2*n:3*n]
	// The steps' results form in two buffers by turns. If dst can be one of them, it gets the last.
	switch results := bits.Len(uint(m.Rank)); {
	case !inclusive && results > 0 && inPlace(dst, src):
		partial = m.stage(next, src)
	case !inclusive || inPlace(dst, src):
	case results%2 == 1:
		below = dst
	default:
		next = dst
	}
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
		// An exclusive scan keeps in dst the same as partial, but for this rank's operand.
		if !inclusive && d == 1 {
			m.Copy(dst, below)
		} else if !inclusive {
			m.combineInto(tmp, below, dst)
			m.Copy(dst, tmp)
		}
		m.Combine(below, partial)
		partial, below, next = below, next, below
	}
	if inclusive && !inPlace(dst, partial) {
		m.Copy(dst, partial)
	}
	return true
}

// scanByChain is the pipelined linear scan, which passes the running result up the ranks.
// Successive pieces fill the pipeline: P steps and one for each piece, and n bytes.
func (m *Member) scanByChain(dst, src, scratch []byte, inclusive bool) bool {
	n, upToHere := len(src), src
	if m.Rank > 0 {
		below := scratch[:n]
		if inclusive && !inPlace(dst, src) {
			below = dst
		}
		if !m.RecvAndWait(m.Rank-1, below) {
			return false
		}
		upToHere = below
		if !inclusive { // whose result is below itself
			upToHere = scratch[n:][:n]
		}
		m.combineInto(upToHere, below, src)
		if !inclusive {
			m.Copy(dst, below)
		}
	}
	if m.Rank < m.Size-1 {
		m.Send(m.Rank+1, upToHere)
	}
	if inclusive && !inPlace(dst, upToHere) {
		m.Copy(dst, upToHere)
	}
	return m.Wait()
}

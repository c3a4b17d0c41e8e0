package algorithm

// alltoallPairwise is the pairwise exchange, with MaxInFlight peers at a time: P/MaxInFlight
// steps and n bytes.
func (m *Member) alltoallPairwise(dst, src []byte, blockSize int) {
	// A member that works in place sends copies from scratch. Members need not agree on
	// that, so all of them divide long blocks into pieces that the scratch can hold. They may wait
	// after different pieces with no deadlock, since all start their transfers in one order of step and piece.
	blocks, size := EqualBlocks(blockSize), min(blockSize, m.ScratchLimit)
	perWait := MaxInFlight
	var staging []byte
	if inPlace(dst, src) {
		perWait = min(perWait, m.ScratchLimit/size)
		staging = m.Scratch(min(perWait, m.Size) * size)
	}
	inFlight := 0
	for step := range m.Size {
		peer := m.Partner(step)
		if peer == m.Rank {
			m.Copy(blocks.Of(dst, peer), blocks.Of(src, peer))
			continue
		}
		for at := range pieces(blockSize, size) {
			data := piece(blocks.Of(src, peer), at, size)
			if staging != nil {
				data = m.stage(staging[inFlight*size:], data)
			}
			m.Recv(peer, piece(blocks.Of(dst, peer), at, size))
			m.Send(peer, data)
			inFlight = (inFlight + 1) % perWait
			if inFlight == 0 && !m.Wait() {
				return
			}
		}
	}
	m.Wait()
}

// Partner returns this member's peer in a step of the pairwise exchange. The relation is
// mutual, and over Size steps a member has every rank as its partner, itself included.
func (m *Member) Partner(step int) int { return m.wrap(step - m.Rank) }

// AlltoallInto is the pairwise exchange for blocks of any lengths that lie anywhere.
// Dst(i) may be src(i); nothing else overlaps.
//
// With skipEmpty, which all members set or none, an empty block takes no message. That is
// for members that have exchanged the lengths: otherwise a mismatch could go unnoticed.
func (m *Member) AlltoallInto(dst, src func(rank int) []byte, skipEmpty bool) bool {
	for step := range m.Size {
		peer := m.Partner(step)
		buf, data := dst(peer), src(peer)
		staged := inPlace(buf, data)
		if peer == m.Rank {
			m.Copy(buf, data)
			continue
		}
		if staged {
			data = m.stage(m.Scratch(len(data)), data)
		}
		if len(buf) > 0 || !skipEmpty {
			m.Recv(peer, buf)
		}
		if len(data) > 0 || !skipEmpty {
			m.Send(peer, data)
		}
		if (staged || step%MaxInFlight == MaxInFlight-1) && !m.Wait() {
			return false
		}
	}
	return m.Wait()
}

// alltoallBruck is Bruck's all-to-all: log P steps and (n/2) log P bytes. It rotates the
// blocks, so that a block's index is how many ranks ahead it has to go. Then, for each
// power of two d, the blocks whose index has that bit go d ranks ahead.
func (m *Member) alltoallBruck(dst, src []byte, blockSize int) {
	scratch, blocks := m.Scratch(2*len(src)), EqualBlocks(blockSize)
	held, out, in := scratch[:len(src)], scratch[len(src):], scratch[len(src)+m.Size/2*blockSize:]
	rotated := m.Copy(held, src[m.Rank*blockSize:])
	m.Copy(held[rotated:], src)
	for d := 1; d < m.Size; d *= 2 {
		length := 0
		for i := d; i < m.Size; i += 2 * d {
			length += m.Copy(out[length:], blocks.span(held, i, min(i+d, m.Size)))
		}
		if !m.sendRecv(m.wrap(m.Rank+d), out[:length], m.wrap(m.Rank-d), in[:length]) {
			return
		}
		for i, at := d, 0; i < m.Size; i += 2 * d {
			at += m.Copy(blocks.span(held, i, min(i+d, m.Size)), in[at:])
		}
	}
	for i := range m.Size { // block i has come from i ranks behind
		m.Copy(blocks.Of(dst, m.wrap(m.Rank-i)), blocks.Of(held, i))
	}
}

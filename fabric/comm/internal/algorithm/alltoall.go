package algorithm

// Bruck's algorithm sends each byte about log2(size)/2 times, which pays for
// blocks up to this long, in a team of at least this many.
const (
	bruckBlock = 256
	bruckSize  = 8
)

// Alltoall sends block i of src to member i, whose answer fills block i of dst.
// Dst is src or does not overlap it.
func (m *Member) Alltoall(dst, src []byte) {
	n := len(src) / m.Size
	if m.Size >= bruckSize && n <= bruckBlock && 2*len(src) <= m.ScratchLimit {
		m.bruck(dst, src, n)
		return
	}
	// Members need not agree on working in place, so long blocks always go in
	// pieces that the scratch can hold.
	blocks, step := EqualBlocks(n), min(n, m.ScratchLimit)
	width := min(batch, m.ScratchLimit/max(step, 1))
	var staging []byte
	if same(dst, src) {
		staging = m.Scratch(min(width, m.Size) * step)
	}
	started := 0
	for round := range m.Size {
		peer := m.partner(round)
		if peer == m.Rank {
			copy(blocks.Of(dst, peer), blocks.Of(src, peer))
			continue
		}
		for at := 0; at == 0 || at < n; at += max(step, 1) {
			data := window(blocks.Of(src, peer), at, step)
			if staging != nil {
				data = append(staging[started*step:][:0], data...)
			}
			m.Recv(peer, window(blocks.Of(dst, peer), at, step))
			m.Send(peer, data)
			if started = (started + 1) % width; started == 0 && !m.Wait() {
				return
			}
		}
	}
	m.Wait()
}

// partner pairs the members so that each meets every other in one of Size
// rounds, and none is anyone else's partner meanwhile.
func (m *Member) partner(round int) int { return m.wrap(round - m.Rank) }

// AlltoallInto is like Alltoall for blocks of any lengths that lie anywhere.
// Dst[i] may be src[i]; nothing else overlaps. Members that are sure of the
// lengths all set skipEmpty; otherwise an empty block is checked like any.
func (m *Member) AlltoallInto(dst, src [][]byte, skipEmpty bool) {
	for round := range m.Size {
		peer := m.partner(round)
		data, inPlace := src[peer], same(dst[peer], src[peer])
		if peer == m.Rank {
			copy(dst[peer], data)
			continue
		}
		if inPlace {
			data = append(m.Scratch(len(data))[:0], data...)
		}
		if len(dst[peer]) > 0 || !skipEmpty {
			m.Recv(peer, dst[peer])
		}
		if len(data) > 0 || !skipEmpty {
			m.Send(peer, data)
		}
		if (inPlace || round%batch == batch-1) && !m.Wait() {
			return
		}
	}
	m.Wait()
}

// bruck indexes blocks by how far they have to go, and at step d forwards by d
// all whose index has that bit.
func (m *Member) bruck(dst, src []byte, n int) {
	scratch, blocks := m.Scratch(2*len(src)), EqualBlocks(n)
	held, out, in := scratch[:len(src)], scratch[len(src):], scratch[len(src)+m.Size/2*n:]
	copy(held[copy(held, src[m.Rank*n:]):], src)
	for d := 1; d < m.Size; d *= 2 {
		length := 0
		for i := d; i < m.Size; i += 2 * d {
			length += copy(out[length:], blocks.span(held, i, min(i+d, m.Size)))
		}
		if !m.swap(m.wrap(m.Rank+d), out[:length], m.wrap(m.Rank-d), in[:length]) {
			return
		}
		for i, at := d, 0; i < m.Size; i += 2 * d {
			at += copy(blocks.span(held, i, min(i+d, m.Size)), in[at:])
		}
	}
	for i := range m.Size {
		copy(blocks.Of(dst, m.wrap(m.Rank-i)), blocks.Of(held, i))
	}
}

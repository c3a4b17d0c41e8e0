package algorithm

// Short rooted collectives, in one hand-off through the team's [Rings].

func (m *Member) bcastInRings(buf []byte, root int) {
	if m.Rank == root {
		m.Produce(Everyone, buf)
	} else {
		m.Consume(root, buf)
	}
}

// reduceInRings has the root reduce all the operands, along the reduction tree.
func (m *Member) reduceInRings(dst, src []byte, root int) {
	if m.Rank != root {
		m.Produce(root, src)
		return
	}
	n := len(src)
	if m.Size == 2 { // which needs no cell for its own operand
		theirs := m.placeForOperand(dst, src, m.Scratch(n), root == 0)
		if root == 0 {
			src = m.stageLower(dst, src)
		}
		if m.Consume(1-root, theirs) {
			m.merge(dst, src, theirs, root == 0)
		}
		return
	}
	cells := m.Scratch(n * m.Size)
	m.Copy(cell(cells, root, n), src)
	if m.Consume(Everyone, cells) {
		m.Copy(dst, m.foldCells(cells, n))
	}
}

func (m *Member) gatherInRings(dst, src []byte, root int) {
	if m.Rank != root {
		m.Produce(root, src)
		return
	}
	m.Copy(cell(dst, root, len(src)), src) // first, since src may lie in another block
	m.Consume(Everyone, dst)
}

// scatterInRings gives every member all the blocks.
func (m *Member) scatterInRings(dst, src []byte, root int) {
	var ok bool
	if m.Rank == root {
		ok = m.Produce(Everyone, src)
	} else {
		src = m.Scratch(len(dst) * m.Size)
		ok = m.Consume(root, src)
	}
	if ok {
		m.Copy(dst, cell(src, m.Rank, len(dst)))
	}
}

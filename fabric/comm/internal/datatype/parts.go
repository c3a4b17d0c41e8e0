package datatype

// Parts are a buffer of Count elements, and a layout into it for each member of a team. A nil
// layout selects nothing.
type Parts struct {
	Bytes           []byte
	Count, ElemSize int
	Layouts         []*Layout
}

// Check returns why a member's layout does not suit the buffer, or nil.
func (p *Parts) Check(member int, receiving bool) error {
	if p.Layouts[member] == nil {
		return nil
	}
	return p.Layouts[member].check(p.Count, p.ElemSize, receiving)
}

// Of returns a member's part, whose layout has passed Check.
func (p *Parts) Of(member int) View {
	if p.Layouts[member] == nil {
		return View{}
	}
	v := View{Bytes: p.Bytes}
	v.narrow(p.Layouts[member], p.ElemSize)
	return v
}

// Size returns the bytes in all the parts.
func (p *Parts) Size() (total int) {
	for _, l := range p.Layouts {
		total = MulAdd(l.Len(), p.ElemSize, total)
	}
	return total
}

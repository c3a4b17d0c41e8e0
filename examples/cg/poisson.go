package main

// poisson is the equation −∇²u = f on size × size points inside the unit square,
// with u = 0 on its edge. The points are numbered row by row.
type poisson struct{ size int }

// row returns the five-point stencil about a point.
func (p poisson) row(i int) []entry {
	entries := []entry{{i, i, 4}}
	y, x := i/p.size, i%p.size
	for _, n := range [][2]int{{y - 1, x}, {y, x - 1}, {y, x + 1}, {y + 1, x}} {
		if min(n[0], n[1]) >= 0 && max(n[0], n[1]) < p.size {
			entries = append(entries, entry{i, n[0]*p.size + n[1], -1})
		}
	}
	return entries
}

// at returns the right-hand side and the solution at a point, or zeros past the
// last. The solution is quadratic each way, so the stencil is exact for it.
func (p poisson) at(i int) (b, u float64) {
	if i >= p.size*p.size {
		return 0, 0
	}
	h := 1 / float64(p.size+1)
	y, x := h*float64(i/p.size+1), h*float64(i%p.size+1)
	return 32 * h * h * (x*(1-x) + y*(1-y)), 16 * x * (1 - x) * y * (1 - y)
}

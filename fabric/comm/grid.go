package comm

import (
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Grid arranges a team's ranks in a row-major Cartesian grid. It involves no
// communication, and never changes.
type Grid struct {
	rank     int
	dims     []int
	periodic []bool
}

// NewGrid arranges t in a grid with these dimensions, whose product must be its
// size. Zeros in dims are chosen to be as near to each other as they can, the
// largest first. Periodic says which dimensions wrap round; nil means none.
// Dimensions that cannot fit give [ErrInvalid].
func NewGrid(t *Team, dims []int, periodic []bool) (*Grid, error) {
	g := &Grid{rank: t.Rank(), dims: slices.Clone(dims), periodic: make([]bool, len(dims))}
	err := errs.ErrNilTeam
	if t.Job() != nil {
		worker := t.core().Worker()
		worker.Lock()
		err = t.core().CheckOpenLocked()
		worker.Unlock()
	}
	switch {
	case err != nil:
	case len(dims) == 0:
		err = errs.Invalidf("there are no dimensions")
	case len(periodic) != 0 && len(periodic) != len(dims):
		err = errs.Invalidf("dims has %d entries, and periodic has %d", len(dims), len(periodic))
	case !fillDims(g.dims, t.Size()):
		err = errs.Invalidf("dimensions %v do not fit %d ranks", dims, t.Size())
	}
	if err != nil {
		return nil, t.core().Wrap("new grid", err)
	}
	copy(g.periodic, periodic)
	return g, nil
}

// fillDims replaces the zeros so that the product is size, if that can be done.
func fillDims(dims []int, size int) bool {
	free := 0
	for _, n := range dims {
		switch {
		case n == 0:
			free++
		case n < 0 || size%n != 0:
			return false
		default:
			size /= n
		}
	}
	factors, ok := balance(size, free, size)
	for i, n := range dims {
		if n == 0 && ok {
			dims[i], factors = factors[0], factors[1:]
		}
	}
	return ok
}

// balance returns count factors of n, none over limit, in descending order. The
// first is as small as it can be, then the second, and so on.
func balance(n, count, limit int) ([]int, bool) {
	if n == 1 || count == 0 {
		return slices.Repeat([]int{1}, count), n == 1
	}
	for first := 2; first <= min(n, limit); first++ {
		if n%first == 0 {
			if rest, ok := balance(n/first, count-1, first); ok {
				return append([]int{first}, rest...), true
			}
		}
	}
	return nil, false
}

// Dims returns the length of each dimension.
func (g *Grid) Dims() []int { return slices.Clone(g.shape()) }

// shape gives the nil grid, which comes with NewGrid's error, no dimensions.
func (g *Grid) shape() []int {
	if g == nil {
		return nil
	}
	return g.dims
}

// Coords returns the caller's coordinates.
func (g *Grid) Coords() []int {
	if g == nil {
		return nil
	}
	coords, rest := make([]int, len(g.dims)), g.rank
	for i, n := range slices.Backward(g.dims) {
		coords[i], rest = rest%n, rest/n
	}
	return coords
}

// RankAt returns the rank at these coordinates. It returns [ProcNull] past an
// edge that does not wrap, and for the wrong number of coordinates.
func (g *Grid) RankAt(coords ...int) int {
	if g == nil || len(coords) != len(g.dims) {
		return ProcNull
	}
	rank := 0
	for i, c := range coords {
		n := g.dims[i]
		if g.periodic[i] {
			c = (c%n + n) % n
		}
		if c < 0 || c >= n {
			return ProcNull
		}
		rank = rank*n + c
	}
	return rank
}

// Shift returns the ranks disp steps behind and ahead of the caller along a
// dimension: whom it receives from and sends to when all data moves by disp.
// Each is [ProcNull] past an edge, or if there is no such dimension.
func (g *Grid) Shift(dim, disp int) (src, dst int) {
	if dim < 0 || dim >= len(g.shape()) {
		return ProcNull, ProcNull
	}
	if n := g.dims[dim]; g.periodic[dim] {
		disp %= n
	} else {
		disp = min(max(disp, -n), n)
	}
	coords := g.Coords()
	own := coords[dim]
	coords[dim] = own - disp
	src = g.RankAt(coords...)
	coords[dim] = own + disp
	return src, g.RankAt(coords...)
}

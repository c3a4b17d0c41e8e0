package comm

import (
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Grid arranges a team's ranks in a row-major Cartesian grid. It involves no
// communication, and never changes.
type Grid struct {
	rank     int
	dims     []int
	periodic []bool
	misuse   *misuseLog
}

// A misuseLog warns of a grid's first bad argument. Its ProcNull would otherwise turn off a halo
// exchange in silence, and a warning for each would flood the log from a loop.
type misuseLog struct {
	logger *slog.Logger
	team   string
	warned atomic.Bool
}

func (g *Grid) warn(message, key string, value int) {
	if g != nil && g.misuse != nil && !g.misuse.warned.Swap(true) {
		g.misuse.logger.Warn(message, key, value, "dimensions", len(g.dims), "team", g.misuse.team)
	}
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
		err = t.core().CheckNotShutLocked()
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
	g.misuse = &misuseLog{logger: t.core().Job().Logger(), team: t.String()}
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
	return g.CoordsOf(g.rank)
}

// CoordsOf returns a member's coordinates, or nil if there is no such member.
func (g *Grid) CoordsOf(rank int) []int {
	if len(g.shape()) == 0 || rank < 0 {
		return nil
	}
	coords, rest := make([]int, len(g.dims)), rank
	for i, n := range slices.Backward(g.dims) {
		coords[i], rest = rest%n, rest/n
	}
	if rest > 0 {
		return nil
	}
	return coords
}

// RankAt returns the rank at these coordinates, or [ProcNull] past an edge that
// does not wrap. The wrong number of coordinates gives ProcNull too, and the
// grid's first such mistake is logged as a warning.
func (g *Grid) RankAt(coords ...int) int {
	if g == nil || len(coords) != len(g.dims) {
		g.warn("RankAt has the wrong number of coordinates, and returns ProcNull", "coordinates", len(coords))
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
// Each is [ProcNull] past an edge. Both are if there is no such dimension, with
// a warning as from [Grid.RankAt].
func (g *Grid) Shift(dim, disp int) (src, dst int) {
	if dim < 0 || dim >= len(g.shape()) {
		g.warn("Shift names no dimension of the grid, and returns ProcNull", "dim", dim)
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

// Partition divides n things into parts whose lengths differ by at most one, the longer first, and
// returns where part i starts and its length. It returns 0, 0 if n is negative or there is no part i.
func Partition(n, parts, i int) (start, length int) {
	if n < 0 || i < 0 || i >= parts {
		return 0, 0
	}
	length, longer := n/parts, n%parts
	start = i*length + min(i, longer)
	if i < longer {
		length++
	}
	return start, length
}

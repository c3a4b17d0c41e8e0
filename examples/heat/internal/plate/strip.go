package plate

import (
	"context"
	"math"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A Strip is one rank's rows of the plate, inside a border one cell wide. The
// border's first and last rows are the halo: copies of the neighbours' edge
// rows. Where there is no neighbour, the border stays at room temperature.
type Strip struct {
	now, before [][]float64
	heated      []heatedCell
}

// A heatedCell is held at its temperature.
type heatedCell struct {
	y, x        int
	temperature float64
}

// NewStrip returns a rank's share of a plate of size × size cells, before the first step.
func NewStrip(size, rank, ranks int) *Strip {
	first, rows := comm.Partition(size, ranks, rank)
	s := new(Strip)
	for range rows + 2 {
		s.now = append(s.now, slices.Repeat([]float64{Room}, size+2))
		s.before = append(s.before, slices.Repeat([]float64{Room}, size+2))
	}
	for y := first; y < first+rows; y++ {
		for x := range size {
			if t, ok := HeaterAt(y, x, size); ok {
				s.heated = append(s.heated, heatedCell{y - first + 1, x + 1, t})
			}
		}
	}
	s.heat()
	return s
}

// Exchange refreshes the halo. All four transfers start before any is waited
// for, so no rank can block another.
func (s *Strip) Exchange(ctx context.Context, team *comm.Team) error {
	// A message to or from ProcNull completes at once, and does nothing.
	above, below := team.Rank()-1, team.Rank()+1
	if above < 0 {
		above = comm.ProcNull
	}
	if below == team.Size() {
		below = comm.ProcNull
	}
	const tag = 0
	last := len(s.now) - 2
	return comm.WaitAll(ctx,
		comm.Irecv(team, s.now[0], above, tag),
		comm.Irecv(team, s.now[last+1], below, tag),
		comm.Isend(team, s.now[1], above, tag),
		comm.Isend(team, s.now[last], below, tag),
	)
}

// Step makes each cell the mean of itself and its four neighbours.
func (s *Strip) Step() {
	s.now, s.before = s.before, s.now
	for y := 1; y < len(s.now)-1; y++ {
		smooth(s.now[y], s.before[y-1], s.before[y], s.before[y+1], 0.2)
	}
	s.heat()
}

// smooth makes one row. Inlined, its loop would run short of registers. The weight is an
// argument so that it stays in one: the compiler would load a constant for every cell.
//
//go:noinline
func smooth(next, up, row, down []float64, weight float64) {
	// Slices of one length spare the loop its bounds checks.
	n := len(row) - 2
	left, right := row[:n], row[2:][:n]
	next, up, row, down = next[1:][:n], up[1:][:n], row[1:][:n], down[1:][:n]
	for x := range next {
		next[x] = (row[x] + left[x] + right[x] + up[x] + down[x]) * weight
	}
}

func (s *Strip) heat() {
	for _, c := range s.heated {
		s.now[c.y][c.x] = c.temperature
	}
}

// Change is the most that a cell changed in the last step.
func (s *Strip) Change() float64 {
	most := 0.0
	for y := 1; y < len(s.now)-1; y++ {
		for x, t := range s.now[y] {
			most = max(most, math.Abs(t-s.before[y][x]))
		}
	}
	return most
}

// Cells returns the strip without its border, row after row.
func (s *Strip) Cells() []float64 {
	var cells []float64
	for _, row := range s.now[1 : len(s.now)-1] {
		cells = append(cells, row[1:len(row)-1]...)
	}
	return cells
}

// SetRow gives temperatures to the strip's row number i, counting from 0.
func (s *Strip) SetRow(i int, cells []float64) { copy(s.now[i+1][1:], cells) }

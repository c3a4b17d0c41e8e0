package main

import (
	"context"
	"math"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A strip is one rank's rows of the plate, inside a border one cell wide. The
// border's first and last rows are the halo: copies of the neighbours' edge
// rows. Where there is no neighbour, the border stays at room temperature.
type strip struct {
	now, before [][]float64
	heated      []heatedCell
}

// A heatedCell is held at its temperature.
type heatedCell struct {
	y, x        int
	temperature float64
}

func newStrip(size, rank, ranks int) *strip {
	first, end := rank*size/ranks, (rank+1)*size/ranks
	s := new(strip)
	for range end - first + 2 {
		s.now = append(s.now, slices.Repeat([]float64{room}, size+2))
		s.before = append(s.before, slices.Repeat([]float64{room}, size+2))
	}
	for y := first; y < end; y++ {
		for x := range size {
			if t, ok := heaterAt(y, x, size); ok {
				s.heated = append(s.heated, heatedCell{y - first + 1, x + 1, t})
			}
		}
	}
	s.heat()
	return s
}

// exchange refreshes the halo. All four transfers start before any is waited
// for, so no rank can block another.
func (s *strip) exchange(ctx context.Context, world *comm.Team) error {
	// A message to or from ProcNull completes at once, and does nothing.
	above, below := world.Rank()-1, world.Rank()+1
	if above < 0 {
		above = comm.ProcNull
	}
	if below == world.Size() {
		below = comm.ProcNull
	}
	const tag = 0
	last := len(s.now) - 2
	return comm.WaitAll(ctx,
		comm.Irecv(world, s.now[0], above, tag),
		comm.Irecv(world, s.now[last+1], below, tag),
		comm.Isend(world, s.now[1], above, tag),
		comm.Isend(world, s.now[last], below, tag),
	)
}

// step makes each cell the mean of itself and its four neighbours.
func (s *strip) step() {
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

func (s *strip) heat() {
	for _, c := range s.heated {
		s.now[c.y][c.x] = c.temperature
	}
}

// change is the most that a cell changed in the last step.
func (s *strip) change() float64 {
	most := 0.0
	for y := 1; y < len(s.now)-1; y++ {
		for x, t := range s.now[y] {
			most = max(most, math.Abs(t-s.before[y][x]))
		}
	}
	return most
}

// cells returns the strip without its border, row after row.
func (s *strip) cells() []float64 {
	var cells []float64
	for _, row := range s.now[1 : len(s.now)-1] {
		cells = append(cells, row[1:len(row)-1]...)
	}
	return cells
}

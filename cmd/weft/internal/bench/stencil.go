package bench

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

// stencil is a step of the heat example: a halo exchange, and then the mean of
// five cells over a strip of a square plate. The figure's size is that of a row.
func stencil(r *rank, f Figure) (float64, error) {
	side, ranks := f.Bytes/word, r.world.Size()
	rows, width := max(side/ranks, 1), side+2
	now, before := aligned[float64]((rows+2)*width), aligned[float64]((rows+2)*width)
	row := func(cells []float64, y int) []float64 { return cells[y*width:][:width] }
	// Cells on this slope keep their values. The halo rows start at zero instead, so the
	// slope survives only if the exchange works.
	slope := func(y int) float64 { return float64(r.id*rows + y) }
	above, below := r.id-1, r.id+1
	if above < 0 {
		above = comm.ProcNull
	}
	if below == ranks {
		below = comm.ProcNull
	}
	for y := range rows + 2 {
		if (y > 0 || above == comm.ProcNull) && (y <= rows || below == comm.ProcNull) {
			for x := range width {
				row(now, y)[x], row(before, y)[x] = slope(y), slope(y)
			}
		}
	}

	mean, err := r.measure(ranks, repeated(func() error {
		err := comm.WaitAll(r.ctx,
			comm.Irecv(r.world, row(now, 0), above, 0), comm.Irecv(r.world, row(now, rows+1), below, 0),
			comm.Isend(r.world, row(now, 1), above, 0), comm.Isend(r.world, row(now, rows), below, 0))
		now, before = before, now
		for y := 1; y <= rows; y++ {
			smooth(row(now, y), row(before, y-1), row(before, y), row(before, y+1), 0.2)
		}
		return err
	}))
	for y := 1; y <= rows && err == nil; y++ {
		if got := row(now, y)[width/2]; got < slope(y)-1e-3 || got > slope(y)+1e-3 {
			err = fmt.Errorf("row %d is at %v, not %v", y, got, slope(y))
		}
	}
	return mean, err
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

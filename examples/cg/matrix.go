package main

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A matrix is one rank's block of a sparse square matrix.
//
// A vector is cut into equal pieces, one for each rank in order, and padded with
// zeros. A block maps the pieces of the ranks in its column of the grid to the
// pieces of those in its row.
type matrix struct {
	order, piece int // the lengths of a vector and of a piece
	row, column  *comm.Team
	entries      []entry
	in, out      []float64 // the pieces of the column and of the row
}

// An entry adds value times element from of a vector to element to of another.
type entry struct {
	to, from int
	value    float64
}

// newMatrix is collective. The function gives the entries of a row of the whole.
func newMatrix(ctx context.Context, world *comm.Team, order int, entriesOf func(row int) []entry) (*matrix, error) {
	grid, err := comm.NewGrid(world, []int{0, 0}, nil)
	if err != nil {
		return nil, err
	}
	y, x := grid.Coords()[0], grid.Coords()[1]
	m := &matrix{order: order, piece: (order + world.Size() - 1) / world.Size()}
	if m.row, err = world.Split(ctx, y, x); err != nil {
		return nil, err
	}
	if m.column, err = world.Split(ctx, x, y); err != nil {
		return nil, err
	}
	m.in, m.out = make([]float64, m.column.Size()*m.piece), make([]float64, m.row.Size()*m.piece)

	first := grid.RankAt(y, 0) * m.piece
	for i := first; i < min(first+len(m.out), order); i++ {
		for _, e := range entriesOf(i) {
			if member, ok := m.column.RankOf(e.from / m.piece); ok {
				m.entries = append(m.entries, entry{e.to - first, member*m.piece + e.from%m.piece, e.value})
			}
		}
	}
	return m, nil
}

// multiply sets dst to the matrix times src. It is collective, and both are this
// rank's pieces.
func (m *matrix) multiply(ctx context.Context, dst, src []float64) error {
	if err := comm.Allgather(ctx, m.column, m.in, src); err != nil {
		return err
	}
	clear(m.out)
	for _, e := range m.entries {
		m.out[e.to] += e.value * m.in[e.from]
	}
	return comm.ReduceScatter(ctx, m.row, dst, m.out, comm.Sum)
}

package main

// Boxes of cells, and how the ranks divide one among themselves.

import (
	"fmt"
	"iter"

	"github.com/weft-hpc/weft/fabric/comm"
)

// The axes. An array is row-major, so cells that are neighbours along z are adjacent in it.
const axisX, axisY, axisZ = 0, 1, 2

// A shape is a number of cells along each axis.
type shape [3]int

func (s shape) cells() int     { return s[axisX] * s[axisY] * s[axisZ] }
func (s shape) String() string { return fmt.Sprintf("%dx%dx%d", s[axisX], s[axisY], s[axisZ]) }

// A point is a cell's coordinates in the whole field.
type point [3]int

// A box is the cells from a corner on. It may be empty.
type box struct {
	corner point
	size   shape
}

// index returns where a point is in an array of the box's cells.
func (b box) index(p point) (i int) {
	for axis := range p {
		i = i*b.size[axis] + p[axis] - b.corner[axis]
	}
	return i
}

// points yields the box's points, in the order of its array.
func (b box) points() iter.Seq[point] {
	return func(yield func(point) bool) {
		for x := range b.size[axisX] {
			for y := range b.size[axisY] {
				for z := range b.size[axisZ] {
					if !yield(point{b.corner[axisX] + x, b.corner[axisY] + y, b.corner[axisZ] + z}) {
						return
					}
				}
			}
		}
	}
}

// face returns the box's first layer across an axis, where its lines along that axis start.
func (b box) face(axis int) box {
	b.size[axis] = min(b.size[axis], 1)
	return b
}

// withHalo returns the box with one more cell on every side.
func (b box) withHalo() box {
	for axis := range b.size {
		b.corner[axis]--
		b.size[axis] += 2
	}
	return b
}

func (b box) intersect(other box) (both box) {
	for axis := range b.size {
		end := min(b.corner[axis]+b.size[axis], other.corner[axis]+other.size[axis])
		both.corner[axis] = max(b.corner[axis], other.corner[axis])
		both.size[axis] = max(end-both.corner[axis], 0)
	}
	return both
}

// layoutIn selects the box from an array of a larger one's cells. It is nil if the box is empty.
func (b box) layoutIn(array box) *comm.Layout {
	if b.size.cells() == 0 {
		return nil
	}
	var starts [3]int
	for axis := range starts {
		starts[axis] = b.corner[axis] - array.corner[axis]
	}
	return comm.Subarray(array.size[:], b.size[:], starts[:])
}

// A division gives each rank of a grid a box of a field. They differ by at most a cell along each axis.
type division struct {
	field shape
	grid  *comm.Grid
}

// divide cuts a field along every axis but those that are to stay whole.
func divide(team *comm.Team, field shape, whole ...int) (division, error) {
	dims := make([]int, len(field))
	for _, axis := range whole {
		dims[axis] = 1
	}
	grid, err := comm.NewGrid(team, dims, nil)
	return division{field, grid}, err
}

func (d division) boxOf(rank int) (b box) {
	dims := d.grid.Dims()
	for axis, i := range d.grid.CoordsOf(rank) {
		b.corner[axis], b.size[axis] = comm.Partition(d.field[axis], dims[axis], i)
	}
	return b
}

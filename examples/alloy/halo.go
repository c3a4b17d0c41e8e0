package main

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm"
)

// directions holds the 27 offsets from a cell or a block to its neighbours and itself.
var directions = box{size: shape{1, 1, 1}}.withHalo()

// A halo is the messages that fill the layer round a rank's block from its 26 neighbours.
type halo []*comm.Persistent

// newHalo prepares them for an array of the block's cells and that layer's.
func newHalo(team *comm.Team, blocks division, array []float64) (h halo) {
	block := blocks.boxOf(team.Rank())
	if block.size.cells() == 0 {
		return nil
	}
	// One rank may be the neighbour on several sides, so the tag is the direction of travel.
	for d := range directions.points() {
		if d == (point{}) {
			continue
		}
		peer, opposite := blocks.neighbour(d), point{-d[axisX], -d[axisY], -d[axisZ]}
		inside, outside := block.border(d)
		h = append(h,
			comm.RecvInit(team, array, peer, directions.index(opposite), outside.layoutIn(block.withHalo())),
			comm.SendInit(team, array, peer, directions.index(d), inside.layoutIn(block.withHalo())))
	}
	return h
}

func (h halo) exchange(ctx context.Context) error {
	if err := comm.StartAll(h...); err != nil {
		return err
	}
	return comm.FinishAll(ctx, h...)
}

// border returns the face, edge or corner of the box that lies in a direction, and the cells just beyond it.
func (b box) border(direction point) (inside, outside box) {
	inside, outside = b, b
	for axis, d := range direction {
		if d > 0 {
			inside.corner[axis] += b.size[axis] - 1
		}
		if d != 0 {
			outside.corner[axis] = inside.corner[axis] + d
			inside.size[axis], outside.size[axis] = 1, 1
		}
	}
	return inside, outside
}

// neighbour returns the rank whose box is next to the caller's in a direction, in a periodic field.
func (d division) neighbour(direction point) int {
	coords := d.grid.Coords()
	for axis, ranks := range d.grid.Dims() {
		n := min(ranks, d.field[axis]) // any further ranks have no cells
		coords[axis] = (coords[axis] + direction[axis] + n) % n
	}
	return d.grid.RankAt(coords...)
}

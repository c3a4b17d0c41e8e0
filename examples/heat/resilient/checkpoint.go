package main

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/examples/heat/internal/plate"
	"github.com/weft-hpc/weft/fabric/comm"
)

// A checkpoint is one rank's part of the plate after some step: its own rows, and
// those of the rank whose partner it is.
type checkpoint struct {
	step int
	rows map[int][]float64 // by their numbers in the plate
}

// save makes a checkpoint. A rank's partner is half way round the team, and so on
// another host if the hosts have equal blocks of ranks.
func save(ctx context.Context, team *comm.Team, strip *plate.Strip, size, step int) (*checkpoint, error) {
	const tag = 1
	ranks := team.Size()
	partner, ward := (team.Rank()+ranks/2)%ranks, (team.Rank()+ranks-ranks/2)%ranks
	_, wardRows := comm.Partition(size, ranks, ward)
	own, held := strip.Cells(), make([]float64, wardRows*size)
	if _, err := comm.Sendrecv(ctx, team, own, partner, tag, held, ward, tag); err != nil {
		return nil, err
	}
	c := &checkpoint{step, map[int][]float64{}}
	for rank, cells := range map[int][]float64{team.Rank(): own, ward: held} {
		first, rows := comm.Partition(size, ranks, rank)
		for i := range rows {
			c.rows[first+i] = cells[i*size:][:size]
		}
	}
	return c, nil
}

// restore shares out the checkpoint's rows over a new team, and returns this rank's
// strip and its step. If a rank and its partner have both died, that is step 0.
func (c *checkpoint) restore(ctx context.Context, team *comm.Team, size int) (*plate.Strip, int, error) {
	send := map[int][]float64{} // each row follows its number
	for rank := range team.Size() {
		first, rows := comm.Partition(size, team.Size(), rank)
		for y := first; y < first+rows; y++ {
			if row := c.rows[y]; row != nil {
				send[rank] = append(append(send[rank], float64(y)), row...)
			}
		}
	}
	received, err := comm.Exchange(ctx, team, send)
	if err != nil {
		return nil, 0, err
	}

	strip := plate.NewStrip(size, team.Rank(), team.Size())
	first, rows := comm.Partition(size, team.Size(), team.Rank())
	found := make([]bool, rows)
	for _, cells := range received {
		for row := range slices.Chunk(cells, 1+size) {
			i := int(row[0]) - first
			strip.SetRow(i, row[1:])
			found[i] = true
		}
	}
	step := []int{c.step}
	if slices.Contains(found, false) {
		step[0] = 0
	}
	if err := comm.Allreduce(ctx, team, step, step, comm.Min); err != nil {
		return nil, 0, err
	}
	if step[0] == 0 {
		strip = plate.NewStrip(size, team.Rank(), team.Size())
	}
	return strip, step[0], nil
}

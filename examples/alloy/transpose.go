package main

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A transpose moves a field from one division to another, and back. What two ranks trade is the
// intersection of their boxes.
type transpose[T any] struct {
	team          *comm.Team
	before, after []T
	leaving       []*comm.Layout // by rank, in before
	arriving      []*comm.Layout // by rank, in after
}

// A share is a rank's part of a field: an array of some box's cells, which covers the rank's own box.
type share[T any] struct {
	division
	extent box
	cells  []T
}

func newShare[T any](d division, extent box) share[T] {
	return share[T]{d, extent, make([]T, extent.size.cells())}
}

func newTranspose[T any](team *comm.Team, from, to share[T]) transpose[T] {
	t := transpose[T]{team: team, before: from.cells, after: to.cells}
	had, gets := from.boxOf(team.Rank()), to.boxOf(team.Rank())
	for peer := range team.Size() {
		t.leaving = append(t.leaving, had.intersect(to.boxOf(peer)).layoutIn(from.extent))
		t.arriving = append(t.arriving, gets.intersect(from.boxOf(peer)).layoutIn(to.extent))
	}
	return t
}

func (t transpose[T]) forward(ctx context.Context) error {
	return comm.Alltoallw(ctx, t.team, t.after, t.before, t.arriving, t.leaving)
}

func (t transpose[T]) back(ctx context.Context) error {
	return comm.Alltoallw(ctx, t.team, t.before, t.after, t.leaving, t.arriving)
}

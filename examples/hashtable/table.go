package main

import (
	"context"
	"errors"
	"iter"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A table maps keys to counts. Its slots are spread over the members of a team,
// and any member reaches any slot with no call by the one that holds it.
//
// Atomics are not atomic against gets, so the table is used in phases: all ranks
// add, then all call fence, and then all may get.
type table struct {
	window       *comm.Window[int64]
	ranks, slots int // slots is for each rank
}

// A slot is two elements of the window: a key, and then its count.
const (
	slotSize = 2
	unused   = 0 // the key of a fresh slot, and so of no entry
)

var errFull = errors.New("the table is full")

// newTable makes a table with room for n keys. It is collective.
func newTable(ctx context.Context, team *comm.Team, n int) (*table, error) {
	slots := (n + team.Size() - 1) / team.Size()
	window, err := comm.NewWindow[int64](ctx, team, slots*slotSize)
	return &table{window, team.Size(), slots}, err
}

// probe yields the rank and offset of every slot, starting from the key's hash.
func (t *table) probe(key int64) iter.Seq2[int, int] {
	return func(yield func(rank, off int) bool) {
		all := t.ranks * t.slots
		start := int(uint64(key) * 0x9e3779b97f4a7c15 >> 32) // Fibonacci hashing
		for i := range all {
			slot := (start + i) % all
			if !yield(slot/t.slots, slot%t.slots*slotSize) {
				return
			}
		}
	}
}

// add adds n to a key's count. Of ranks that race for a slot, one claims it, and
// the others learn whose key it holds.
func (t *table) add(ctx context.Context, key, n int64) error {
	for rank, off := range t.probe(key) {
		old, err := comm.CompareAndSwap(ctx, t.window, rank, off, unused, key)
		if err != nil {
			return err
		}
		if old == unused || old == key {
			return comm.Accumulate(ctx, t.window, []int64{n}, rank, off+1, comm.AccumSum)
		}
	}
	return errFull
}

// fence ends a phase. It is collective.
func (t *table) fence(ctx context.Context) error { return t.window.Fence(ctx) }

// get returns a key's count, which is zero if it was never added to.
func (t *table) get(ctx context.Context, key int64) (int64, error) {
	slot := make([]int64, slotSize)
	for rank, off := range t.probe(key) {
		if err := t.window.Get(ctx, slot, rank, off); err != nil {
			return 0, err
		}
		if slot[0] == key || slot[0] == unused {
			return slot[1], nil
		}
	}
	return 0, nil
}

// free is collective.
func (t *table) free(ctx context.Context) error { return t.window.Free(ctx) }

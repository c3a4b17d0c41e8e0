// Bfs finds by breadth-first search how many flips it takes to sort a stack of
// pancakes, where a flip turns over any number of them from the top.
//
//	weft run -n 4 ./examples/bfs [-pancakes 9]
//
// Each order of the stack is a vertex, and belongs to the rank that its hash
// names. A rank posts the neighbours of its frontier to their owners, where a
// handler keeps those that are new. Nobody knows how many posts to expect, so a
// level ends with Quiesce.
//
// The search must reach every order, at the depth that is known for that stack.
package main

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm"
)

// mostFlips is what the worst order of each size of stack needs.
var mostFlips = [...]int{1: 0, 1, 3, 4, 5, 7, 8, 9, 10, 11, 13}

const (
	visit     = 0       // the id of the handler, whose payload is stacks end to end
	batchSize = 8 << 10 // bytes worth a post
)

func main() {
	pancakes := flag.Int("pancakes", 9, "`height` of the stack")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, *pancakes, os.Stdout)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, pancakes int, out io.Writer) error {
	if pancakes < 1 || pancakes >= len(mostFlips) {
		return fmt.Errorf("-pancakes %d: want 1 to %d", pancakes, len(mostFlips)-1)
	}
	sorted, orders := make([]byte, pancakes), 1
	for i := range sorted {
		sorted[i], orders = byte(i), orders*(i+1)
	}
	levels, err := search(ctx, world, sorted)
	if err != nil || world.Rank() != 0 {
		return err
	}
	reached := 0
	for flips, n := range levels {
		fmt.Fprintf(out, "%2d flips: %d\n", flips, n)
		reached += n
	}
	if reached != orders || len(levels)-1 != mostFlips[pancakes] {
		return fmt.Errorf("the search should reach %d orders in %d flips", orders, mostFlips[pancakes])
	}
	_, err = fmt.Fprintln(out, "verified")
	return err
}

// search returns how many stacks lie at each distance from the start.
func search(ctx context.Context, world *comm.Team, start []byte) (levels []int, err error) {
	// Handlers run one at a time, and before Quiesce returns, so these need no lock.
	seen, found := map[string]bool{}, []string(nil)
	keep := func(_ context.Context, _ int, stacks []byte) error {
		for stack := range slices.Chunk(stacks, len(start)) {
			if !seen[string(stack)] {
				s := string(stack)
				seen[s], found = true, append(found, s)
			}
		}
		return nil
	}
	if err := world.Handle(visit, keep); err != nil {
		return nil, err
	}
	if world.Rank() == 0 {
		if err := world.Post(ctx, owner(world, start), visit, start); err != nil {
			return nil, err
		}
	}

	for {
		if err := world.Quiesce(ctx); err != nil {
			return nil, err
		}
		// The allreduce also keeps a faster rank from posting the next level
		// until every rank has taken this one.
		frontier, count := found, []int{len(found)}
		found = nil
		if err := comm.Allreduce(ctx, world, count, count, comm.Sum); err != nil || count[0] == 0 {
			return levels, err
		}
		levels = append(levels, count[0])
		if err := expand(ctx, world, frontier); err != nil {
			return nil, err
		}
	}
}

// expand posts every flip of every stack to its owner.
func expand(ctx context.Context, world *comm.Team, stacks []string) error {
	batches := make([][]byte, world.Size())
	var flipped []byte
	for _, stack := range stacks {
		for top := 2; top <= len(stack); top++ {
			flipped = append(flipped[:0], stack...)
			slices.Reverse(flipped[:top])
			rank := owner(world, flipped)
			batches[rank] = append(batches[rank], flipped...)
			if len(batches[rank]) >= batchSize {
				if err := world.Post(ctx, rank, visit, batches[rank]); err != nil {
					return err
				}
				batches[rank] = batches[rank][:0] // Post has made a copy
			}
		}
	}
	for rank, batch := range batches {
		if err := world.Post(ctx, rank, visit, batch); err != nil {
			return err
		}
	}
	return nil
}

func owner(world *comm.Team, stack []byte) int {
	return int(crc32.ChecksumIEEE(stack)) % world.Size()
}

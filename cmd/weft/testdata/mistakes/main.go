// Mistakes makes the one that its argument names. Its output is in
// docs/debugging.md.
package main

import (
	"context"
	"os"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

func main() {
	comm.Main(map[string]comm.Body{
		"deadlock": deadlock, "tag": wrongTag, "mismatch": mismatch, "death": death, "buffering": buffering,
	}[os.Args[1]])
}

// Ranks 0 and 1 both receive first, and the others wait for them in a barrier.
func deadlock(ctx context.Context, world *comm.Team) error {
	if me := world.Rank(); me < 2 {
		halo := make([]float64, 4)
		if _, err := comm.Recv(ctx, world, halo, 1-me, 0); err != nil {
			return err
		}
		if err := comm.Send(ctx, world, halo, 1-me, 0); err != nil {
			return err
		}
	}
	return comm.Barrier(ctx, world)
}

func wrongTag(ctx context.Context, world *comm.Team) error {
	if world.Rank() == 1 {
		return comm.Send(ctx, world, []float64{1, 2}, 0, 8)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := comm.Recv(ctx, world, make([]float64, 2), 1, 7)
	return err
}

func mismatch(ctx context.Context, world *comm.Team) error {
	return comm.Bcast(ctx, world, make([]float64, 4), world.Rank()/2)
}

func death(ctx context.Context, world *comm.Team) error {
	if world.Rank() == 1 {
		os.Exit(3)
	}
	_, err := comm.Recv(ctx, world, make([]byte, 1), 1, 0)
	return err
}

// Both ranks send first, which works only while the library buffers.
func buffering(ctx context.Context, world *comm.Team) error {
	halo, peer := make([]float64, 4), 1-world.Rank()
	if err := comm.Send(ctx, world, halo, peer, 0); err != nil {
		return err
	}
	_, err := comm.Recv(ctx, world, halo, peer, 0)
	return err
}

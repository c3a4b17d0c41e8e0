package comm_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm"
)

// Each word is counted by the rank that owns it.
func ExampleTeam_Post() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		const count = 0 // the handler's id
		counts := make(map[string]int)
		err := world.Handle(count, func(_ context.Context, _ int, word []byte) error {
			counts[string(word)]++ // handlers run one at a time
			return nil
		})
		if err != nil {
			return err
		}
		for _, word := range []string{"warp", "and", "weft", "and"} {
			if err := world.Post(ctx, len(word)%world.Size(), count, []byte(word)); err != nil {
				return err
			}
		}
		if err := world.Quiesce(ctx); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", counts)
		return nil
	})
	// Unordered output:
	// rank 0 has map[warp:2 weft:2]
	// rank 1 has map[and:4]
}

// Quiesce also waits for the posts that handlers make.
func ExampleTeam_Quiesce() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		next := (world.Rank() + 1) % world.Size()
		var last []byte
		err := world.Handle(0, func(ctx context.Context, _ int, path []byte) error {
			if path = fmt.Append(slices.Clone(path), world.Rank()); len(path) < 5 {
				return world.Post(ctx, next, 0, path)
			}
			last = path
			return nil
		})
		if err == nil && world.Rank() == 0 {
			err = world.Post(ctx, 0, 0, nil)
		}
		if err != nil {
			return err
		}
		if err := world.Quiesce(ctx); err != nil {
			return err
		}
		if last != nil {
			fmt.Printf("%s\n", last)
		}
		return nil
	})
	// Output: 01201
}

package comm_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

// leave makes a rank under Local die, as far as the others can tell.
func leave(ctx context.Context, world *comm.Team) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_ = world.Job().Close(ended) // which only says that the context has ended
	return nil
}

// Rank 2 dies. The others repeat their sum without it.
func ExampleTeam_Shrink() {
	runRanks(4, func(ctx context.Context, team *comm.Team) error {
		if team.Rank() == 2 {
			return leave(ctx, team)
		}
		for {
			count := []int{1}
			err := comm.Allreduce(ctx, team, count, count, comm.Sum)
			if err != nil {
				team.Revoke()
			}
			ok, err := team.Agree(ctx, err == nil)
			if ok && team.Rank() == 0 {
				fmt.Println(count[0], "ranks are left, without", team.Job().World().Failed())
			}
			if ok || err != nil {
				return err
			}
			if team, err = team.Shrink(ctx); err != nil {
				return err
			}
		}
	})
	// Output: 3 ranks are left, without [2]
}

// Rank 0 waits for an answer from any rank, whichever others die.
func ExampleTeam_Acknowledge() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		switch world.Rank() {
		case 1:
			return leave(ctx, world)
		case 2:
			comm.Isend(world, []int{42}, 0, 0)
			_, err := world.Shrink(ctx) // so that the survivors leave together
			return err
		}
		for answer := []int{0}; ; world.Acknowledge() {
			if status, err := comm.Recv(ctx, world, answer, comm.AnySource, 0); err == nil {
				fmt.Println("rank", status.Source, "says", answer[0])
				_, err := world.Shrink(ctx)
				return err
			}
		}
	})
	// Output: rank 2 says 42
}

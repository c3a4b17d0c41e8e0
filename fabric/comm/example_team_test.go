package comm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weft-hpc/weft/fabric/comm"
)

// runRanks stands in for comm.Main under "weft run -n N".
func runRanks(n int, body comm.Body) {
	if err := comm.Local(context.Background(), n, body); err != nil {
		log.Fatal(err)
	}
}

// Six ranks in two rows each sum over their own row.
func ExampleTeam_Split() {
	runRanks(6, func(ctx context.Context, world *comm.Team) error {
		row, err := world.Split(ctx, world.Rank()/3, world.Rank())
		if err != nil {
			return err
		}
		sum := []int{world.Rank()}
		if err := comm.Allreduce(ctx, row, sum, sum, comm.Sum); err != nil {
			return err
		}
		if row.Rank() == 0 {
			fmt.Println("row", world.Rank()/3, "sums to", sum[0])
		}
		return row.Destroy(ctx)
	})
	// Unordered output:
	// row 0 sums to 3
	// row 1 sums to 12
}

// The first rank on each host joins a team of leaders.
func ExampleTeam_SplitHost() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		host, err := world.SplitHost(ctx)
		if err != nil {
			return err
		}
		color := comm.NoColor
		if host.Rank() == 0 {
			color = 0
		}
		leaders, err := world.Split(ctx, color, 0)
		if leaders != nil {
			fmt.Println(leaders.Size(), "host with", host.Size(), "ranks")
		}
		return err
	})
	// Output: 1 host with 4 ranks
}

func ExampleTeam_Create() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		var members []int // nil joins no team
		if world.Rank()%2 == 1 {
			members = []int{3, 1}
		}
		odd, err := world.Create(ctx, members)
		if odd != nil {
			fmt.Println("job rank", world.Rank(), "is member", odd.Rank())
		}
		return err
	})
	// Unordered output:
	// job rank 3 is member 0
	// job rank 1 is member 1
}

// A library works on a duplicate, whose messages cannot meet its caller's.
func ExampleTeam_Dup() {
	runRanks(1, func(ctx context.Context, world *comm.Team) error {
		private, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		comm.Isend(private, []int{1}, 0, 0)
		_, seen, err := comm.Iprobe(world, comm.AnySource, comm.AnyTag)
		if err != nil {
			return err
		}
		fmt.Println("seen on the world:", seen)
		return private.Destroy(ctx) // which discards the message
	})
	// Output: seen on the world: false
}

func ExampleNewGrid() {
	runRanks(6, func(_ context.Context, world *comm.Team) error {
		grid, err := comm.NewGrid(world, []int{0, 0}, []bool{true, false})
		if err == nil && world.Rank() == 0 {
			up, down := grid.Shift(0, 1)
			left, right := grid.Shift(1, 1)
			fmt.Println(grid.Dims(), grid.Coords(), up, down, left == comm.ProcNull, right)
		}
		return err
	})
	// Output: [3 2] [0 0] 4 2 true 1
}

func ExampleGrid_CoordsOf() {
	runRanks(6, func(_ context.Context, world *comm.Team) error {
		grid, err := comm.NewGrid(world, []int{2, 3}, nil)
		if err == nil && world.Rank() == 0 {
			fmt.Println(grid.CoordsOf(5), grid.CoordsOf(6) == nil)
		}
		return err
	})
	// Output: [1 2] true
}

func ExamplePartition() {
	for rank := range 3 {
		start, length := comm.Partition(10, 3, rank)
		fmt.Println("rank", rank, "has", length, "rows from row", start)
	}
	// Output:
	// rank 0 has 4 rows from row 0
	// rank 1 has 3 rows from row 4
	// rank 2 has 3 rows from row 7
}

func ExampleWithName() {
	runRanks(1, func(ctx context.Context, world *comm.Team) error {
		ocean, err := world.Dup(ctx, comm.WithName("ocean"))
		if err != nil {
			return err
		}
		fmt.Println(comm.Send(ctx, ocean, []int{1}, 3, 0))
		return ocean.Destroy(ctx)
	})
	// Output: send on team 0.1 "ocean" to rank 3, tag 0: invalid argument: rank 3 is not between 0 and 0
}

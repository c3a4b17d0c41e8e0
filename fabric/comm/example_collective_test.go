package comm_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

func ExampleBarrier() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		for turn := range world.Size() {
			if turn == world.Rank() {
				fmt.Print(turn, ";")
			}
			if err := comm.Barrier(ctx, world); err != nil {
				return err
			}
		}
		return nil
	})
	// Output: 0;1;2;
}

func ExampleBcast() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		shape := make([]int, 2)
		if world.Rank() == 0 {
			copy(shape, []int{640, 480})
		}
		err := comm.Bcast(ctx, world, shape, 0)
		fmt.Println("rank", world.Rank(), "has", shape)
		return err
	})
	// Unordered output:
	// rank 0 has [640 480]
	// rank 1 has [640 480]
}

func ExampleBcastValue() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		var files []string
		if world.Rank() == 0 {
			files = []string{"a.dat", "b.dat"}
		}
		files, err := comm.BcastValue(ctx, world, files, 0)
		fmt.Println("rank", world.Rank(), "has", files)
		return err
	})
	// Unordered output:
	// rank 0 has [a.dat b.dat]
	// rank 1 has [a.dat b.dat]
}

func ExampleReduce() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		residual := []float64{0.5, 0.125, 0.25}[world.Rank()]
		best := []comm.Located[float64]{{Value: residual, Index: world.Rank()}}
		err := comm.Reduce(ctx, world, best, best, comm.MinLoc, 0)
		if world.Rank() == 0 {
			fmt.Println(best[0].Value, "on rank", best[0].Index)
		}
		return err
	})
	// Output: 0.125 on rank 1
}

func ExampleAllreduce() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		v := []int{1, 10 * world.Rank()}
		err := comm.Allreduce(ctx, world, v, v, comm.Sum)
		fmt.Println("rank", world.Rank(), "has", v)
		return err
	})
	// Unordered output:
	// rank 0 has [2 10]
	// rank 1 has [2 10]
}

// An Op need not be commutative: operands combine in rank order.
func ExampleOp() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		type numeral struct{ Value, Scale int }
		concatenate := func(acc, in []numeral) {
			for i, x := range in {
				acc[i] = numeral{acc[i].Value*x.Scale + x.Value, acc[i].Scale * x.Scale}
			}
		}
		digits := []numeral{{world.Rank() + 1, 10}}
		err := comm.Allreduce(ctx, world, digits, digits, concatenate)
		if world.Rank() == 0 {
			fmt.Println(digits[0].Value)
		}
		return err
	})
	// Output: 1234
}

func ExampleIallreduce() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		total := []int{world.Rank()}
		req := comm.Iallreduce(world, total, total, comm.Sum)
		// Compute here, on anything but total.
		_, err := req.Wait(ctx)
		if world.Rank() == 0 {
			fmt.Println(total)
		}
		return err
	})
	// Output: [6]
}

func ExampleReduceScatter() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		mine := make([]int, 2)
		err := comm.ReduceScatter(ctx, world, mine, []int{1, 2, 3, 4}, comm.Sum)
		fmt.Println("rank", world.Rank(), "has", mine)
		return err
	})
	// Unordered output:
	// rank 0 has [2 4]
	// rank 1 has [6 8]
}

func ExampleScan() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		v := []int{world.Rank() + 1}
		err := comm.Scan(ctx, world, v, v, comm.Prod)
		fmt.Println("rank", world.Rank(), "has", v)
		return err
	})
	// Unordered output:
	// rank 0 has [1]
	// rank 1 has [2]
	// rank 2 has [6]
}

// Each rank finds where its part of a file starts.
func ExampleExscan() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		offset, length := []int{0}, []int{100 + world.Rank()}
		err := comm.Exscan(ctx, world, offset, length, comm.Sum)
		fmt.Println("rank", world.Rank(), "has", "offset", offset[0])
		return err
	})
	// Unordered output:
	// rank 0 has offset 0
	// rank 1 has offset 100
	// rank 2 has offset 201
}

func ExampleGather() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		var all []int
		if world.Rank() == 0 {
			all = make([]int, world.Size())
		}
		err := comm.Gather(ctx, world, all, []int{10 + world.Rank()}, 0)
		fmt.Println("rank", world.Rank(), "has", all)
		return err
	})
	// Unordered output:
	// rank 0 has [10 11]
	// rank 1 has []
}

func ExampleScatter() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		mine := make([]int, 2)
		err := comm.Scatter(ctx, world, mine, []int{1, 2, 3, 4}, 0)
		fmt.Println("rank", world.Rank(), "has", mine)
		return err
	})
	// Unordered output:
	// rank 0 has [1 2]
	// rank 1 has [3 4]
}

func ExampleAllgather() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		all := make([]int, world.Size())
		err := comm.Allgather(ctx, world, all, []int{10 + world.Rank()})
		fmt.Println("rank", world.Rank(), "has", all)
		return err
	})
	// Unordered output:
	// rank 0 has [10 11]
	// rank 1 has [10 11]
}

// A matrix with one row on each rank is transposed.
func ExampleAlltoall() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		row := [][]int{{1, 2}, {3, 4}}[world.Rank()]
		err := comm.Alltoall(ctx, world, row, row)
		fmt.Println("rank", world.Rank(), "has", row)
		return err
	})
	// Unordered output:
	// rank 0 has [1 3]
	// rank 1 has [2 4]
}

func ExampleGatherv() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		names, err := comm.Gatherv(ctx, world, []byte("abc")[:world.Rank()], 0)
		if world.Rank() == 0 {
			fmt.Printf("%q\n", names)
		}
		return err
	})
	// Output: ["" "a" "ab"]
}

// Keys go to the ranks that own them, with no counts to exchange first.
func ExampleAlltoallv() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		buckets := make([][]int, world.Size())
		for _, key := range [][]int{{4, 7, 8}, {1, 2}}[world.Rank()] {
			owner := key % world.Size()
			buckets[owner] = append(buckets[owner], key)
		}
		got, err := comm.Alltoallv(ctx, world, buckets)
		fmt.Println("rank", world.Rank(), "has", got)
		return err
	})
	// Unordered output:
	// rank 0 has [[4 8] [2]]
	// rank 1 has [[7] [1]]
}

// A test can cover a cluster's placement on one machine. Here six ranks are dealt round two hosts.
func ExampleWithHosts() {
	err := comm.Local(context.Background(), 6, func(ctx context.Context, world *comm.Team) error {
		host, err := world.SplitHost(ctx)
		if err != nil {
			return err
		}
		ranks := make([]int, host.Size())
		err = comm.Gather(ctx, host, ranks, []int{world.Rank()}, 0)
		if host.Rank() == 0 {
			fmt.Println(ranks)
		}
		return err
	}, comm.WithHosts([]int{0, 1, 0, 1, 0, 1}))
	if err != nil {
		fmt.Println(err)
	}
	// Unordered output:
	// [0 2 4]
	// [1 3 5]
}

func ExampleWithAnyOrder() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		team, err := world.Dup(ctx, comm.WithAnyOrder())
		if err != nil {
			return err
		}
		gradient := []float32{0.25, float32(team.Rank())}
		err = comm.Allreduce(ctx, team, gradient, gradient, comm.Sum)
		if team.Rank() == 0 {
			fmt.Println(gradient)
		}
		return err
	})
	// Output: [1 6]
}

// Each rank has two rows of a 4 by 4 matrix, and gets two of its columns instead.
func ExampleAlltoallw() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		rows, columns := make([]int, 2*4), make([]int, 4*2)
		for i := range rows {
			rows[i] = 8*world.Rank() + i
		}
		var recv, send []*comm.Layout
		for peer := range world.Size() {
			send = append(send, comm.Subarray([]int{2, 4}, []int{2, 2}, []int{0, 2 * peer}))
			recv = append(recv, comm.Subarray([]int{4, 2}, []int{2, 2}, []int{2 * peer, 0}))
		}
		err := comm.Alltoallw(ctx, world, columns, rows, recv, send)
		fmt.Println("rank", world.Rank(), "has", columns)
		return err
	})
	// Unordered output:
	// rank 0 has [0 1 4 5 8 9 12 13]
	// rank 1 has [2 3 6 7 10 11 14 15]
}

// Particles move to the ranks that own their positions, which do not know whom to expect.
func ExampleExchange() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		positions := [][]float64{{1.5, 3.25}, nil, {3.5, 3.75}, nil}[world.Rank()]
		leaving := map[int][]float64{}
		for _, x := range positions {
			leaving[int(x)] = append(leaving[int(x)], x)
		}
		arrived, err := comm.Exchange(ctx, world, leaving)
		if len(arrived) > 0 {
			fmt.Println("rank", world.Rank(), "gets", arrived)
		}
		return err
	})
	// Unordered output:
	// rank 1 gets map[0:[1.5]]
	// rank 3 gets map[0:[3.25] 2:[3.5 3.75]]
}

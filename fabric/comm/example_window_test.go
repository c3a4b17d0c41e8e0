package comm_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

func ExampleWindow_Put() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[int](ctx, world, world.Size())
		if err != nil {
			return err
		}
		if err := w.Put(ctx, []int{10 + world.Rank()}, 0, world.Rank()); err != nil {
			return err
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Free(ctx)
	})
	// Output: [10 11 12]
}

func ExampleWindow_Get() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		w.Local()[0] = 10 + world.Rank()
		if err := w.Fence(ctx); err != nil {
			return err
		}
		theirs := make([]int, 1)
		if err := w.Get(ctx, theirs, 1-world.Rank(), 0); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", theirs)
		return w.Free(ctx)
	})
	// Unordered output:
	// rank 0 has [11]
	// rank 1 has [10]
}

// A flush and then a message synchronise two ranks without the others.
func ExampleWindow_Flush() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[byte](ctx, world, 5)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			if err := w.Put(ctx, []byte("ready"), 1, 0); err != nil {
				return err
			}
			if err := w.Flush(ctx, 1); err != nil {
				return err
			}
			return comm.Send[byte](ctx, world, nil, 1, 0)
		}
		_, err = comm.Recv[byte](ctx, world, nil, 0, 0)
		fmt.Printf("%s\n", w.Local())
		return err
	})
	// Output: ready
}

// A counter on rank 0 gives each task to whichever rank is free.
func ExampleFetchAdd() {
	runRanks(2, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		for {
			task, err := comm.FetchAdd(ctx, w, 0, 0, 1)
			if err != nil {
				return err
			}
			if task >= 3 {
				return w.Free(ctx)
			}
			fmt.Println("task", task)
		}
	})
	// Unordered output:
	// task 0
	// task 1
	// task 2
}

func ExampleCompareAndSwap() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		was, err := comm.CompareAndSwap(ctx, w, 0, 0, 0, 1+world.Rank())
		if err != nil {
			return err
		}
		if was == 0 {
			fmt.Println("one rank wins")
		}
		return w.Free(ctx)
	})
	// Output: one rank wins
}

func ExampleAccumulate() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[float64](ctx, world, 2)
		if err != nil {
			return err
		}
		if err := comm.Accumulate(ctx, w, []float64{1, 0.25}, 0, 0, comm.AccumSum); err != nil {
			return err
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Free(ctx)
	})
	// Output: [4 1]
}

// The ranks of a host keep one copy of a table between them.
func ExampleWindow_Shared() {
	runRanks(3, func(ctx context.Context, world *comm.Team) error {
		host, err := world.SplitHost(ctx)
		if err != nil {
			return err
		}
		var primes []int
		if host.Rank() == 0 {
			primes = []int{2, 3, 5}
		}
		w, err := comm.NewWindow[int](ctx, host, len(primes))
		if err != nil {
			return err
		}
		copy(w.Local(), primes)
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if table, ok := w.Shared(0); ok { // otherwise use Get
			fmt.Println(table[host.Rank()])
		}
		return w.Free(ctx)
	})
	// Unordered output:
	// 2
	// 3
	// 5
}

// Each rank doubles a number that rank 0 holds, which no atomic can do.
func ExampleWindow_Lock() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		w, err := comm.NewWindow[float64](ctx, world, 1)
		if err != nil {
			return err
		}
		w.Local()[0] = 1
		if err := w.Fence(ctx); err != nil {
			return err
		}

		if err := w.Lock(ctx, 0); err != nil {
			return err
		}
		x := make([]float64, 1)
		if err := w.Get(ctx, x, 0, 0); err != nil {
			return err
		}
		if err := w.Put(ctx, []float64{2 * x[0]}, 0, 0); err != nil {
			return err
		}
		if err := w.Unlock(ctx, 0); err != nil {
			return err
		}

		if err := w.Fence(ctx); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Free(ctx)
	})
	// Output: [16]
}

package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// Start a program like this one with "weft run -n 4 PROGRAM".
func ExampleMain() {
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		if world.Rank() > 0 {
			return comm.SendValue(ctx, world, "hello", 0, 0)
		}
		for range world.Size() - 1 {
			text, status, err := comm.RecvValue[string](ctx, world, comm.AnySource, 0)
			if err != nil {
				return err
			}
			fmt.Println(text, "from rank", status.Source)
		}
		return nil
	})
}

// With no launcher, the job has one rank.
func ExampleInit() {
	ctx := context.Background()
	job, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rank", job.World().Rank(), "of", job.World().Size())
	if err := job.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 of 1
}

// A program that uses MPI passes a function that calls MPI_Allgatherv, as examples/withmpi does.
// In a job of one, there is nobody to ask.
func ExampleWithAllgather() {
	allgather := func(_ context.Context, mine []byte) ([][]byte, error) { return [][]byte{mine}, nil }
	ctx := context.Background()
	job, err := comm.Init(ctx, comm.WithAllgather(0, 1, allgather))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rank", job.World().Rank(), "of", job.World().Size())
	if err := job.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 of 1
}

// One rank's error frees the others, and becomes Local's.
func ExampleLocal() {
	err := comm.Local(context.Background(), 4, func(ctx context.Context, world *comm.Team) error {
		if world.Rank() == 2 {
			return errors.New("no input")
		}
		_, err := comm.Recv(ctx, world, make([]int, 1), 2, 0)
		return err
	})
	fmt.Println(err)
	// Output: rank 2: no input
}

func ExampleRecv() {
	err := comm.Local(context.Background(), 2, func(ctx context.Context, world *comm.Team) error {
		if world.Rank() == 0 {
			return comm.Send(ctx, world, []float64{1.5, 2.5}, 1, 7)
		}
		buf := make([]float64, 10)
		status, err := comm.Recv(ctx, world, buf, comm.AnySource, comm.AnyTag)
		if err != nil {
			return err
		}
		fmt.Println(buf[:comm.Count[float64](status)], "from rank", status.Source, "with tag", status.Tag)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1.5 2.5] from rank 0 with tag 7
}

// A receive that times out consumes no message.
func ExampleRecv_timeout() {
	err := comm.Local(context.Background(), 1, func(ctx context.Context, world *comm.Team) error {
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := comm.Recv(ctx, world, make([]int, 1), comm.AnySource, 7)
		return err
	})
	fmt.Println(err)
	// Output: rank 0: recv on world from any rank, tag 7: context deadline exceeded
}

// Every rank passes a value to the right, around a ring.
func ExampleSendrecv() {
	var results [4]int
	err := comm.Local(context.Background(), len(results), func(ctx context.Context, world *comm.Team) error {
		rank, size := world.Rank(), world.Size()
		_, err := comm.Sendrecv(ctx, world, []int{10 * rank}, (rank+1)%size, 0, results[rank:rank+1], (rank+size-1)%size, 0)
		return err
	})
	fmt.Println(results, err)
	// Output: [30 0 10 20] <nil>
}

// A column of a 3×4 matrix arrives as a plain slice.
func ExampleStrided() {
	err := comm.Local(context.Background(), 2, func(ctx context.Context, world *comm.Team) error {
		if world.Rank() == 0 {
			matrix := []int{
				11, 12, 13, 14,
				21, 22, 23, 24,
				31, 32, 33, 34,
			}
			return comm.Send(ctx, world, matrix[1:], 1, 0, comm.Strided(3, 1, 4))
		}
		column, _, err := comm.RecvNew[int](ctx, world, 0, 0)
		fmt.Println(column)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [12 22 32]
}

// Two ranks exchange the same buffers at every step.
func ExamplePersistent() {
	err := comm.Local(context.Background(), 2, func(ctx context.Context, world *comm.Team) error {
		mine, theirs, peer := []int{world.Rank() + 1}, []int{0}, 1-world.Rank()
		halo := []*comm.Persistent{comm.RecvInit(world, theirs, peer, 0), comm.SendInit(world, mine, peer, 0)}
		for range 3 {
			if err := comm.StartAll(halo...); err != nil {
				return err
			}
			if err := comm.FinishAll(ctx, halo...); err != nil {
				return err
			}
			if mine[0] += theirs[0]; world.Rank() == 0 {
				fmt.Println(mine[0])
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 3
	// 6
	// 12
}

// Answers are taken in whatever order they come.
func ExampleWaitAny() {
	err := comm.Local(context.Background(), 4, func(ctx context.Context, world *comm.Team) error {
		if rank := world.Rank(); rank > 0 {
			return comm.Send(ctx, world, []int{rank * rank}, 0, 0)
		}
		answers, reqs, sum := make([]int, 3), make([]*comm.Request, 3), 0
		for i := range reqs {
			reqs[i] = comm.Irecv(world, answers[i:i+1], i+1, 0)
		}
		for range reqs {
			i, _, err := comm.WaitAny(ctx, reqs...)
			if err != nil {
				return err
			}
			sum, reqs[i] = sum+answers[i], nil
		}
		fmt.Println(sum)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 14
}

// Rank 0 adds up the others' numbers in whatever order they come.
func ExampleWaitSome() {
	runRanks(4, func(ctx context.Context, world *comm.Team) error {
		if world.Rank() != 0 {
			return comm.Send(ctx, world, []int{world.Rank()}, 0, 0)
		}
		got, reqs := make([]int, 4), make([]*comm.Request, 4)
		for rank := 1; rank < 4; rank++ {
			reqs[rank] = comm.Irecv(world, got[rank:rank+1], rank, 0)
		}
		for sum := 0; ; {
			complete, err := comm.WaitSome(ctx, reqs...)
			if err != nil {
				return err
			}
			if len(complete) == 0 {
				fmt.Println(sum)
				return nil
			}
			for _, rank := range complete {
				sum += got[rank]
				reqs[rank] = nil
			}
		}
	})
	// Output: 6
}

// A message's size decides whether it is received.
func ExampleMprobe() {
	err := comm.Local(context.Background(), 2, func(ctx context.Context, world *comm.Team) error {
		if world.Rank() == 0 {
			return errors.Join(comm.Send(ctx, world, make([]byte, 1<<20), 1, 0), comm.Send(ctx, world, []byte("brief"), 1, 0))
		}
		buf := make([]byte, 100)
		for {
			m, err := comm.Mprobe(ctx, world, 0, 0)
			if err != nil {
				return err
			}
			if size := m.Status().Bytes; size <= len(buf) {
				_, err := comm.Mrecv(ctx, m, buf)
				fmt.Printf("received %s\n", buf[:size])
				return err
			}
			fmt.Println("discarding", m.Status().Bytes, "bytes")
			if err := m.Discard(); err != nil {
				return err
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// discarding 1048576 bytes
	// received brief
}

// After a timeout, the error says whether the send is still being made.
func ExampleInFlightError() {
	err := comm.Local(context.Background(), 2, func(ctx context.Context, world *comm.Team) error {
		buf := make([]byte, 1<<20)
		if world.Rank() == 1 {
			time.Sleep(10 * time.Millisecond)
			status, err := comm.Recv(ctx, world, buf, 0, 0)
			fmt.Println(status.Bytes, "bytes came")
			return err
		}
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		err := comm.Send(brief, world, buf, 1, 0)
		var inFlight *comm.InFlightError
		switch {
		case errors.As(err, &inFlight): // buf is the library's until this completes
			_, err = inFlight.Request.Wait(ctx)
		case errors.Is(err, context.DeadlineExceeded): // nothing was sent
			err = comm.Send(ctx, world, buf, 1, 0)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 1048576 bytes came
}

// Stuck hangs, in the way that its first argument names. A second is a number of ranks to
// run under Local, or a directory through which the ranks join with WithAllgather.
// Each rank prints "ready" when it is about to get stuck.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

func main() {
	way := map[string]comm.Body{
		"mixed": mixed, "ring": ring, "deaf ring": deafRing, "until interrupted": awaitInterrupt, "get": pollWindow,
		"post": flood(slowHandler), "no handler": flood(nil), "stuck handler": flood(stuckHandler),
		"ibarrier": awaitIbarrier,
	}[os.Args[1]]
	body := func(ctx context.Context, world *comm.Team) error {
		if err := comm.Barrier(ctx, world); err != nil {
			return err
		}
		fmt.Println("ready")
		return way(ctx, world)
	}
	if len(os.Args) == 2 {
		comm.Main(body)
	}
	n, err := strconv.Atoi(os.Args[2])
	if err != nil {
		comm.Main(body, throughFiles(os.Args[2]))
	}
	err = comm.Local(context.Background(), n, body)
	fmt.Println(errors.Is(err, context.DeadlineExceeded), err)
}

func receive(ctx context.Context, world *comm.Team, from int) error {
	_, err := comm.Recv(ctx, world, []byte{0}, from, 0)
	return err
}

// Ranks 1 and 2 wait for each other, rank 3 computes, and the others sleep in two goroutines.
func mixed(ctx context.Context, world *comm.Team) error {
	switch me := world.Rank(); me {
	case 1, 2:
		return receive(ctx, world, 3-me)
	case 3:
		compute(ctx)
	default:
		go idle(ctx)
		<-ctx.Done()
	}
	return nil
}

func compute(ctx context.Context) {
	for ctx.Err() == nil { //nolint:revive // spinning is the work
	}
}

func idle(ctx context.Context) { <-ctx.Done() }

func ring(ctx context.Context, world *comm.Team) error {
	return receive(ctx, world, (world.Rank()+1)%world.Size())
}

func deafRing(ctx context.Context, world *comm.Team) error {
	return ring(context.WithoutCancel(ctx), world)
}

// Rank 0 waits for a barrier that it has started, while rank 1 waits for a message of rank 0's.
func awaitIbarrier(ctx context.Context, world *comm.Team) error {
	if world.Rank() == 1 {
		return receive(ctx, world, 0)
	}
	_, err := comm.Ibarrier(world).Wait(ctx)
	return err
}

func awaitInterrupt(ctx context.Context, _ *comm.Team) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	<-ctx.Done()
	return nil
}

// Rank 0 waits for a word of rank 1's to change, while that one is in a fence.
func pollWindow(ctx context.Context, world *comm.Team) error {
	w, err := comm.NewWindow[int64](ctx, world, 1<<20)
	for words := make([]int64, 1<<20); err == nil && world.Rank() == 0 && words[0] == 0; {
		err = w.Get(ctx, words, 1, 0)
	}
	return errors.Join(err, w.Fence(ctx))
}

// flood has rank 0 post for ever to rank 1, which is in a barrier.
func flood(handle func(context.Context, *comm.Team) error) comm.Body {
	return func(ctx context.Context, world *comm.Team) (err error) {
		if handle != nil {
			err = world.Handle(0, func(ctx context.Context, _ int, _ []byte) error { return handle(ctx, world) })
		}
		for payload := make([]byte, 1<<20); err == nil && world.Rank() == 0; {
			err = world.Post(ctx, 1, 0, payload)
		}
		return errors.Join(err, comm.Barrier(ctx, world))
	}
}

func slowHandler(context.Context, *comm.Team) error {
	time.Sleep(100 * time.Millisecond)
	return nil
}

func stuckHandler(ctx context.Context, world *comm.Team) error { return receive(ctx, world, 0) }

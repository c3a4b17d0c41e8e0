// Farm counts primes on workers that may die.
//
//	weft run -n 4 -keep-going ./examples/farm [-tasks 100] [-kill 2]
//
// Rank 0 is the manager, and gives each worker one task at a time. When a worker
// dies, the receive for its answer fails, and its task goes back in the queue.
// With no workers left, the manager does the rest itself. There is no collective,
// since one would need every rank.
//
// The worker named by -kill kills its own process on getting a task; or kill any
// yourself. Without -keep-going, the launcher then ends the job. With it, the count
// is finished, though the launcher's exit status still reports the death.
//
// The count is checked against a sieve.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/weft-hpc/weft/fabric/comm"
)

// The manager sends tagTask, and the worker answers with tagCount, until tagStop.
const (
	manager = 0

	tagTask, tagCount, tagStop = 1, 2, 3
)

func main() {
	tasks := flag.Int("tasks", 100, fmt.Sprintf("`number` of tasks, each of %d integers", taskSize))
	victim := flag.Int("kill", 0, "`rank` of a worker that is to die")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, *tasks, *victim, os.Stdout)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, tasks, victim int, out io.Writer) error {
	switch {
	case world.Rank() != manager:
		return work(ctx, world, world.Rank() == victim)
	case tasks < 1 || tasks > maxTasks:
		return fmt.Errorf("-tasks %d: want 1 to %d", tasks, maxTasks)
	case victim < 0 || victim >= world.Size():
		return fmt.Errorf("-kill %d: no such worker among %d ranks", victim, world.Size())
	}
	primes, err := manage(ctx, world, tasks, out)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d primes below %d\n", primes, tasks*taskSize)
	if want := sieve(tasks * taskSize); primes != want {
		return fmt.Errorf("a sieve finds %d primes", want)
	}
	_, err = fmt.Fprintln(out, "verified")
	return err
}

// manage has every task done once, and returns the sum of their counts.
func manage(ctx context.Context, world *comm.Team, tasks int, out io.Writer) (total int, err error) {
	var queue, idle []int
	for task := range tasks {
		queue = append(queue, task)
	}
	for worker := 1; worker < world.Size(); worker++ {
		idle = append(idle, worker)
	}

	// These are indexed by worker. A receive from one rank fails only if that rank
	// dies, whereas one from AnySource would fail after any death.
	given, counts := make([]int, world.Size()), make([]int, world.Size())
	answers := make([]*comm.Request, world.Size())
	for {
		for ; len(queue) > 0 && len(idle) > 0; queue, idle = queue[1:], idle[1:] {
			w := idle[0]
			given[w], answers[w] = queue[0], comm.Irecv(world, counts[w:w+1], w, tagCount)
			if err := comm.Send(ctx, world, queue[:1], w, tagTask); unexpected(err) {
				return 0, err
			}
		}
		w, _, err := comm.WaitAny(ctx, answers...)
		if unexpected(err) {
			return 0, err
		}
		if w < 0 { // nobody is at work
			break
		}
		answers[w] = nil
		if err != nil {
			fmt.Fprintf(out, "rank %d died, so task %d goes to another\n", w, given[w])
			queue = append(queue, given[w])
		} else {
			total, idle = total+counts[w], append(idle, w)
		}
	}

	for _, task := range queue {
		total += countPrimes(task)
	}
	// After a death Close waits for nobody, so make sure that each has heard.
	for _, w := range idle {
		if err := comm.Send[int](ctx, world, nil, w, tagStop, comm.Sync); unexpected(err) {
			return 0, err
		}
	}
	return total, nil
}

// unexpected reports whether err is an error, and other than a worker's death.
func unexpected(err error) bool { return err != nil && !errors.Is(err, comm.ErrPeerFailed) }

// work does tasks until it is told to stop.
func work(ctx context.Context, world *comm.Team, doomed bool) error {
	task := make([]int, 1)
	for {
		status, err := comm.Recv(ctx, world, task, manager, comm.AnyTag)
		if err != nil || status.Tag == tagStop {
			return err
		}
		if doomed {
			return die()
		}
		if err := comm.Send(ctx, world, []int{countPrimes(task[0])}, manager, tagCount); err != nil {
			return err
		}
	}
}

// die ends the process with no goodbye, as a crash would.
func die() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}

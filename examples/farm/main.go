// Farm counts primes on workers that may die.
//
//	weft run -n 4 -tolerate 1 ./examples/farm [-tasks 100] [-kill 2]
//
// Rank 0 is the manager, and gives each worker one task at a time. When a worker
// dies, the manager's receive fails. It acknowledges the death, and puts that
// worker's task back in the queue. With no workers left, it does the rest itself.
//
// The worker named by -kill kills its own process on getting a task; or kill any
// yourself. Without -tolerate, the launcher then ends the job.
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
	"slices"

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
	var err error
	if world.Rank() == manager {
		err = count(ctx, world, tasks, victim, out)
	} else {
		err = work(ctx, world, world.Rank() == victim)
	}
	if err != nil {
		return err
	}
	_, err = world.Shrink(ctx) // so that the survivors leave together
	return err
}

// count is the manager's part.
func count(ctx context.Context, world *comm.Team, tasks, victim int, out io.Writer) error {
	switch {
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

	given := map[int]int{} // the task of each worker that has one
	for len(given) > 0 || len(queue) > 0 && len(idle) > 0 {
		for ; len(queue) > 0 && len(idle) > 0; queue, idle = queue[1:], idle[1:] {
			given[idle[0]] = queue[0]
			if err := comm.Send(ctx, world, queue[:1], idle[0], tagTask); unexpected(err) {
				return 0, err
			}
		}
		primes := []int{0}
		status, err := comm.Recv(ctx, world, primes, comm.AnySource, tagCount)
		if unexpected(err) {
			return 0, err
		}
		if _, waited := given[status.Source]; err == nil && waited {
			delete(given, status.Source)
			total, idle = total+primes[0], append(idle, status.Source)
		}
		for _, w := range world.Acknowledge() {
			idle = slices.DeleteFunc(idle, func(other int) bool { return other == w })
			if task, had := given[w]; had {
				fmt.Fprintf(out, "rank %d died, so task %d goes to another\n", w, task)
				delete(given, w)
				queue = append(queue, task)
			}
		}
	}

	for _, task := range queue {
		total += countPrimes(task)
	}
	for _, w := range idle {
		if err := comm.Send[int](ctx, world, nil, w, tagStop); unexpected(err) {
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

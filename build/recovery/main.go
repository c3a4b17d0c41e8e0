// Recovery times what a program needs to survive a death. The script beside it runs it, and twin/twin.c
// does the same in MPI's ULFM.
//
// It prints three times in microseconds: an allreduce of 8 bytes, an Agree, and the slowest
// survivor's time from a kill to the end of its first allreduce on a new team.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

const calls = 5000

func main() { comm.Main(run) }

func run(ctx context.Context, world *comm.Team) error {
	v := []float64{0}
	allreduce, err := timeCalls(func() error { return comm.Allreduce(ctx, world, v, v, comm.Max) })
	if err != nil {
		return err
	}
	agree, err := timeCalls(func() error {
		_, err := world.Agree(ctx, true)
		return err
	})
	if err != nil {
		return err
	}
	next, recovery, err := timeRecovery(ctx, world)
	if err != nil {
		return err
	}
	v[0] = recovery
	if err := comm.Allreduce(ctx, next, v, v, comm.Max); err != nil {
		return err
	}
	if next.Rank() == 0 {
		fmt.Println(allreduce, agree, v[0])
	}
	return nil
}

func microsecondsSince(start time.Time) float64 { return float64(time.Since(start)) / 1e3 }

// timeCalls returns the mean of the second of two rounds.
func timeCalls(call func() error) (mean float64, err error) {
	for range 2 {
		start := time.Now()
		for range calls {
			if err := call(); err != nil {
				return 0, err
			}
		}
		mean = microsecondsSince(start) / calls
	}
	return mean, nil
}

// timeRecovery has the last rank kill itself as it leaves a barrier, which starts the others' clocks.
func timeRecovery(ctx context.Context, world *comm.Team) (*comm.Team, float64, error) {
	err := comm.Barrier(ctx, world)
	start, v := time.Now(), []float64{0}
	if world.Rank() == world.Size()-1 {
		self, findErr := os.FindProcess(os.Getpid())
		return nil, 0, errors.Join(findErr, self.Kill())
	}
	for err == nil {
		err = comm.Allreduce(ctx, world, v, v, comm.Max)
	}
	world.Revoke()
	next, err := world.Shrink(ctx)
	if err == nil {
		err = comm.Allreduce(ctx, next, v, v, comm.Max)
	}
	return next, microsecondsSince(start), err
}

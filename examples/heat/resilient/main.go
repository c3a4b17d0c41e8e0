// Resilient is the heat solver, made to outlive any of its ranks.
//
//	weft run -n 4 -tolerate 1 ./examples/heat/resilient [-size 512] [-steps 4000] [-every 200] [-kill 2]
//
// The work goes in stages. Each ends with a checkpoint, for which a rank gives a
// copy of its strip to a partner, and then the ranks agree on whether all of them
// got that far. If not, the survivors shrink the team, share out the rows of the
// last checkpoint again, and repeat the stage.
//
// The rank named by -kill kills its own process half way; or kill any yourself.
// The checksum is that of the plain solver. If the first rank dies just after it
// has printed a line, the next may print it again.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/weft-hpc/weft/examples/heat/internal/plate"
	"github.com/weft-hpc/weft/fabric/comm"
)

type options struct{ size, steps, every, victim int }

func main() {
	var opt options
	flag.IntVar(&opt.size, "size", 512, "`cells` along each side of the plate")
	flag.IntVar(&opt.steps, "steps", 4000, "`number` of time steps")
	flag.IntVar(&opt.every, "every", 200, "`number` of steps between checkpoints")
	flag.IntVar(&opt.victim, "kill", -1, "`rank` that is to die, or -1 for none")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	comm.Main(func(ctx context.Context, world *comm.Team) error { return run(ctx, world, opt, os.Stdout) })
}

func (opt options) check(ranks int) error {
	switch {
	case opt.size < ranks || opt.size > plate.MaxSize:
		return fmt.Errorf("-size %d: want a row for each of the %d ranks, and at most %d", opt.size, ranks, plate.MaxSize)
	case opt.steps < 1:
		return fmt.Errorf("-steps %d: want 1 or more", opt.steps)
	case opt.every < 1:
		return fmt.Errorf("-every %d: want 1 or more", opt.every)
	case opt.victim < -1 || opt.victim >= ranks:
		return fmt.Errorf("-kill %d: no such rank among %d", opt.victim, ranks)
	}
	return nil
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, opt options, out io.Writer) error {
	if err := opt.check(world.Size()); err != nil {
		return err
	}
	s := &solver{options: opt, team: world, out: out}
	for saved := new(checkpoint); saved.step < opt.steps; {
		next, stageErr := s.runStage(ctx, saved)
		if stageErr != nil {
			s.team.Revoke() // so that nobody goes on waiting for this rank
		}
		switch ok, err := s.team.Agree(ctx, stageErr == nil); {
		case err != nil:
			return err
		case ok:
			saved = next
		default:
			if err := s.shrink(ctx); err != nil {
				return errors.Join(stageErr, err)
			}
		}
	}
	return nil
}

// A solver is one rank's state.
type solver struct {
	options
	team  *comm.Team
	strip *plate.Strip // nil until it has been made for this team
	out   io.Writer
}

// shrink replaces the team with one of its survivors.
func (s *solver) shrink(ctx context.Context) error {
	old := s.team
	old.Revoke()
	next, err := old.Shrink(ctx)
	if err != nil {
		return err
	}
	if next.Size() == old.Size() {
		return errors.New("a stage has failed, and not by a death")
	}
	s.team, s.strip = next, nil
	s.report("%d ranks are left", next.Size())
	if old == old.Job().World() {
		return nil
	}
	return old.Destroy(ctx)
}

// runStage goes on from one checkpoint, and returns the next. It leaves the first as it was.
func (s *solver) runStage(ctx context.Context, saved *checkpoint) (*checkpoint, error) {
	step := saved.step
	if s.strip == nil {
		var err error
		if s.strip, step, err = saved.restore(ctx, s.team, s.size); err != nil {
			return nil, err
		}
		s.report("starting from step %d", step)
	}
	for end := step + min(s.every, s.steps-step); step < end; step++ {
		if step == s.steps/2 && s.team.Job().World().Rank() == s.victim {
			return nil, die()
		}
		if err := s.strip.Exchange(ctx, s.team); err != nil {
			return nil, err
		}
		s.strip.Step()
	}
	if step < s.steps {
		return save(ctx, s.team, s.strip, s.size, step)
	}
	strips, err := comm.Gatherv(ctx, s.team, s.strip.Cells(), 0)
	if err == nil {
		s.report("checksum %s", plate.Checksum(slices.Concat(strips...)))
	}
	return &checkpoint{step: step}, err
}

// report prints a line on the team's first rank.
func (s *solver) report(format string, args ...any) {
	if s.team.Rank() == 0 {
		fmt.Fprintf(s.out, format+"\n", args...)
	}
}

// die ends the process with no goodbye, as a crash would.
func die() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	if err := self.Kill(); err != nil {
		return err
	}
	select {}
}

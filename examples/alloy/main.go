// Alloy simulates a mixture of two metals as it separates, by solving the
// Cahn-Hilliard equation in a periodic box. It is a module of its own, because it
// needs gonum. In this directory:
//
//	go tool weft run -n 4 . [-size 48x40x36] [-steps 200] [-every 50] [-o alloy.npy]
//	go tool weft run -n 7 . -from alloy.npy
//
// Each rank owns a block of the box. A step applies a 27-point stencil, for which
// a rank trades halos with its 26 neighbours, and then solves a linear system by a
// distributed FFT. The arithmetic for a cell does not depend on who does it, so
// the result has the same bits on any number of ranks.
//
// The checkpoint is one file, which numpy.load reads and numpy.save can write. All
// ranks must see it at the same path. It is the whole state, so a run that goes on
// from it, on any number of ranks, gives the same bits as one that never stopped.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/fabric/comm"
)

func main() {
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, os.Args[1:], os.Stdout)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, args []string, out io.Writer) error {
	// Rank 0 alone deals with the user, so that everything is said once.
	var (
		opt      options
		setupErr error
	)
	if world.Rank() == 0 {
		opt, setupErr = setUp(args, out)
	} else {
		out = io.Discard
	}
	opt, err := comm.BcastValue(ctx, world, opt, 0)
	if err != nil {
		return err
	}
	if opt.Size.cells() == 0 { // nothing to solve, so the ranks leave together
		return errors.Join(setupErr, world.Job().Close(ctx))
	}
	return simulate(ctx, world, opt, out)
}

func simulate(ctx context.Context, world *comm.Team, opt options, out io.Writer) error {
	s, err := newSolver(world, opt.Size)
	if err != nil {
		return err
	}
	if opt.From == "" {
		s.mix()
	} else if err := s.restore(ctx, opt.From, opt.DataOffset); err != nil {
		return err
	}
	fmt.Fprintf(out, "%v cells\n", opt.Size)
	for step := 0; ; {
		for range min(opt.Every, opt.Steps-step) {
			if err := s.step(ctx); err != nil {
				return err
			}
			step++
		}
		low, high, err := s.extremes(ctx)
		if err != nil {
			return err
		}
		if !isFinite(low) || !isFinite(high) {
			return fmt.Errorf("the field is not finite after step %d, and is not saved; start from values between -1 and 1", step)
		}
		if err := s.checkpoint(ctx, opt.Output); err != nil {
			return err
		}
		fmt.Fprintf(out, "step %d of %d: concentrations from %.4f to %.4f, saved in %s\n", step, opt.Steps, low, high, opt.Output)
		if step == opt.Steps {
			return nil
		}
	}
}

// The fields of options are exported so that BcastValue sends them.
type options struct {
	Size         shape
	Steps, Every int
	From, Output string
	DataOffset   int64 // where the cells begin in From
}

// setUp reads the command line, and the header of any checkpoint. It returns no options after an
// error or -h.
func setUp(args []string, help io.Writer) (options, error) {
	opt, sizeGiven := options{Size: shape{48, 40, 36}}, false
	flags := flag.NewFlagSet("alloy", flag.ContinueOnError)
	flags.Func("size", fmt.Sprintf("`cells` along x, y and z (default %v)", opt.Size), func(text string) (err error) {
		opt.Size, err = parseShape(strings.Split(strings.ToLower(text), "x"))
		sizeGiven = true
		return err
	})
	flags.IntVar(&opt.Steps, "steps", 200, "`number` of time steps to take")
	flags.IntVar(&opt.Every, "every", 50, "`number` of steps between checkpoints")
	flags.StringVar(&opt.From, "from", "", "checkpoint `file` to go on from, in place of a random mixture")
	flags.StringVar(&opt.Output, "o", "alloy.npy", "`file` for the checkpoints")
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(help)
		flags.Usage()
		return options{}, nil
	case err != nil:
		return options{}, fmt.Errorf("%w (-h lists the flags)", err)
	case flags.NArg() > 0:
		return options{}, fmt.Errorf("unexpected argument %q (-h lists the flags)", flags.Arg(0))
	case opt.Steps < 0:
		return options{}, fmt.Errorf("-steps %d: want 0 or more", opt.Steps)
	case opt.Every < 1:
		return options{}, fmt.Errorf("-every %d: want 1 or more", opt.Every)
	}
	if opt.From != "" {
		size, offset, err := inspectCheckpoint(opt.From)
		if err != nil {
			return options{}, fmt.Errorf("-from: %w", err)
		}
		if sizeGiven && size != opt.Size {
			return options{}, fmt.Errorf("-size %v: %s has %v cells", opt.Size, opt.From, size)
		}
		opt.Size, opt.DataOffset = size, offset
	}
	if err := checkWritable(opt.Output); err != nil { // now, and not after a long run
		return options{}, fmt.Errorf("-o: %w", err)
	}
	return opt, nil
}

// maxSide keeps every count and offset far from overflow.
const maxSide = 1 << 16

// parseShape takes the cells along each axis, in decimal.
func parseShape(sides []string) (size shape, err error) {
	if len(sides) != len(size) {
		return shape{}, fmt.Errorf("want 3 dimensions, not %d", len(sides))
	}
	for axis, side := range sides {
		size[axis], err = strconv.Atoi(strings.TrimSpace(side))
		if err != nil || size[axis] < 1 || size[axis] > maxSide {
			return shape{}, fmt.Errorf("want 1 to %d cells along a side, not %q", maxSide, strings.TrimSpace(side))
		}
	}
	return size, nil
}

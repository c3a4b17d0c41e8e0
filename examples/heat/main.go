// Heat solves the heat equation on a square plate that a spiral of heaters
// warms, and draws the result.
//
//	weft run -n 4 ./examples/heat [-size 512] [-steps 4000] [-o heat.png]
//
// Each rank owns a strip of rows. A cell's next temperature depends on its four
// neighbours, so before each step a rank trades its edge rows with the ranks
// above and below: a halo exchange, in internal/plate/strip.go. The arithmetic
// for a cell does not depend on who does it, so the checksum is the same for any
// number of ranks.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"image/png"
	"io"
	"os"
	"slices"

	"github.com/weft-hpc/weft/examples/heat/internal/plate"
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
		opt, setupErr = setUp(args, world.Size(), out)
	} else {
		out = io.Discard
	}
	opt, err := comm.BcastValue(ctx, world, opt, 0)
	if err != nil {
		return err
	}
	if opt.Size == 0 { // nothing to solve, so the ranks leave together
		return errors.Join(setupErr, world.Job().Close(ctx))
	}

	fmt.Fprintf(out, "%d × %[1]d cells; ranks: %d; fabric: %s\n", opt.Size, world.Size(), world.Job().FabricName())
	s := plate.NewStrip(opt.Size, world.Rank(), world.Size())
	for step := 1; step <= opt.Steps; step++ {
		if err := s.Exchange(ctx, world); err != nil {
			return err
		}
		s.Step()
		if step%max(1, opt.Steps/10) == 0 {
			change := []float64{s.Change()}
			if err := comm.Allreduce(ctx, world, change, change, comm.Max); err != nil {
				return err
			}
			fmt.Fprintf(out, "step %d of %d: cells changed by up to %.4f °C\n", step, opt.Steps, change[0])
		}
	}

	strips, err := comm.Gatherv(ctx, world, s.Cells(), 0)
	if err != nil || world.Rank() != 0 {
		return err
	}
	field := slices.Concat(strips...)
	fmt.Fprintln(out, "checksum", plate.Checksum(field))
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, plate.Picture(field, opt.Size)); err != nil {
		return err
	}
	if err := os.WriteFile(opt.Output, encoded.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintln(out, "wrote", opt.Output)
	return nil
}

// The fields of options are exported so that BcastValue sends them.
type options struct {
	Size, Steps int
	Output      string
}

// setUp reads the command line. It returns no options after an error or -h.
func setUp(args []string, ranks int, help io.Writer) (options, error) {
	var opt options
	flags := flag.NewFlagSet("heat", flag.ContinueOnError)
	flags.IntVar(&opt.Size, "size", 512, "`cells` along each side of the plate")
	flags.IntVar(&opt.Steps, "steps", 4000, "`number` of time steps")
	flags.StringVar(&opt.Output, "o", "heat.png", "`file` for the picture")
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
	case opt.Size < 1 || opt.Size > plate.MaxSize:
		return options{}, fmt.Errorf("-size %d: want 1 to %d", opt.Size, plate.MaxSize)
	case opt.Size < ranks:
		return options{}, fmt.Errorf("-size %d: want at least a row for each of the %d ranks", opt.Size, ranks)
	case opt.Steps < 0:
		return options{}, fmt.Errorf("-steps %d: want 0 or more", opt.Steps)
	}
	// A bad path should fail now, not after a long run.
	file, err := os.OpenFile(opt.Output, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return options{}, fmt.Errorf("-o: %w", err)
	}
	return opt, file.Close()
}

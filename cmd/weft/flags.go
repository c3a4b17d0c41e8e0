package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/cmd/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/settings"
)

// parseFlags parses the flags of the command that fs is named for. If it reports
// false, it has printed help or an error, and the command returns status.
func parseFlags(fs *flag.FlagSet, help string, args []string) (status int, ok bool) {
	fs.SetOutput(io.Discard)
	switch err := fs.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(help)
		fs.SetOutput(os.Stdout)
		fs.PrintDefaults()
		return 0, false
	case err != nil:
		return complain(statusUsage, `%v; see "weft help %s"`, err, fs.Name()), false
	}
	return 0, true
}

// parseNoArguments is parseFlags for a command that takes no flags and no arguments.
func parseNoArguments(command, help string, args []string) (status int, ok bool) {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	status, ok = parseFlags(flags, help, args)
	if ok && flags.NArg() > 0 {
		return complain(statusUsage, "%s takes no arguments", command), false
	}
	return status, ok
}

// parsedFlag defines a flag whose value parse stores in v.
func parsedFlag[T any](flags *flag.FlagSet, v *T, parse func(string) (T, error), name, usage string) {
	flags.Func(name, usage, func(text string) (err error) {
		*v, err = parse(text)
		return err
	})
}

// ranksFlag defines -n, and -np as mpirun spells it.
func ranksFlag(flags *flag.FlagSet, n *int) {
	parsedFlag(flags, n, parseRanks, "n", fmt.Sprintf("start `N` ranks, at most %d", launch.MaxRanks))
	parsedFlag(flags, n, parseRanks, "np", "the same as -n `N`")
}

func parseRanks(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || n > launch.MaxRanks {
		return 0, fmt.Errorf("want a number of ranks from 1 to %d", launch.MaxRanks)
	}
	return n, nil
}

func parseTolerance(text string) (*int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 {
		return nil, errors.New("want a number of ranks that is not negative")
	}
	return &n, nil
}

// fabricFlag defines -fabric, which sets WEFT_FABRIC for this process and its ranks.
func fabricFlag(flags *flag.FlagSet) {
	flags.Func("fabric", "use the fabric of this `name`, in place of WEFT_FABRIC", func(text string) error {
		name, err := settings.ParseFabric(text)
		if err != nil {
			return err
		}
		return os.Setenv("WEFT_FABRIC", name)
	})
}

// jobFlags describe the job of a command that is a rank under a launcher, and
// otherwise starts a local job of itself.
type jobFlags struct {
	ranks   int             // zero for as many as the launcher has started
	backend backend.Backend // set by resolve
}

func (j *jobFlags) define(flags *flag.FlagSet) {
	ranksFlag(flags, &j.ranks)
	fabricFlag(flags)
}

// resolve chooses the back end once the flags are parsed. Without -n or a launcher, the
// job has localRanks.
func (j *jobFlags) resolve(flags *flag.FlagSet, localRanks int) error {
	if flags.NArg() > 0 {
		return fmt.Errorf(`unexpected argument %q; see "weft help %s"`, flags.Arg(0), flags.Name())
	}
	if j.ranks == 0 && !bootstrap.Launched() {
		j.ranks = localRanks
	}
	s, err := settings.Load()
	if err == nil {
		j.backend, err = backend.Choose(s.Fabric)
	}
	return err
}

// checkSize reports whether a launcher's job is the one that the flags ask for.
func (j jobFlags) checkSize(size int) error {
	if j.ranks != 0 && j.ranks != size {
		return fmt.Errorf("-n %d, but the launcher started a job of %d", j.ranks, size)
	}
	return nil
}

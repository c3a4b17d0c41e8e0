package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/settings"
)

// jobFlags describe the job of a command that is a rank under a launcher, and
// otherwise starts a local job of itself.
type jobFlags struct {
	ranks  int
	fabric string

	backend backend.Backend // set by settle
}

func (j *jobFlags) define(flags *flag.FlagSet) {
	ranksFlag(flags, &j.ranks)
	flags.Func("fabric", "use the fabric of this `name`, in place of WEFT_FABRIC", func(text string) (err error) {
		j.fabric, err = settings.ParseFabric(text)
		return err
	})
}

// settle fills in what the parsed flags leave open, and makes WEFT_FABRIC agree
// with them.
func (j *jobFlags) settle(flags *flag.FlagSet, localRanks int) error {
	if flags.NArg() > 0 {
		return fmt.Errorf(`unexpected argument %q; see "weft help %s"`, flags.Arg(0), flags.Name())
	}
	if j.fabric != "" {
		if err := os.Setenv("WEFT_FABRIC", j.fabric); err != nil {
			return err
		}
	}
	// On a Cray, whether this process is a rank can depend on the fabric.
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

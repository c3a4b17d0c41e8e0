package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
)

// WeftRun is the [Identity.Launcher] of a rank that "weft run" started.
const WeftRun = "weft run"

// claimed is set once Open has taken the process's one connection to its
// launcher.
var claimed atomic.Bool

// openLibrary joins through the PMI-2 C library. It is nil in a build without it.
var openLibrary func(context.Context) (*pmiSession, error)

// openPMIx joins through libpmix. It is nil in a build without it.
var openPMIx opener

// pmixVariable names the job that a PMIx server has started this process in.
const pmixVariable = "PMIX_NAMESPACE"

// needsLibrary reports whether Cray's aprun started this process, and left it no
// other way to join.
func needsLibrary() bool {
	return openLibrary != nil && (os.Getenv("ALPS_APP_PE") != "" || os.Getenv("PALS_RANKID") != "")
}

// Open joins the job that this process was started in. With no launcher, that is
// a job of one. Under a launcher it waits for all ranks, and works only once.
func Open(ctx context.Context) (Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	open, err := choose()
	switch {
	case claimed.Load(), open != nil && claimed.Swap(true):
		return nil, errors.New("this process has already joined its job, and a launcher lets it join only once")
	case err != nil:
		return nil, err
	case open == nil:
		return Local(1)[0], nil
	}
	return open(ctx)
}

// An opener joins a job in one way.
type opener func(context.Context) (Session, error)

// choose returns the way to join that the environment offers, or nil for a job
// of one. PMI comes first because "weft run" may be started within any other
// job, and the rendezvous next because the user has asked for it.
func choose() (opener, error) {
	switch {
	case offersPMI():
		return throughPMI(openPMI), nil
	case wantsRendezvous():
		return chooseRendezvous()
	case openPMIx != nil && os.Getenv(pmixVariable) != "":
		return openPMIx, nil
	case needsLibrary():
		return throughPMI(openLibrary), nil
	}
	return nil, unsupported()
}

func throughPMI(open func(context.Context) (*pmiSession, error)) opener {
	return func(ctx context.Context) (Session, error) {
		s, err := open(ctx)
		if err != nil {
			return nil, fmt.Errorf("joining the job through PMI: %w", err)
		}
		return s, nil
	}
}

// Launched reports whether this process is a rank under a launcher, supported or
// not. The only task of a launcher that offers no PMI does not count: that is
// how an interactive shell on a cluster is started.
func Launched() bool {
	open, err := choose()
	return open != nil || err != nil || claimed.Load()
}

// launchers lists the signs that this process is one of several, when it has no
// PMI connection. The first entry whose variable is set decides.
var launchers = []struct {
	variable string
	isSize   bool // it counts the tasks, so 1 means a job of one
	advice   string
}{
	{"OMPI_COMM_WORLD_SIZE", true, `Open MPI's mpirun offers only PMIx; build with -tags pmix, ` + orMeet},
	{"PALS_RANKID", false, `PALS does not offer PMI-1; build with -tags ugni or pmix, or set WEFT_ADDR, WEFT_SECRET and WEFT_SIZE`},
	{"ALPS_APP_PE", false, `aprun does not offer PMI-1; build with -tags ugni, or use mpiexec.hydra, "srun --mpi=pmi2", or "weft run" on one host`},
	{"PMI_SIZE", true, "neither PMI_FD nor PMI_PORT is set, as in a child of a rank; unset PMI_SIZE to run as a job of one"},
	// A batch script has SLURM_NTASKS too, but only srun sets this.
	{"SLURM_STEP_NUM_TASKS", true, "srun offered no PMI connection; add --mpi=pmi2 to the srun command, or set WEFT_ADDR and WEFT_SECRET"},
	{"PMIX_RANK", false, "the launcher offers only PMIx; build with -tags pmix, " + orMeet},
}

const orMeet = `or set WEFT_ADDR and WEFT_SECRET, or use "weft run", mpiexec.hydra or "srun --mpi=pmi2"`

// unsupported returns an error if this process has peers that it cannot reach.
func unsupported() error {
	for _, l := range launchers {
		value := os.Getenv(l.variable)
		if value == "" {
			continue
		}
		if l.isSize && value == "1" {
			return nil
		}
		if openPMIx != nil && os.Getenv("PMIX_RANK") != "" {
			l.advice = pmixVariable + " is not set, as in a child of a rank; unset the launcher's variables to run as a job of one"
		}
		return fmt.Errorf("cannot join the job that set %s=%s: %s", l.variable, value, l.advice)
	}
	return nil
}

// number returns the value of a launcher's variable.
func number(variable string) (int, error) {
	value := os.Getenv(variable)
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s=%q: want a number that is not negative", variable, value)
	}
	return n, nil
}

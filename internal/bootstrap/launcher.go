package bootstrap

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A launcher is known by the variables that it sets in each of its tasks. They
// matter when the process has no PMI connection.
type launcher struct {
	// rank and size name the variables that place a task in a job at WEFT_ADDR.
	// Either is empty if there is no such variable.
	rank, size string

	// started reports whether this process is one of the launcher's tasks. It is
	// false in a batch script, which only sits in an allocation.
	started func() bool

	// crayPMI is whether Cray's PMI library works under the launcher, on a Cray.
	crayPMI bool

	advice string // for a user whose program cannot join the launcher's job
}

const (
	setAddr   = "set WEFT_ADDR and WEFT_SECRET"
	orAnother = `, or use "weft run", mpiexec.hydra or "srun --mpi=pmi2"`
	onlyPMIx  = " offers only PMIx; build with -tags pmix, or " + setAddr
)

// launchers is in the order of asking. A task inherits the variables of every
// launcher around it, so one that may run within another comes first.
var launchers = []launcher{
	{
		rank: "RANK", size: "WORLD_SIZE", started: underTorchrun,
		advice: "torchrun does not offer PMI; " + setAddr,
	},
	{
		rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", started: sets("OMPI_COMM_WORLD_SIZE"),
		advice: "Open MPI's mpirun" + onlyPMIx + orAnother,
	},
	{
		rank: "JSM_NAMESPACE_RANK", size: "JSM_NAMESPACE_SIZE", started: sets("JSM_NAMESPACE_SIZE"),
		advice: "jsrun" + onlyPMIx,
	},
	{
		// A batch script may set MP_PROCS, as a request.
		rank: "MP_CHILD", size: "MP_PROCS", started: sets("MP_CHILD"),
		advice: "poe does not offer PMI; " + setAddr,
	},
	{
		// PALS gives the size only in some of its modes.
		rank: "PALS_RANKID", size: "PMI_SIZE", started: underCray("PALS_RANKID", "PALS_DEPTH"), crayPMI: true,
		advice: "PALS does not offer PMI-1; build with -tags pmi2 or pmix, or set WEFT_ADDR, WEFT_SECRET and WEFT_SIZE",
	},
	{
		rank: "ALPS_APP_PE", started: underCray("ALPS_APP_PE", "ALPS_APP_DEPTH"), crayPMI: true,
		advice: "aprun does not offer PMI-1; build with -tags ugni or pmi2, or set WEFT_ADDR, WEFT_SECRET and WEFT_SIZE",
	},
	{
		size: "PMI_SIZE", started: isChildOfRank,
		advice: "neither PMI_FD nor PMI_PORT is set, as in a child of a rank",
	},
	{
		rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE", started: sets("FLUX_JOB_SIZE"), crayPMI: true,
		advice: "Flux offered no PMI connection; give the flux command -o pmi=simple, or " + setAddr,
	},
	{
		// A batch script has SLURM_PROCID and SLURM_NTASKS too.
		rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", started: sets("SLURM_STEP_NUM_TASKS"), crayPMI: true,
		advice: "srun offered no PMI connection; add --mpi=pmi2 to the srun command, or " + setAddr,
	},
	{
		started: sets("PMIX_RANK"),
		advice:  "the launcher" + onlyPMIx + orAnother,
	},
}

// findLauncher returns the innermost launcher that started this process.
func findLauncher() (l launcher, found bool) {
	i := slices.IndexFunc(launchers, func(l launcher) bool { return l.started() })
	if i < 0 {
		return launcher{}, false
	}
	return launchers[i], true
}

// hasOneTask reports whether the launcher says that this process has no peers.
func (l launcher) hasOneTask() bool { return os.Getenv(l.size) == "1" }

// refusal is the error for a task that has peers and no way to reach them.
func (l launcher) refusal() error {
	var evidence string
	for _, variable := range []string{l.size, l.rank, "PMIX_RANK"} {
		if isSet(variable) {
			evidence = variable + "=" + os.Getenv(variable)
			break
		}
	}
	advice := l.advice
	if openPMIx != nil && isSet("PMIX_RANK") {
		advice = pmixVariable + " is not set, as in a child of a rank"
	}
	return fmt.Errorf("cannot join the job that set %s: %s; to run as a job of one, set WEFT_RANK=0 and WEFT_SIZE=1", evidence, advice)
}

// underTorchrun takes RANK and WORLD_SIZE, which batch scripts and other programs
// also set, only from torchrun itself or from a user who asks for the TCP store.
func underTorchrun() bool {
	return isSet("RANK") && isSet("WORLD_SIZE") && (isSet("TORCHELASTIC_RUN_ID") || wantsTCPStore())
}

// underCray returns the test for one of Cray's own launchers.
//
// On a Cray, Slurm and Flux set its rank variable too, for Cray's PMI library:
// PALS_RANKID in each task on an EX, and ALPS_APP_PE on an XC, where even a batch
// script has it. Slurm does not set the depth variable, so that tells an aprun
// within a Slurm allocation from Slurm itself.
func underCray(rank, depth string) func() bool {
	return func() bool {
		inBatchScript := isSet("SLURM_JOB_ID") && os.Getenv(rank) == "0"
		bySlurm := !isSet(depth) && (inBatchScript || isSet("SLURM_STEP_NUM_TASKS"))
		return isSet(rank) && !bySlurm && !isSet("FLUX_JOB_SIZE")
	}
}

// isChildOfRank reports whether PMI_SIZE is what remains of a PMI connection that
// another process has taken. On a Cray EX, Slurm and Flux set it with no connection.
func isChildOfRank() bool {
	several := func(size string) bool { return isSet(size) && os.Getenv(size) != "1" }
	forCrayPMI := isSet("PALS_RANKID") && (several("SLURM_STEP_NUM_TASKS") || several("FLUX_JOB_SIZE"))
	return isSet("PMI_SIZE") && !forCrayPMI
}

func sets(variable string) func() bool { return func() bool { return isSet(variable) } }

func isSet(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }

// number returns the value of a launcher's variable.
func number(variable string) (int, error) {
	value := os.Getenv(variable)
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s=%q: want a number that is not negative", variable, value)
	}
	return n, nil
}

// Package launch runs the ranks of a job as processes on this host, and serves
// them PMI. It carries their output and signals, decides which failure ended the job,
// and leaves no process behind.
package launch

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/report/waits"
)

// MaxRanks is the size of the largest job. A rank costs the launcher a thread
// and four descriptors.
const MaxRanks = 4096

// The exit statuses that are the launcher's own.
const (
	StatusTimeout    = waits.StatusTimeout
	StatusBrokenPipe = 128 + 13 // as SIGPIPE gives
)

// A Part is a program that the last ranks of a job run in place of the one before it.
type Part struct {
	FirstRank int
	Program   string
	Args      []string
}

// A Spec describes a job.
type Spec struct {
	Program string // a path, or a name to look up in PATH
	Args    []string
	N       int
	Parts   []Part // in the order of their ranks; empty if all ranks run Program

	// Stdin is for rank 0. The others see end of file, as all do if it is nil.
	Stdin *os.File

	// Stdout and Stderr take the ranks' lines; Stderr also takes the launcher's
	// reports. They may be the same.
	Stdout, Stderr *os.File

	// OutputDir, if not empty, is a directory whose files RANK.out and RANK.err take the
	// ranks' output as they write it, in place of Stdout and Stderr.
	OutputDir string

	Bind      bool          // bind each rank to its share of the cores, if [CanBind]
	Label     bool          // begin each line with its rank
	Timeout   time.Duration // report and end the job after this long, unless zero
	KeepGoing bool          // let the others run on when a rank fails

	// Tolerate, if not nil, implies KeepGoing. That many ranks may die without
	// failing the job, and one more ends it.
	Tolerate *int

	// Trace, if not nil, takes the job's timeline.
	Trace io.Writer

	// Signals are forwarded to every rank, except that SIGQUIT asks for a report
	// of what they wait for. See [Notify].
	Signals <-chan os.Signal

	// Port makes the ranks dial a loopback port for PMI instead of inheriting a
	// socket, as they always do on Windows.
	Port bool

	// Started, if not nil, is called once all ranks are running, and so no
	// longer need the program's file.
	Started func()
}

// partOf returns what a rank runs, and the number of that among the job's programs.
func (s Spec) partOf(rank int) (Part, int) {
	for i, part := range slices.Backward(s.Parts) {
		if rank >= part.FirstRank {
			return part, i + 1
		}
	}
	return Part{Program: s.Program, Args: s.Args}, 0
}

// Run runs a job to its end, and returns its exit status: zero if every rank
// succeeded, and otherwise that of the failure which it reports on Stderr. The
// error is for a rank that could not be started, or output that could not be
// written. In every case the ranks are gone.
func Run(spec Spec) (status int, err error) {
	if spec.N < 1 || spec.N > MaxRanks {
		return 1, fmt.Errorf("a job has from 1 to %d ranks, not %d", MaxRanks, spec.N)
	}
	spec.KeepGoing = spec.KeepGoing || spec.Tolerate != nil
	// Linux sends a parent-death signal when the thread that made the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if spec.N > runtime.NumCPU() {
		restore := raiseTimerSlack()
		defer restore()
	}

	j, err := newJob(spec)
	if err != nil {
		return 1, err
	}
	defer j.close()
	j.supervise()
	return j.finish()
}

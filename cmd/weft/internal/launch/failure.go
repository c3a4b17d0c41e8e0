package launch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
)

// When a rank dies, its peers notice and fail too, often before the kernel has
// reported the first death. So the failures within causeWindow of the earliest
// count as simultaneous, and the one that looks least like a consequence is
// taken for the cause.
const causeWindow = 50 * time.Millisecond

// A severity says how likely a failure is to be the cause of others.
type severity int

const (
	genericExit  severity = iota // status 1, as a rank gives after any error
	specificExit                 // any other exit, which the program has chosen
	abnormalEnd                  // a signal, or an abort with a status of its own
)

// A failure is how one rank went wrong.
type failure struct {
	rank     int
	status   int    // the job's exit status, if this is the cause
	what     string // follows "rank N"
	severity severity
	fatal    bool           // it ends even a job that keeps going
	exit     bool           // it is the end of the rank's process
	death    bool           // a signal ended it, or it exited between Init and Close
	signal   syscall.Signal // what killed the rank, if anything
	at       time.Time
}

func (f failure) String() string { return fmt.Sprintf("rank %d %s", f.rank, f.what) }

// exited describes a rank's exit, and reports whether that is a failure.
func exited(rank int, state *os.ProcessState, stage pmi.Stage) (f failure, failed bool) {
	f = failure{rank: rank, status: state.ExitCode(), severity: specificExit, exit: true}
	ws, _ := state.Sys().(syscall.WaitStatus)
	f.death = ws.Signaled() || stage == pmi.Watching // a rank that is only Joined has failed in Init
	switch {
	case ws.Signaled():
		f.signal, f.status, f.severity = ws.Signal(), signalStatus(ws.Signal()), abnormalEnd
		f.what = fmt.Sprintf("was ended by signal %d (%v)", f.signal, f.signal)
	case f.status != 0:
		f.what = fmt.Sprint("exited with status ", f.status)
		if f.status == 1 {
			f.severity = genericExit
		}
	case stage == pmi.Joined || stage == pmi.Watching:
		f.status, f.what = 1, "exited with status 0 after joining the job, without calling Close (or MPI_Finalize)"
	default:
		return f, false
	}
	return f, true
}

func signalStatus(sig syscall.Signal) int { return 128 + int(sig) }

func aborted(rank, code int) failure {
	// An exit status has eight bits, and must not read as success.
	f := failure{rank: rank, status: cmp.Or(code&0xff, 1), severity: abnormalEnd, fatal: true}
	f.what = fmt.Sprint("aborted the job with code ", code)
	if f.status == 1 {
		f.severity = genericExit
	}
	return f
}

func leftEarly(rank int) failure {
	return failure{rank: rank, status: 1, severity: specificExit, what: "finished while other ranks were waiting for it to join them"}
}

func protocolViolation(rank int, err error) failure {
	return failure{rank: rank, status: 1, severity: abnormalEnd, fatal: true, what: fmt.Sprint("caused a ", err)}
}

func waitFailed(rank int, err error) failure {
	return failure{rank: rank, status: 1, severity: specificExit, what: fmt.Sprint("could not be waited for: ", err)}
}

// maxFailuresPerRank is how often add can record one rank: for leaving early, for its
// exit, and for a fatal failure.
const maxFailuresPerRank = 3

// failures records the failure of each rank. Its methods never wait.
type failures struct {
	fresh chan failure // takes each one as it is recorded, and has room for all

	mu        sync.Mutex // guards the rest
	byRank    map[int]failure
	droppedAt map[int]time.Time // when each rank's PMI connection broke
	expected  []syscall.Signal  // those that the launcher has sent
}

func newFailures(ranks int) *failures {
	return &failures{fresh: make(chan failure, maxFailuresPerRank*ranks), byRank: map[int]failure{}, droppedAt: map[int]time.Time{}}
}

// dropped notes that a rank's PMI connection broke. That happens at the moment when
// the rank's peers lose their connections to it, so it dates the failure better than
// the kernel's later report of the exit.
func (fs *failures) dropped(rank int) {
	now := time.Now()
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.droppedAt[rank] = now
}

// expect says that the launcher is sending sig, so dying of it is no failure.
func (fs *failures) expect(sig syscall.Signal) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.expected = append(fs.expected, sig)
}

// add records a rank's first failure, with two exceptions. An abort replaces an
// exit, since the rank sent the abort first even if the launcher read it second. And an
// exit replaces a leftEarly from just before it, which it explains.
func (fs *failures) add(f failure) {
	f.at = time.Now()
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if at, ok := fs.droppedAt[f.rank]; ok && f.exit {
		f.at = at
	}
	if old, ok := fs.byRank[f.rank]; ok {
		explains := f.exit && !old.exit && f.at.Sub(old.at) < causeWindow
		if old.fatal || !f.fatal && !explains {
			return
		}
		f.at = old.at
	}
	if slices.Contains(fs.expected, f.signal) {
		return
	}
	fs.byRank[f.rank] = f
	fs.fresh <- f
}

// excuse keeps a failure from deciding the job's status, unless an abort has replaced it.
func (fs *failures) excuse(f failure) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.byRank[f.rank] == f {
		delete(fs.byRank, f.rank)
	}
}

// cause returns the failure that decides the job's status, if there is any.
func (fs *failures) cause() (failure, bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if len(fs.byRank) == 0 {
		return failure{}, false
	}
	all := slices.SortedFunc(maps.Values(fs.byRank), func(a, b failure) int { return a.at.Compare(b.at) })
	cause := all[0]
	for _, f := range all[1:] {
		if f.severity > cause.severity && f.at.Sub(all[0].at) < causeWindow {
			cause = f
		}
	}
	return cause, true
}

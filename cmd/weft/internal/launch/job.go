package launch

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
	"github.com/weft-hpc/weft/internal/report/gather"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A job ends in steps, which together take well under a second:
//
//	a rank fails
//	after causeWindow, the ranks are sent SIGTERM
//	after killDelay, they are sent SIGKILL
const killDelay = 500 * time.Millisecond

// A job is the launcher's state while the ranks run.
type job struct {
	spec     Spec
	env      []string
	guard    *guard
	shares   [][]int // the processors of each rank, or nil to leave the ranks unbound
	server   *pmi.Server
	failures *failures
	output   *output
	reporter reporter

	ctx     context.Context // ends with the job, which closes its remaining connections
	cancel  context.CancelFunc
	workers sync.WaitGroup

	ended  chan struct{} // takes one value for each rank that is gone
	killed chan struct{} // closed when SIGKILL has been sent

	// The rest belongs to the goroutine that called Run.
	ranks       []*rank
	deaths      int              // counted only if the job tolerates some
	interrupted os.Signal        // the last forwarded signal that asks for the end
	termDue     <-chan time.Time // when to send SIGTERM; nil until a rank's failure ends the job
	killDue     <-chan time.Time // when to send SIGKILL; nil until terminate is called
	outcome     *outcome         // set when the launcher ends the job for reasons of its own
}

func newJob(spec Spec) (*job, error) {
	j := &job{
		spec:     spec,
		failures: newFailures(spec.N),
		reporter: reporter{answers: make(chan gather.Answer, maxAnswers*spec.N)},
		ended:    make(chan struct{}, spec.N),
		killed:   make(chan struct{}),
	}
	if spec.Bind {
		cores, err := allowedCores()
		if err != nil {
			return nil, fmt.Errorf("finding the cores to bind to: %w", err)
		}
		j.shares = shareOut(cores, spec.N)
	}
	j.env = environ(spec.N, j.shares)
	if spec.Timeout > 0 { // or the ranks might make a second report
		j.env = append(j.env, "WEFT_TIMEOUT=0")
	}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	j.server = pmi.NewServer(spec.N, pmi.Hooks{
		Abort:     func(rank, code int) { j.failures.add(aborted(rank, code)) },
		LeftEarly: j.noteLeftEarly,
		AppNumber: j.appNumber,
		Told:      j.receiveNews,
		Trace:     spec.Trace != nil,
	})
	if j.usesPort() {
		if err := j.listen(); err != nil {
			j.cancel()
			return nil, err
		}
	}
	if err := j.startTrace(); err != nil {
		j.cancel()
		return nil, err
	}
	j.guard = newGuard("")
	j.output = newOutput(spec)
	return j, nil
}

func (j *job) close() {
	j.cancel()
	j.workers.Wait()
	j.guard.close()
}

// supervise starts the ranks, and returns when all are gone.
func (j *job) supervise() {
	var timeout <-chan time.Time
	if j.spec.Timeout > 0 {
		timeout = time.After(j.spec.Timeout)
	}
	ready := make(chan struct{})
	close(ready)
	timedOut, reports := make(chan string), make(chan string)

	for gone := 0; ; {
		// Starting is one case among the others, so that a large job can end
		// before all of it has begun. Signals wait for the last rank.
		var start <-chan struct{}
		var signals <-chan os.Signal
		switch {
		case len(j.ranks) < j.spec.N && !j.terminating():
			start = ready
		case gone < len(j.ranks):
			signals = j.spec.Signals
		default:
			for len(j.failures.fresh) > 0 {
				j.noteFailure(<-j.failures.fresh)
			}
			return
		}

		select {
		case <-start:
			j.startNext()
		case <-j.ended:
			gone++
		case f := <-j.failures.fresh:
			j.noteFailure(f)
		case sig := <-signals:
			if sig == syscall.SIGQUIT {
				j.startReport(reports, waits.GoesOn, false)
			} else {
				j.forward(sig)
			}
		case text := <-reports:
			j.output.reportIfRoom(text)
		case <-timeout:
			if !j.ending() {
				j.outcome = &outcome{status: StatusTimeout, report: waits.TimedOut(j.spec.Timeout)}
				j.startReport(timedOut, j.outcome.report, true)
			} else {
				j.terminate()
			}
		case text := <-timedOut:
			j.outcome.report = text
			j.terminate()
		case err := <-j.output.broken:
			j.stop(outputOutcome(err))
		case <-j.termDue:
			j.terminate()
		case <-j.killDue:
			j.failures.expect(syscall.SIGKILL)
			j.signal(syscall.SIGKILL)
			close(j.killed)
		}
	}
}

// terminating reports whether the ranks have been asked to exit.
func (j *job) terminating() bool { return j.killDue != nil }

// ending reports whether the ranks have been asked to exit, or are about to be.
func (j *job) ending() bool { return j.termDue != nil || j.terminating() }

func (j *job) startNext() {
	r, err := j.start(len(j.ranks))
	if err != nil {
		j.stop(outcome{status: 1, err: fmt.Errorf("starting rank %d: %w", len(j.ranks), err)})
		return
	}
	j.ranks = append(j.ranks, r)
	if len(j.ranks) == j.spec.N && j.spec.Started != nil {
		j.spec.Started()
	}
}

func (j *job) appNumber(rank int) int {
	_, number := j.spec.partOf(rank)
	return number
}

// noteLeftEarly blames a rank for a barrier that cannot complete. Among the survivors of a
// death that is no fault: those that know of it skip the barrier with which a fabric closes.
func (j *job) noteLeftEarly(rank int) {
	if j.spec.Tolerate == nil {
		j.failures.add(leftEarly(rank))
	}
}

// noteFailure reports a rank's failure, or starts to end the job for it.
func (j *job) noteFailure(f failure) {
	report, endsJob := f.String(), f.fatal || !j.spec.KeepGoing
	// A job that the user has interrupted has not succeeded, however few its ranks.
	if j.spec.Tolerate != nil && f.death && j.interrupted == nil {
		j.deaths++
		if j.deaths <= *j.spec.Tolerate {
			j.failures.excuse(f)
		} else {
			report, endsJob = fmt.Sprintf("%v, and -tolerate %d allows no more deaths", f, *j.spec.Tolerate), true
		}
	}
	if j.spec.KeepGoing && !j.terminating() {
		j.output.report(report)
	}
	if endsJob && j.termDue == nil {
		j.termDue = time.After(causeWindow)
		j.collectTraces()
	}
}

// stop ends the job for a reason of the launcher's, unless a rank's failure is
// already ending it.
func (j *job) stop(out outcome) {
	if !j.ending() && j.outcome == nil {
		j.outcome = &out
	}
	j.terminate()
}

// terminate asks the ranks to exit, and sets the time at which they are killed.
func (j *job) terminate() {
	if j.terminating() {
		return
	}
	j.killDue = time.After(killDelay)
	// Ranks that were forwarded such a signal get no second one, which many programs
	// take as an order to skip their clean-up.
	if j.interrupted == nil {
		j.failures.expect(syscall.SIGTERM)
		j.signal(syscall.SIGTERM)
	}
}

// forward passes a signal on to the ranks. A second Ctrl-C ends the job.
func (j *job) forward(sig os.Signal) {
	j.signal(sig)
	if sig == os.Interrupt && j.interrupted == os.Interrupt {
		j.stop(outcome{status: signalStatus(syscall.SIGINT), report: "interrupted twice; ending the ranks"})
	}
	if asksToEnd(sig) {
		j.interrupted = sig
	}
	suspendWithRanks(sig)
}

func (j *job) signal(sig os.Signal) {
	for _, r := range j.ranks {
		r.group.signal(sig)
	}
}

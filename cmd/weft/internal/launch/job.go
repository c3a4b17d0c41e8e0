package launch

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// A job ends in steps, which together take well under a second:
//
//	a rank fails
//	after causeWindow, the ranks are sent SIGTERM
//	after killDelay, they are sent SIGKILL
const killDelay = 500 * time.Millisecond

type job struct {
	spec     Spec
	env      []string
	guard    *guard
	server   *pmi.Server
	port     *port // nil if ranks inherit a socket
	failures *failures
	output   *output
	watcher  watcher

	life    context.Context // ends with the job, and closes what still serves it
	end     context.CancelFunc
	workers sync.WaitGroup

	ended  chan struct{} // takes one value for each rank that is gone
	killed chan struct{} // closed when SIGKILL has been sent

	// The rest belongs to the goroutine that called Run.
	ranks       []*rank
	interrupted os.Signal        // the last forwarded signal that asks for the end
	terminate   <-chan time.Time // nil until the job has to end
	kill        <-chan time.Time
	terminated  bool
	verdict     *verdict // set when the launcher ends the job for reasons of its own
}

func newJob(spec Spec) (*job, error) {
	j := &job{
		spec:     spec,
		env:      environ(spec),
		failures: newFailures(),
		ended:    make(chan struct{}, spec.N),
		killed:   make(chan struct{}),
	}
	j.life, j.end = context.WithCancel(context.Background())
	j.server = pmi.NewServer(spec.N, pmi.Hooks{
		Abort:    func(rank, code int) { j.failures.add(aborted(rank, code)) },
		Stranded: func(rank int) { j.failures.add(stranded(rank)) },
		Told:     j.told,
		Trace:    spec.Trace != nil,
	})
	if spec.Port || !inheritsSockets {
		if err := j.listen(); err != nil {
			j.end()
			return nil, err
		}
	}
	if spec.Trace != nil {
		j.watcher.trace = trace.NewWriter(spec.Trace, spec.N)
	}
	j.guard = newGuard("")
	j.output = newOutput(spec)
	return j, nil
}

func (j *job) close() {
	j.end()
	j.workers.Wait()
	j.guard.close()
}

// supervise starts the ranks, and returns when all are gone.
func (j *job) supervise(ctx context.Context) {
	var timeout <-chan time.Time
	if j.spec.Timeout > 0 {
		timeout = time.After(j.spec.Timeout)
	}
	ready := make(chan struct{})
	close(ready)
	canceled := ctx.Done()
	timedOut, reports := make(chan string), make(chan string)

	for gone := 0; ; {
		// Starting is one case among the others, so that a large job can end
		// before all of it has begun. Signals wait for the last rank.
		start, signals := ready, j.spec.Signals
		if len(j.ranks) < j.spec.N && !j.terminated {
			signals = nil
		} else if start = nil; gone == len(j.ranks) {
			j.noteFailures()
			return
		}

		select {
		case <-start:
			j.startNext()
		case <-j.ended:
			gone++
		case <-j.failures.changed:
			j.noteFailures()
		case sig := <-signals:
			if sig != syscall.SIGQUIT {
				j.forward(sig)
			} else {
				j.startReport(reports, "the job goes on; this is what its ranks are doing:", false)
			}
		case text := <-reports:
			j.output.reportIfRoom(text)
		case <-timeout:
			if j.terminate == nil && !j.terminated {
				j.verdict = &verdict{status: StatusTimeout, report: fmt.Sprintf("the job timed out after %v", j.spec.Timeout)}
				j.startReport(timedOut, j.verdict.report, true)
			} else {
				j.sendTerm()
			}
		case text := <-timedOut:
			j.verdict.report = text
			j.sendTerm()
		case <-canceled:
			canceled = nil
			j.stop(verdict{status: 1, err: ctx.Err()})
		case err := <-j.output.broken:
			j.stop(outputVerdict(err))
		case <-j.terminate:
			j.sendTerm()
		case <-j.kill:
			j.failures.expect(syscall.SIGKILL)
			j.signal(syscall.SIGKILL)
			close(j.killed)
		}
	}
}

func (j *job) startNext() {
	r, err := j.start(len(j.ranks))
	if err != nil {
		j.stop(verdict{status: 1, err: fmt.Errorf("starting rank %d: %w", len(j.ranks), err)})
		return
	}
	j.ranks = append(j.ranks, r)
	if len(j.ranks) == j.spec.N && j.spec.Started != nil {
		j.spec.Started()
	}
}

func (j *job) noteFailures() {
	for _, f := range j.failures.takeNew() {
		if j.spec.KeepGoing && !j.terminated {
			j.output.report(f.String())
		}
		if (f.fatal || !j.spec.KeepGoing) && j.terminate == nil {
			j.terminate = time.After(causeWindow)
			j.collectTraces()
		}
	}
}

// stop ends the job for a reason of the launcher's, unless a rank's failure is
// already ending it.
func (j *job) stop(v verdict) {
	if j.terminate == nil && !j.terminated && j.verdict == nil {
		j.verdict = &v
	}
	j.sendTerm()
}

func (j *job) sendTerm() {
	if j.terminated {
		return
	}
	j.terminated = true
	j.kill = time.After(killDelay)
	// Many programs take a second request as an order to skip their clean-up.
	if j.interrupted == nil {
		j.failures.expect(syscall.SIGTERM)
		j.signal(syscall.SIGTERM)
	}
}

func (j *job) forward(sig os.Signal) {
	j.signal(sig)
	if sig == os.Interrupt && j.interrupted == os.Interrupt {
		j.stop(verdict{status: signalStatus(syscall.SIGINT), report: "interrupted twice; ending the ranks"})
	}
	if asksToEnd(sig) {
		j.interrupted = sig
	}
	followSignal(sig)
}

func (j *job) signal(sig os.Signal) {
	for _, r := range j.ranks {
		r.group.signal(sig)
	}
}

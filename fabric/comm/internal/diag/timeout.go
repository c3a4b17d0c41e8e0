package diag

// Ending a job at WEFT_TIMEOUT. No rank should see another exit, and report that as a failure:
//
//	one rank prints the report, and tells the others to end
//	after relayTime, every rank takes its worker's lock for good, which holds the program's calls
//	after abortDelay, the first rank aborts the job, so that the launcher has its status
//	after exitDelay, the others exit, unless the launcher has ended them

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/weft-hpc/weft/internal/report/gather"
	"github.com/weft-hpc/weft/internal/report/waits"
)

const (
	relayTime  = 100 * time.Millisecond
	abortDelay = 300 * time.Millisecond
	exitDelay  = 700 * time.Millisecond
)

// timeOut is the timer's function. It prints the report and ends the job, unless another rank does.
func (w *Watch) timeOut() {
	heading := waits.TimedOut(w.config.Settings.Timeout)
	f, ranks := w.report(gather.Timeout)
	if f == nil && !w.local && w.ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "weft: %s, while this rank (%v) was still in Init\n", heading, thisProcess())
		os.Exit(waits.StatusTimeout)
	}
	for ranks == nil {
		pause := gather.RetryTime
		if f == nil {
			pause = relayTime // for the first rank of Local
		}
		select {
		case <-time.After(pause):
			f, ranks = w.report(gather.Timeout)
		case <-w.ctx.Done():
			return
		}
	}
	printReport(heading, ranks)
	if w.local {
		f.job.FailLocal(fmt.Errorf("%s (WEFT_TIMEOUT): %w", heading, context.DeadlineExceeded))
		return
	}
	f.node.EndOthers()
	f.holdCalls(abortDelay)
	f.job.Session().Abort(waits.StatusTimeout)
	os.Exit(waits.StatusTimeout)
}

// endWithOthers follows another rank's report of a timeout.
func (f *feature) endWithOthers() {
	f.holdCalls(exitDelay)
	os.Exit(waits.StatusTimeout)
}

// holdCalls returns after a time, with the program's calls held for good.
func (f *feature) holdCalls(d time.Duration) {
	time.AfterFunc(relayTime, f.job.Worker().Lock)
	time.Sleep(d)
}

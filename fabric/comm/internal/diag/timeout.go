package diag

// Ending a job at WEFT_TIMEOUT. No rank should see another exit, and report that as a failure:
//
//	one rank prints the report, and tells the others to end
//	after relayTime, every rank takes its worker's lock for good, which holds the program's calls
//	after abortDelay, the first rank aborts the job, but only if some rank has not answered
//	after exitDelay, every rank leaves its launcher in good order, and exits
//
// An abort would end the job too, but Slurm would give it the status of a killed task.
//
// A program that reaches its own end after the report waits there, so that the status agrees with the report.

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/gather"
	"github.com/weft-hpc/weft/internal/report/waits"
)

const (
	relayTime  = 100 * time.Millisecond
	abortDelay = 300 * time.Millisecond
	exitDelay  = 700 * time.Millisecond
	sendTime   = time.Second     // bounds the wait for the lock, to tell the others to end
	leaveTime  = 2 * time.Second // bounds the wait for the launcher
)

// Who ends a rank that is a process.
const (
	byProgram int32 = iota + 1
	byTimeout
)

// claimEnd reports whether an ender is the first to have come.
func (f *feature) claimEnd(by int32) bool {
	f.ender.CompareAndSwap(0, by)
	return f.ender.Load() == by
}

// yieldToTimeout is for a rank that closes or aborts. It never returns if a timeout is ending the rank.
func (f *feature) yieldToTimeout() {
	if !f.claimEnd(byProgram) {
		select {}
	}
}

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
	if !f.claimEnd(byTimeout) {
		return
	}
	printReport(heading, ranks)
	if w.local {
		f.job.FailLocal(fmt.Errorf("%s (WEFT_TIMEOUT): %w", heading, context.DeadlineExceeded))
		w.revokeTeams()
		return
	}
	f.node.EndOthers()
	if slices.ContainsFunc(ranks, func(r waits.Rank) bool { return r.Otherwise == gather.Silent }) {
		f.holdCalls(abortDelay)
		f.job.Session().Abort(waits.StatusTimeout)
		os.Exit(waits.StatusTimeout)
	}
	f.endWithOthers()
}

// revokeTeams frees the bodies of Local that wait with some other context than the one they were
// given. Closing their jobs would do that too, but would unmap windows that they may be using.
func (w *Watch) revokeTeams() {
	select {
	case <-time.After(core.LocalGrace):
	case <-w.ctx.Done():
		return
	}
	w.mu.Lock()
	ranks := slices.Clone(w.ranks)
	w.mu.Unlock()
	for _, f := range ranks {
		worker := f.job.Worker()
		worker.Lock()
		for _, t := range slices.Collect(f.job.TeamsLocked()) {
			t.RevokeLocked()
		}
		worker.Unlock()
	}
}

// endWithOthers follows the report of a timeout, and exits.
func (f *feature) endWithOthers() {
	f.claimEnd(byTimeout) // if the program was first, it may exit before this does
	f.holdCalls(exitDelay)
	ctx, cancel := context.WithTimeout(context.Background(), leaveTime)
	_ = f.job.Session().Close(ctx) // the status is the same
	cancel()
	os.Exit(waits.StatusTimeout)
}

// holdCalls returns after a time, with the program's calls held for good. That would hold the word to
// the other ranks too, so the time starts when that has gone.
func (f *feature) holdCalls(d time.Duration) {
	for left := sendTime; f.unsent.Load() > 0 && left > 0; left -= time.Millisecond {
		time.Sleep(time.Millisecond)
	}
	time.AfterFunc(relayTime, f.job.Worker().Lock)
	time.Sleep(d)
}

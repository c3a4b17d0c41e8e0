package diag

// A rank reports what it waits for when "weft run" asks, when it gets SIGQUIT,
// and when it has stalled.

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
	"github.com/weft-hpc/weft/internal/report/watch"
)

// reportLocked returns what the rank is doing. It releases the lock meanwhile.
func reportLocked(j *core.Job) *waits.Rank {
	r := &waits.Rank{Waits: j.Worker().ListWaits(), Otherwise: "is not waiting in Weft"}
	r.Called = map[string]uint64{core.CloseTeamName: 0}
	if j.StateLocked() > core.JobOpen {
		r.Called[core.CloseTeamName] = 1
	}
	if j.StateLocked() == core.JobClosed {
		r.Otherwise = "is at the end of Close"
		return r
	}
	r.Waits = r.Waits[:min(len(r.Waits), maxExamined)]
	var peers []int
	for _, wait := range r.Waits {
		peers = append(peers, wait.Peers...)
	}
	r.Unmatched = listUnmatchedLocked(j, peers[:min(len(peers), maxExamined)])
	for _, t := range someTeamsLocked(j) {
		t.DescribeLocked(r)
	}
	return r
}

// ServeReports answers the launcher and SIGQUIT until the job has closed, and starts a
// timeline if the launcher wants one. It is only for a rank that has its process to itself.
func ServeReports(ctx context.Context, j *core.Job) error {
	var questions <-chan bool // true for the last, before the launcher ends the job
	launcher := bootstrap.WatcherOf(j.Session())
	// If the launcher has gone, the session ends this process.
	tell := func(news watch.News) { _ = launcher.Tell(news.Encode()) }
	if launcher != nil {
		var traced bool
		var err error
		questions, traced, err = launcher.Watch(ctx)
		if err != nil {
			return fmt.Errorf("offering reports to the launcher: %w", err)
		}
		if traced {
			startTimeline(j, func(events []trace.Event) { tell(watch.News{Events: events}) })
		}
	}

	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGQUIT)
	report := func(last bool) *waits.Rank {
		j.Worker().Lock()
		defer j.Worker().Unlock()
		if last {
			j.EndTimelineLocked()
		}
		return reportLocked(j)
	}
	go func() {
		defer signal.Stop(quit)
		for {
			select {
			case last := <-questions:
				tell(watch.News{Answer: report(last)})
			case <-quit:
				fmt.Fprintln(os.Stderr, "weft:", report(false).Describe(j.World().Rank()))
			case <-j.Done():
				return
			}
		}
	}()
	return nil
}

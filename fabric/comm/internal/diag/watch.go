package diag

// What a process does for the ranks that it runs: one after Init, or all of them under Local.

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
	"github.com/weft-hpc/weft/internal/report/gather"
	"github.com/weft-hpc/weft/internal/report/stacks"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
	"github.com/weft-hpc/weft/internal/report/watch"
)

// A Watch serves WEFT_TIMEOUT, SIGQUIT, WEFT_TRACE and WEFT_PROFILE, and the questions of
// "weft run". It is safe for concurrent use.
type Watch struct {
	config     *core.Config
	local      bool
	caller     stacks.Goroutine // of Init or Local
	ctx        context.Context  // ends at Stop
	cancel     context.CancelFunc
	timer      *time.Timer // nil unless there is a timeout
	quit       chan os.Signal
	goroutines goroutineCache

	mu       sync.Mutex // guards the rest
	ranks    []*feature
	profiles *profiles // nil unless they are being taken
}

// StartWatch starts the time of WEFT_TIMEOUT, and takes SIGQUIT over. Local says that the ranks are goroutines.
func StartWatch(config *core.Config, local bool) *Watch {
	w := &Watch{config: config, local: local, caller: stacks.Current(), quit: make(chan os.Signal, 1)}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	if limit := config.Settings.Timeout; limit > 0 {
		w.timer = time.AfterFunc(limit, w.timeOut)
	}
	if !w.caller.InBubble { // no signal can be delivered to a synctest bubble
		signal.Notify(w.quit, syscall.SIGQUIT)
		go w.answerSignals()
	}
	return w
}

// Stop follows the end of the process's ranks, or their failure to start.
func (w *Watch) Stop() {
	w.cancel()
	if w.timer != nil {
		w.timer.Stop()
	}
	signal.Stop(w.quit)
	w.stopProfiles()
}

// Join adds a rank that has just opened its job, under Local on the goroutine of its body.
// The Watch of a rank that is a process stops when the job has closed.
func (w *Watch) Join(ctx context.Context, j *core.Job) error {
	body, worker := w.caller, j.Worker()
	if w.local {
		body = stacks.Current()
	}
	worker.Lock()
	f := featureKey.Get(j.World())
	f.watch, f.body = w, body.ID
	worker.Unlock()

	var sinks []trace.Sink
	if launcher := bootstrap.WatcherOf(j.Session()); launcher != nil {
		questions, traced, err := launcher.Watch(ctx)
		if err != nil {
			return fmt.Errorf("offering reports to the launcher: %w", err)
		}
		if traced {
			sinks = append(sinks, launcherSink{launcher})
		}
		go w.answerLauncher(f, launcher, questions)
	}
	if err := f.startTimeline(ctx, sinks); err != nil {
		return err
	}
	if !w.local || j.World().Rank() == 0 {
		if err := w.startProfiles(j); err != nil {
			return err
		}
	}
	if !w.local {
		j.AtEnd(f.yieldToTimeout, w.stopProfiles)
		go func() {
			<-j.Done()
			w.Stop()
		}()
	}
	w.add(f)
	return nil
}

func (w *Watch) add(f *feature) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ranks = append(w.ranks, f)
}

// answerSignals has a report made at every SIGQUIT.
func (w *Watch) answerSignals() {
	for {
		select {
		case <-w.quit:
		case <-w.ctx.Done():
			return
		}
		go func() { // so that signals do not queue up behind a report
			switch f, ranks := w.report(gather.Signal); {
			case f == nil:
				fmt.Fprintf(os.Stderr, "weft: the job goes on; this rank (%v) is still in Init\n", thisProcess())
			case ranks != nil:
				printReport(waits.GoesOn, ranks)
			}
		}()
	}
}

// report is [gather.Node.Report], by the process's root.
func (w *Watch) report(occasion gather.Occasion) (*feature, []waits.Rank) {
	f := w.root()
	if f == nil {
		return nil, nil
	}
	return f, f.node.Report(w.ctx, occasion)
}

// root returns the rank that asks the others, or nil if none has joined. Under Local that is
// the lowest one that has not left the job, unless all have.
func (w *Watch) root() *feature {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.ranks) == 0 {
		return nil
	}
	order := func(f *feature) int {
		world := f.job.World()
		if f.job.Lifetime().Err() != nil {
			return world.Size() + world.Rank()
		}
		return world.Rank()
	}
	return slices.MinFunc(w.ranks, func(a, b *feature) int { return order(a) - order(b) })
}

// printReport makes one write, so that nothing else of this process comes between the lines.
func printReport(heading string, ranks []waits.Rank) {
	fmt.Fprintf(os.Stderr, "weft: %s%s\n", heading, waits.Describe(ranks))
}

func (w *Watch) answerLauncher(f *feature, launcher *pmi.Client, questions <-chan pmi.Question) {
	for {
		select {
		case q := <-questions:
			if q.All {
				go f.node.AskForLauncher(q.Last, func(a gather.Answer) { tell(launcher, watch.News{Relayed: &a}) })
			} else {
				tell(launcher, watch.News{Answer: f.describe(q.Last)})
			}
		case <-w.ctx.Done():
			return
		}
	}
}

func tell(launcher *pmi.Client, news watch.News) {
	_ = launcher.Tell(news.Encode()) // if the launcher has gone, the session ends this process
}

// A launcherSink sends a rank's events to "weft run".
type launcherSink struct{ launcher *pmi.Client }

func (s launcherSink) Add(events []trace.Event) { tell(s.launcher, watch.News{Events: events}) }
func (launcherSink) End()                       {}

package comm

// A rank reports what it waits for when "weft run" asks, when it gets SIGQUIT,
// and when it has stalled.

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/report/waits"
	"github.com/weft-hpc/weft/internal/report/watch"
)

// report returns what the rank is doing. It releases the lock meanwhile.
func (j *Job) report() *waits.Rank {
	r := &waits.Rank{Waits: j.driver.ListWaits(), Otherwise: "is not waiting in Weft"}
	r.Called = map[string]uint64{closeName: uint64(boolCount(j.state > jobOpen))}
	if j.state == jobClosed {
		r.Otherwise = "is at the end of Close"
		return r
	}
	r.Waits = r.Waits[:min(len(r.Waits), maxExamined)]
	var peers []int
	for _, w := range r.Waits {
		peers = append(peers, w.Peers...)
	}
	r.Unmatched = j.unmatched(peers[:min(len(peers), maxExamined)])
	j.receivers.enlist()
	for _, t := range j.someTeams() {
		r.Called[t.String()] = t.collectives.next
		t.active.each(func(op *operation) {
			if op.request != nil && op.waiters.Empty() {
				r.Pending.Add(1, func() string { return op.awaited().What })
			}
		})
	}
	return r
}

// answerQuestions serves the launcher and SIGQUIT until the job has closed, and
// starts a trace if the launcher wants one. It is not for ranks under Local,
// whose process is not theirs.
func (j *Job) answerQuestions(ctx context.Context) error {
	var questions <-chan bool
	launcher := bootstrap.WatcherOf(j.session)
	// If the launcher has gone, the session ends this process.
	tell := func(news watch.News) { _ = launcher.Tell(news.Encode()) }
	if launcher != nil {
		var traced bool
		var err error
		if questions, traced, err = launcher.Watch(ctx); err != nil {
			return fmt.Errorf("offering reports to the launcher: %w", err)
		}
		if traced {
			j.startTracing(tell)
		}
	}

	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGQUIT)
	report := func(last bool) *waits.Rank {
		j.driver.Lock()
		defer j.driver.Unlock()
		if last {
			j.stopTracing()
		}
		return j.report()
	}
	go func() {
		defer signal.Stop(quit)
		for {
			select {
			case last := <-questions:
				tell(watch.News{Answer: report(last)})
			case <-quit:
				fmt.Fprintln(os.Stderr, "weft:", report(false).Describe(j.rank))
			case <-j.left:
				return
			}
		}
	}()
	return nil
}

// A stallWatch logs a rank that has waited for WEFT_STALL with nothing happening.
type stallWatch struct {
	timer  *time.Timer   // nil if it is off
	limit  time.Duration // doubles with each warning, so that a slow program draws few
	since  time.Time     // zero unless the rank is stalled
	logged bool
}

func (s *stallWatch) period() time.Duration { return max(s.limit/8, 10*time.Millisecond) }

func (j *Job) watchForStalls() {
	if s := &j.stall; j.settings.Stall > 0 {
		s.limit = j.settings.Stall
		s.timer = time.AfterFunc(s.period(), j.lookForStall)
	}
}

func (s *stallWatch) stop() {
	if s.timer != nil {
		s.timer.Stop()
	}
}

func (j *Job) lookForStall() {
	j.driver.Lock()
	defer j.driver.Unlock()
	s := &j.stall
	switch {
	case j.state == jobClosed:
	case !j.driver.Stalled():
		s.since, s.logged = time.Time{}, false
	case s.since.IsZero():
		s.since = time.Now()
	case !s.logged && time.Since(s.since) >= s.limit:
		if r := j.report(); len(r.Waits) > 0 {
			j.logger.Warn("stalled: nothing has happened for "+s.limit.String()+" (WEFT_STALL)", stallAttrs(r)...)
			s.logged, s.limit = true, 2*s.limit
		}
	}
	if j.state != jobClosed {
		s.timer.Reset(s.period())
	}
}

func stallAttrs(r *waits.Rank) []any {
	attrs := []any{"waits", r.Summary().String()}
	if len(r.Pending.Items) > 0 {
		attrs = append(attrs, "pending", r.Pending.String())
	}
	if len(r.Unmatched.Items) > 0 {
		attrs = append(attrs, "unmatched", r.Unmatched.String())
	}
	return attrs
}

package diag

import (
	"context"
	"log/slog"
	"time"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A stallWatch warns of a rank that has waited for WEFT_STALL with nothing happening. The
// worker's lock guards it.
type stallWatch struct {
	core.NopLifecycle
	job    *core.Job
	timer  *time.Timer
	limit  time.Duration // doubles with each warning, so that a slow program draws few
	since  time.Time     // zero unless the rank is stalled
	warned bool          // of this stall
}

func watchForStallsLocked(j *core.Job) {
	if limit := j.Settings().Stall; limit > 0 {
		s := &stallWatch{job: j, limit: limit}
		s.timer = time.AfterFunc(s.period(), s.check)
		j.AddFeatureLocked(s)
	}
}

func (s *stallWatch) period() time.Duration { return max(s.limit/8, 10*time.Millisecond) }

func (s *stallWatch) Abandon() { s.timer.Stop() }

// check is the timer's function, and takes the lock itself.
func (s *stallWatch) check() {
	w := s.job.Worker()
	w.Lock()
	defer w.Unlock()
	switch {
	case w.Stopped():
	case !w.Stalled():
		s.since, s.warned = time.Time{}, false
	case s.since.IsZero():
		s.since = time.Now()
	case !s.warned && time.Since(s.since) >= s.limit:
		s.warn(describeLocked(s.job))
	}
	if !w.Stopped() { // which it may have become during the report
		s.timer.Reset(s.period())
	}
}

func (s *stallWatch) warn(r *waits.Rank) {
	if len(r.Waits) == 0 {
		return
	}
	attrs := []slog.Attr{slog.String("waits", r.Summary().String())}
	if len(r.Pending.Items) > 0 {
		attrs = append(attrs, slog.String("pending", r.Pending.String()))
	}
	if len(r.Unmatched.Items) > 0 {
		attrs = append(attrs, slog.String("unmatched", r.Unmatched.String()))
	}
	s.job.Logger().LogAttrs(context.Background(), slog.LevelWarn, "stalled: nothing has happened for "+s.limit.String()+" (WEFT_STALL)", attrs...)
	s.warned = true
	s.limit *= 2
}

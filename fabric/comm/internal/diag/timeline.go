package diag

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// flushPeriod is how much of its timeline a rank that is killed may lose.
const flushPeriod = 100 * time.Millisecond

// startTimeline records the job's events from now on, for sinks and for WEFT_TRACE. With
// neither, it does nothing.
func (f *feature) startTimeline(ctx context.Context, sinks []trace.Sink) error {
	j, w := f.job, f.job.Worker()
	if dir := j.Settings().Trace; dir != "" {
		id := j.Session().Identity()
		name := hex.EncodeToString(oob.Derive(id.Secret, 't')[:8]) // which all ranks of this run know
		file, err := trace.Create(dir, name, id.Rank, id.Size, func(err error) {
			j.Logger().Error("cannot write the trace of WEFT_TRACE, which ends here", "error", err)
		})
		if err != nil {
			return fmt.Errorf("WEFT_TRACE: %w", err)
		}
		sinks = append(sinks, file)
		f.compareClocks(ctx, file)
	}
	if len(sinks) == 0 {
		return nil
	}

	recorder := trace.NewRecorder(sinks...)
	w.Lock()
	defer w.Unlock()
	j.StartTimelineLocked(recorder, newTracer(j, recorder).wrap)
	j.World().MarkLocked("init")
	go f.keepFlushing(recorder)
	return nil
}

func (f *feature) keepFlushing(recorder *trace.Recorder) {
	w := f.job.Worker()
	for ticks := time.Tick(flushPeriod); ; {
		select {
		case <-ticks:
		case <-f.job.Lifetime().Done():
			return
		}
		w.Lock()
		recorder.Flush()
		if f.clock != nil && !w.Stopped() {
			f.clock.noteActivity(recorder.Latest())
		}
		w.Unlock()
	}
}

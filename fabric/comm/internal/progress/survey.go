package progress

// A wait costs nothing to describe until somebody asks. Then each waiter is
// woken, and describes itself from its own stack.

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/report/waits"
)

// surveyTime bounds the wait for waiters that the scheduler does not run.
const surveyTime = 500 * time.Millisecond

type survey struct {
	answers []waits.Wait
}

// ListWaits returns the waits that are under way, longest first. It releases the
// lock meanwhile.
func (d *Driver) ListWaits() []waits.Wait {
	for d.survey != nil {
		d.nap()
	}
	s := new(survey)
	d.survey = s
	for _, sleeper := range d.everySleeper {
		if sleeper.queue != nil {
			d.wakeAll(sleeper.queue)
		}
	}
	for start := clock(); len(s.answers) < d.waiters && clock()-start < surveyTime; {
		d.nap()
	}
	d.survey = nil
	slices.SortStableFunc(s.answers, func(a, b waits.Wait) int { return cmp.Compare(b.Age, a.Age) })
	return s.answers
}

func (d *Driver) nap() {
	d.Unlock()
	time.Sleep(time.Millisecond)
	d.Lock()
}

func (s *survey) answer(w waits.Wait, since time.Duration) {
	w.Age, w.Site = clock()-since, callSite()
	s.answers = append(s.answers, w)
}

// callSite returns where the program has called the library on this goroutine.
func callSite() string {
	const module = "github.com/weft-hpc/weft/"
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		ours := func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }
		if !slices.ContainsFunc([]string{"runtime.", "sync.", module + "internal/", module + "fabric/comm.", module + "fabric/comm/internal/"}, ours) {
			return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
		}
	}
	return ""
}

// Stalled reports whether a goroutine waits, and nothing has happened
// since the last call.
func (d *Driver) Stalled() bool {
	stalled := d.waiters > 0 && d.work == d.workSeen
	d.workSeen = d.work
	return stalled
}

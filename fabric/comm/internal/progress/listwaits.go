package progress

// Reporting what goroutines wait for. A waiter records nothing, so that reports cost
// nothing until one is wanted. Then each waiter is woken, describes its wait, and finds
// the program's call on its own stack.

import (
	"cmp"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/report/stacks"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// ListWaits pauses for the waiters to run, twice as long each time, and gives up after the last
// pause. A deadline would not do: on a crowded host it may pass before a waiter has had its turn.
const (
	firstPause = time.Millisecond
	lastPause  = 512 * time.Millisecond
)

// A waitList collects the descriptions for one call of ListWaits.
type waitList []waits.Wait

// ListWaits returns the waits that are under way, longest first. It releases the
// lock meanwhile.
func (d *Driver) ListWaits() []waits.Wait {
	for d.listing != nil {
		d.letWaitersRun(firstPause)
	}
	var list waitList
	d.listing = &list
	for _, s := range d.allSleepers {
		if s.queued() {
			d.wakeSleeper(s)
		}
	}
	for pause := firstPause; len(list) < d.waiters && pause <= lastPause; pause *= 2 {
		d.letWaitersRun(pause)
	}
	d.listing = nil
	awaited := map[waits.Collective]bool{}
	for _, w := range list {
		awaited[w.Collective] = true
	}
	for _, detached := range d.detached {
		if w := detached.Describe(); !awaited[w.Collective] {
			w.Age = clock() - detached.start
			list = append(list, w)
		}
	}
	slices.SortStableFunc(list, func(a, b waits.Wait) int { return cmp.Compare(b.Age, a.Age) })
	return list
}

// A DetachedWait is that of a collective which polls drive. Reports count it like any other, unless a
// goroutine waits for the same collective.
type DetachedWait struct {
	Describe func() waits.Wait
	start    time.Duration
	index    int // in Driver.detached
}

// BeginDetached lists w until EndDetached.
func (d *Driver) BeginDetached(w *DetachedWait) {
	w.start, w.index = d.timerSetAt, len(d.detached) // while the timer runs, that is within a takeover time of now
	if !d.timerRuns() {
		w.start = clock()
	}
	d.detached = append(d.detached, w)
}

// EndDetached undoes BeginDetached.
func (d *Driver) EndDetached(w *DetachedWait) {
	last := len(d.detached) - 1
	d.detached[last].index = w.index
	d.detached[w.index], d.detached[last] = d.detached[last], nil
	d.detached = d.detached[:last]
}

// letWaitersRun releases the lock for a time.
func (d *Driver) letWaitersRun(pause time.Duration) {
	d.Unlock()
	time.Sleep(pause)
	d.Lock()
}

// add lists the calling goroutine's wait, which began when the clock read start.
func (l *waitList) add(w waits.Wait, start time.Duration) {
	stack := stacks.Callers()
	w.Age, w.InHandler = clock()-start, stack.InHandler()
	if program := stack.Program(); len(program) > 0 {
		w.Site, w.Stack = program[0].Site(), program.String()
	}
	*l = append(*l, w)
}

// Stalled reports whether there is a wait, and nothing has happened
// since the last call.
func (d *Driver) Stalled() bool {
	stalled := d.waiters+len(d.detached) > 0 && d.work == d.workSeen
	d.workSeen = d.work
	return stalled
}

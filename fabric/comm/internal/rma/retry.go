package rma

// Work that could not be finished, because another rank had an array's lock. A poll must not wait,
// so a goroutine tries the work again. The holder may have been stopped, so each piece of work waits
// only behind others in its own line.

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/fifo"
)

// A line names work that is tried in order: the updates of an array, or else the atomics of an
// origin, whose answers have no identity.
type line struct {
	array  *target
	origin int // a job rank
}

// A retry is one piece of that work.
type retry struct {
	try       func() (done bool) // it runs with the worker's lock
	abandoned func(error)        // or nil
	marker    *core.Operation    // stands for it in a list, so that its window is not freed
}

// isWaiting reports whether a line has any work.
func (f *feature) isWaiting(l line) bool { return len(f.retries) > 0 && f.retries[l] != nil }

// retryLater calls try until it reports true, or else abandoned if Close abandons the list first.
func (f *feature) retryLater(l line, list *core.List, abandoned func(error), try func() bool) {
	if len(f.retries) == 0 {
		f.job.GoLocked(f.runRetries)
	}
	if f.retries[l] == nil {
		f.retries[l] = new(fifo.Queue[retry])
	}
	marker := f.job.Worker().NewOperation(core.Call{})
	list.Add(marker)
	f.retries[l].Push(retry{try, abandoned, marker})
}

// runRetries is that goroutine. Unlike the feature's other methods, it takes the worker's lock.
func (f *feature) runRetries() {
	worker := f.job.Worker()
	for tries := 0; ; tries++ {
		worker.Lock()
		worker.Poll() // which may learn that the holder has died
		for l, queue := range f.retries {
			if f.advance(queue) {
				tries = 0
			}
			if queue.Len() == 0 {
				delete(f.retries, l)
			}
		}
		if len(f.retries) == 0 {
			worker.FlushAndArm()
			worker.Unlock()
			return
		}
		worker.Unlock()
		backOff(tries)
	}
}

// advance goes on with a line's work until an array is busy, and reports whether it has finished any.
func (f *feature) advance(queue *fifo.Queue[retry]) (advanced bool) {
	worker := f.job.Worker()
	for range queue.Len() { // one that they add waits for the next poll
		r := queue.Front()
		switch {
		case r.marker.Finished():
			if r.abandoned != nil {
				r.abandoned(r.marker.Err)
			}
		case worker.Stopped(): // peers may be taking back this rank's locks
			return advanced
		case r.try():
			r.marker.Finish()
		default:
			return advanced
		}
		r.marker.Free()
		queue.Pop()
		worker.Broadcast(&worker.Activity)
		advanced = true
	}
	return advanced
}

// A wait that has taken more than eagerTries is for a rank that has been stopped, or has died.
const eagerTries, sleepBetweenTries = 256, 200 * time.Microsecond

// backOff comes between tries of an array's lock.
func backOff(tries int) {
	if tries < eagerTries {
		runtime.Gosched()
	} else {
		time.Sleep(sleepBetweenTries)
	}
}

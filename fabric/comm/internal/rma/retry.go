package rma

// Work that a poll could not finish, because another rank had an array's lock. A poll must not
// wait, so a goroutine tries the work again, in order.

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A retry is one piece of that work.
type retry struct {
	try       func() (done bool) // it runs with the worker's lock
	abandoned func(error)        // or nil
	marker    *core.Operation    // stands for it in a list, so that its window is not freed
}

// retryLater calls try until it reports true, or else abandoned if Close abandons the list first.
func (f *feature) retryLater(list *core.List, abandoned func(error), try func() bool) {
	marker := f.job.Worker().NewOperation(core.Call{})
	list.Add(marker)
	f.retries.Push(retry{try, abandoned, marker})
	if f.retries.Len() == 1 {
		f.job.GoLocked(f.runRetries)
	}
}

func (f *feature) runRetries() {
	for tries := 0; !f.advanceRetries(); tries++ {
		backOff(tries)
	}
}

// advanceRetries takes the worker's lock, and reports whether no retry is left.
func (f *feature) advanceRetries() bool {
	worker := f.job.Worker()
	worker.Lock()
	defer worker.Unlock()
	worker.Poll()               // which may learn that the holder has died
	for range f.retries.Len() { // one that they add waits for the next poll
		r := f.retries.Front()
		switch {
		case r.marker.Finished():
			if r.abandoned != nil {
				r.abandoned(r.marker.Err)
			}
		case r.try():
			r.marker.Finish()
		default:
			return false
		}
		r.marker.Free()
		f.retries.Pop()
		worker.Broadcast(&worker.Activity)
	}
	if f.retries.Len() > 0 {
		return false
	}
	worker.FlushAndArm()
	return true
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

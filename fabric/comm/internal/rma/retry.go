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

// runRetries is that goroutine. Unlike the feature's other methods, it takes the worker's lock.
func (f *feature) runRetries() {
	worker := f.job.Worker()
	for tries := 0; ; tries++ {
		worker.Lock()
		worker.Poll() // which may learn that the holder has died
		if f.advanceRetries() {
			tries = 0
		}
		if f.retries.Len() == 0 {
			worker.FlushAndArm()
			worker.Unlock()
			return
		}
		worker.Unlock()
		backOff(tries)
	}
}

// advanceRetries goes on until an array is busy, and reports whether it has finished any.
func (f *feature) advanceRetries() (advanced bool) {
	worker := f.job.Worker()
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
			return advanced
		}
		r.marker.Free()
		f.retries.Pop()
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

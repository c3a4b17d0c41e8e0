//go:build mxm && linux && cgo

package mxm

// MXM has no descriptor to sleep on, so a timer wakes the caller to poll.

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// A sleep lasts an eighth of the time that the rank has been idle, up to a limit.
const (
	sleepDivisor = 8
	longestSleep = 10 * time.Millisecond
)

// Arm implements [fabric.Fabric].
func (r *rank) Arm() bool {
	r.timer.Set(r.backoff.Next(time.Now()))
	return true
}

// onTimer runs on the timer's goroutine.
func (r *rank) onTimer() {
	r.timerFired.Store(true)
	r.Wake()
}

// emptyProbes are the probes that have found nothing since Progress last reported work. MXM's
// own thread may take in a message without Progress seeing it, and a caller that waits for that
// message would then sleep on. So Progress repeats these probes whenever the timer has fired.
type emptyProbes struct {
	wanted   []libmxm.Selector
	overflow bool // there were more than maxEmptyProbes
}

const maxEmptyProbes = 16

func (e *emptyProbes) add(want libmxm.Selector) {
	switch {
	case e.overflow || slices.Contains(e.wanted, want):
	case len(e.wanted) == maxEmptyProbes:
		e.overflow = true
	default:
		e.wanted = append(e.wanted, want)
	}
}

// mightSucceed reports whether one of the probes might now find a message.
func (e *emptyProbes) mightSucceed(lib *libmxm.Context) bool {
	return e.overflow || slices.ContainsFunc(e.wanted, func(want libmxm.Selector) bool {
		_, ok := lib.Probe(want, false)
		return ok
	})
}

func (e *emptyProbes) clear() { e.wanted, e.overflow = e.wanted[:0], false }

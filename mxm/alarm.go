//go:build mxm && linux && cgo

package mxm

import (
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/alarm"
)

// A sleep lasts an eighth of the time that the rank has been idle, within these
// bounds. So it adds little to any wait, and an idle rank costs almost nothing.
const (
	shortestSleep = 20 * time.Microsecond
	longestSleep  = 10 * time.Millisecond
	sleepShare    = 8
)

// An alarmClock ends the caller's sleep.
type alarmClock struct {
	timer      *alarm.Timer
	wakeCaller func()
	wakeClose  chan struct{} // for Close, which drives the rank itself
	rung       atomic.Bool

	idleSince time.Time // zero after any work; the caller's lock guards it
}

func newAlarm(wake func()) (a *alarmClock, err error) {
	a = &alarmClock{wakeCaller: wake, wakeClose: make(chan struct{}, 1)}
	a.timer, err = alarm.NewTimer(a.ring)
	return a, err
}

// ring may be called from any goroutine.
func (a *alarmClock) ring() {
	a.rung.Store(true)
	a.wakeCaller()
	select {
	case a.wakeClose <- struct{}{}:
	default:
	}
}

// rang reports whether the alarm has rung since it was last asked.
func (a *alarmClock) rang() bool { return a.rung.Load() && a.rung.Swap(false) }

func (a *alarmClock) busy() { a.idleSince = time.Time{} }

func (a *alarmClock) set() {
	if a.idleSince.IsZero() {
		a.idleSince = time.Now()
	}
	a.timer.Set(min(max(time.Since(a.idleSince)/sleepShare, shortestSleep), longestSleep))
}

func (a *alarmClock) close() { a.timer.Close() }

//go:build mxm && linux && cgo

package mxm

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A sleep lasts an eighth of the time that the rank has been idle, within these
// bounds. So it adds little to any wait, and an idle rank costs almost nothing.
const (
	shortestSleep = 20 * time.Microsecond
	longestSleep  = 10 * time.Millisecond
	sleepShare    = 8
)

// An alarm ends the caller's sleep. It is a timer of the kernel's, since Go's
// own take a millisecond to wake an idle process.
type alarm struct {
	fd    int
	file  *os.File // owns fd
	ended chan struct{}

	wakeCaller func()
	wakeClose  chan struct{} // for Close, which drives the rank itself
	rung       atomic.Bool

	idleSince time.Time // zero after any work; the caller's lock guards it
}

func newAlarm(wake func()) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	a := &alarm{
		fd: fd, file: os.NewFile(uintptr(fd), "mxm alarm"), ended: make(chan struct{}),
		wakeCaller: wake, wakeClose: make(chan struct{}, 1),
	}
	go func() {
		defer close(a.ended)
		for count := make([]byte, 8); ; a.ring() {
			if _, err := a.file.Read(count); err != nil {
				return
			}
		}
	}()
	return a, nil
}

// ring may be called from any goroutine.
func (a *alarm) ring() {
	a.rung.Store(true)
	a.wakeCaller()
	select {
	case a.wakeClose <- struct{}{}:
	default:
	}
}

// rang reports whether the alarm has rung since it was last asked.
func (a *alarm) rang() bool { return a.rung.Load() && a.rung.Swap(false) }

func (a *alarm) busy() { a.idleSince = time.Time{} }

func (a *alarm) set() {
	if a.idleSince.IsZero() {
		a.idleSince = time.Now()
	}
	sleep := min(max(time.Since(a.idleSince)/sleepShare, shortestSleep), longestSleep)
	// It fails only for a bad descriptor or time.
	_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(sleep.Nanoseconds())}, nil)
}

func (a *alarm) close() {
	a.file.Close()
	<-a.ended
}

package alarm

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Timer is a timerfd. Go's own timers round an idle program's sleep up to a
// millisecond, which is many round trips.
type Timer struct {
	fd          int
	file        *os.File // owns fd
	closing     atomic.Bool
	interrupted atomic.Bool // see Interrupted
	ended       chan struct{}
}

// NewTimer returns a Timer that is not set. It calls wake from a goroutine of its own.
func NewTimer(wake func()) (*Timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	t := &Timer{fd: fd, file: os.NewFile(uintptr(fd), "timer"), ended: make(chan struct{})}
	go t.run(wake)
	return t, nil
}

func (t *Timer) run(wake func()) {
	defer close(t.ended)
	expirations := make([]byte, 8)
	for {
		_, err := t.file.Read(expirations)
		if errors.Is(err, os.ErrDeadlineExceeded) { // set by Occupy
			_ = t.file.SetReadDeadline(time.Time{}) // which fails only as Read then does
			t.waitOnProcessor()
			continue
		}
		if t.closing.Load() {
			return
		}
		wake()
	}
}

// Set has the Timer fire once, after a positive time. That cannot fail or block, so it
// is a raw call, in which the pointer becomes a uintptr as package unsafe requires.
func (t *Timer) Set(d time.Duration) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(t.fd), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
}

// Stop undoes Set, for a Timer that occupies no processor.
func (t *Timer) Stop() { t.Set(0) }

// Occupy makes the goroutine of a Timer that is set hold one of Go's processors (a P) until
// the Timer fires, so that no other goroutine is scheduled there. It uses no core meanwhile.
// A deadline in the past is how the goroutine is told to leave its Read.
func (t *Timer) Occupy() { _ = t.file.SetReadDeadline(time.Unix(1, 0)) }

// Interrupted reports whether the runtime has asked for that processor since the last call.
func (t *Timer) Interrupted() bool { return t.interrupted.Load() && t.interrupted.Swap(false) }

// timeSlice is how long Go lets a goroutine keep its processor.
const timeSlice = 10 * time.Millisecond

// waitOnProcessor sleeps for as long as the Timer is set, in a raw call, so that to the
// scheduler this goroutine is running. The runtime can still preempt it, as for a
// collection: its signal ends the call, and without signals the timeout does.
func (t *Timer) waitOnProcessor() {
	for t.isSet() {
		fd, timeout := unix.PollFd{Fd: int32(t.fd), Events: unix.POLLIN}, unix.NsecToTimespec(int64(timeSlice))
		_, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fd)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
		if errno == unix.EINTR {
			t.interrupted.Store(true)
		}
	}
}

func (t *Timer) isSet() bool {
	var spec unix.ItimerSpec
	return unix.TimerfdGettime(t.fd, &spec) == nil && spec.Value.Nano() > 0
}

// Close returns once wake has been called for the last time. The caller has stopped
// calling Set.
func (t *Timer) Close() {
	if t.closing.Swap(true) {
		return
	}
	t.Set(time.Nanosecond)
	<-t.ended
	t.file.Close()
}

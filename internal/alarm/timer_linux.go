package alarm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A Timer is the alarm for a library that has no descriptor to sleep on. It is the
// kernel's, since Go's own round an idle program's sleep up to a millisecond,
// which is many round trips.
type Timer struct {
	fd    int
	file  *os.File // owns fd
	ended chan struct{}
}

// NewTimer returns a Timer that is not set. It calls wake from a goroutine of its own.
func NewTimer(wake func()) (*Timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	t := &Timer{fd: fd, file: os.NewFile(uintptr(fd), "timer"), ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		for expirations := make([]byte, 8); ; wake() {
			if _, err := t.file.Read(expirations); err != nil {
				return // the file has closed
			}
		}
	}()
	return t, nil
}

// Set has the Timer fire once, after a positive time. That cannot fail.
func (t *Timer) Set(d time.Duration) {
	_ = unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
}

// Close returns once wake has been called for the last time.
func (t *Timer) Close() {
	t.file.Close()
	<-t.ended
}

//go:build ugni && linux && cgo

package ugni

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// uGNI has no descriptor to sleep on, so a rank that waits looks again and
// again, and less often the longer that nothing happens.
const (
	shortestSleep = 20 * time.Microsecond
	longestSleep  = 5 * time.Millisecond
)

// backOff adds at most a quarter to any long wait.
func backOff(idle time.Duration) time.Duration {
	return min(max(idle/4, shortestSleep), longestSleep)
}

// An alarm is a kernel timer. Go's own round an idle program's sleep up to a
// millisecond, which is many round trips.
type alarm struct {
	fd    int
	file  *os.File // owns fd
	ended chan struct{}
}

func newAlarm(wake func()) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	a := &alarm{fd: fd, file: os.NewFile(uintptr(fd), "ugni alarm"), ended: make(chan struct{})}
	go func() {
		defer close(a.ended)
		var expirations [8]byte
		for {
			if _, err := a.file.Read(expirations[:]); err != nil {
				return // the file has closed
			}
			wake()
		}
	}()
	return a, nil
}

// set cannot fail, given a timer and a positive time.
func (a *alarm) set(d time.Duration) {
	_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
}

func (a *alarm) close() {
	a.file.Close()
	<-a.ended
}

package alarm

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An Alarm waits for a descriptor through Go's poller, so that it holds no thread.
//
// Go's poller is not given the descriptor itself, for which it would wake at every
// packet. It is given an epoll set, in which the descriptor fires once for each call
// of Set.
type Alarm struct {
	fd, epoll int
	file      *os.File // owns epoll
	ended     chan struct{}
}

// New returns an Alarm that is not set. It calls wake from a goroutine of its
// own. The descriptor stays the caller's, and must be open until Close.
func New(fd int, wake func()) (*Alarm, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// NewFile gives a descriptor to the poller only if it is non-blocking.
	err = errors.Join(unix.SetNonblock(epoll, true), unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{}))
	a := &Alarm{fd: fd, epoll: epoll, file: os.NewFile(uintptr(epoll), "alarm"), ended: make(chan struct{})}
	raw, rawErr := a.file.SyscallConn()
	if err := errors.Join(err, rawErr); err != nil {
		a.file.Close()
		return nil, fmt.Errorf("watching a descriptor with epoll: %w", err)
	}
	go func() {
		defer close(a.ended)
		var event [1]unix.EpollEvent
		_ = raw.Read(func(uintptr) bool { // it ends with an error when the file closes
			// This must not be a raw call. The runtime's monitor sleeps while
			// the process is idle, until an ordinary system call wakes it, and
			// without it a program that goes on to compute is never preempted.
			if n, _ := unix.EpollWait(epoll, event[:], 0); n != 0 {
				wake()
			}
			return false
		})
	}()
	return a, nil
}

// Set has the Alarm fire once, as soon as the descriptor is ready to read.
func (a *Alarm) Set() { a.setEvents(unix.EPOLLIN | unix.EPOLLONESHOT) }

// Clear undoes Set, which spares the waking of a thread.
func (a *Alarm) Clear() { a.setEvents(0) }

// setEvents cannot fail, since it changes an entry that exists.
func (a *Alarm) setEvents(events uint32) {
	_ = unix.EpollCtl(a.epoll, unix.EPOLL_CTL_MOD, a.fd, &unix.EpollEvent{Events: events})
}

// Close returns once wake has been called for the last time.
func (a *Alarm) Close() {
	a.file.Close()
	<-a.ended
}

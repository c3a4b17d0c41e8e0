//go:build ucx && linux && cgo

package ucp

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm waits for UCX's wake-up descriptor through Go's poller, so that it
// holds no thread.
//
// The poller does not get that descriptor itself, as it would then wake for
// every packet, armed or not. It gets an epoll set in which the descriptor
// fires once for each call of set.
type alarm struct {
	fd, epoll int
	file      *os.File // owns epoll
	ended     chan struct{}
	timer     *time.Timer // wakes too, once it is Reset
}

func newAlarm(fd int, wake func()) (*alarm, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// NewFile gives a descriptor to the poller only if it is non-blocking.
	err = errors.Join(unix.SetNonblock(epoll, true), unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{}))
	a := &alarm{fd: fd, epoll: epoll, file: os.NewFile(uintptr(epoll), "ucx"), ended: make(chan struct{})}
	raw, rawErr := a.file.SyscallConn()
	if err = errors.Join(err, rawErr); err != nil {
		a.file.Close()
		return nil, fmt.Errorf("watching UCX's wake-up descriptor: %w", err)
	}
	a.timer = time.AfterFunc(time.Hour, wake)
	a.timer.Stop()
	go func() {
		defer close(a.ended)
		var event [1]unix.EpollEvent
		_ = raw.Read(func(uintptr) bool { // it ends with an error when the file closes
			if n, _ := unix.EpollWait(epoll, event[:], 0); n != 0 {
				wake()
			}
			return false
		})
	}()
	return a, nil
}

// set fires at once if the descriptor is ready. It cannot fail, since it
// changes an entry that exists.
func (a *alarm) set() {
	_ = unix.EpollCtl(a.epoll, unix.EPOLL_CTL_MOD, a.fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
}

func (a *alarm) close() {
	a.timer.Stop()
	a.file.Close()
	<-a.ended
}

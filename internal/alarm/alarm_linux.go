package alarm

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The descriptor stays in the set for one poll for each addTimePerPoll that it took to add, and for
	// at least minPatience polls. A poll takes over twenty times as long, so adding it again costs little.
	addTimePerPoll = 8 * time.Nanosecond
	minPatience    = 1 << 10
)

// An Alarm waits for a descriptor through Go's poller, so that it holds no thread.
//
// Go's poller is not given the descriptor itself, for which it would wake at every
// packet. It is given an epoll set, in which the descriptor fires once for each call
// of Set. Even there it adds a thirtieth to the time of a short TCP message, so it
// leaves the set while the caller polls steadily: see [Alarm.NotePoll].
type Alarm struct {
	fd, epoll int
	file      *os.File // owns epoll
	wake      func()
	ended     chan struct{}

	inSet     bool
	patience  int64 // how many polls with no Set between them take the descriptor out of the set
	pollsLeft int64 // of those
}

// New returns an Alarm that is not set. It calls wake from any goroutine. The
// descriptor stays the caller's, and must be open until Close.
func New(fd int, wake func()) (*Alarm, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(epoll, true) // or NewFile does not give it to the poller
	a := &Alarm{fd: fd, epoll: epoll, file: os.NewFile(uintptr(epoll), "alarm"), wake: wake, ended: make(chan struct{})}
	raw, rawErr := a.file.SyscallConn()
	if err := errors.Join(err, rawErr, a.add(0)); err != nil {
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

// Set has the Alarm fire once, as soon as the descriptor is ready to read. If the kernel is short
// of memory it fires at once, so that the caller polls and tries again.
func (a *Alarm) Set() {
	const events = unix.EPOLLIN | unix.EPOLLONESHOT
	if a.inSet {
		a.setEvents(events)
	} else if a.add(events) != nil {
		a.wake()
	}
}

// Clear undoes Set, which spares the waking of a thread.
func (a *Alarm) Clear() {
	if a.inSet {
		a.setEvents(0)
	}
}

// NotePoll tells the Alarm that the caller has polled for itself, and so no longer relies on the last Set.
func (a *Alarm) NotePoll() {
	a.pollsLeft--
	if a.pollsLeft == 0 {
		a.remove()
	}
}

// add puts the descriptor in the set. If it is an epoll set itself, the kernel walks all its members
// under a lock that the whole host shares. So the longer this takes, the longer the descriptor stays.
func (a *Alarm) add(events uint32) error {
	start := time.Now()
	if err := unix.EpollCtl(a.epoll, unix.EPOLL_CTL_ADD, a.fd, &unix.EpollEvent{Events: events}); err != nil {
		return err
	}
	a.inSet = true
	a.patience = max(int64(time.Since(start)/addTimePerPoll), minPatience)
	a.pollsLeft = a.patience
	return nil
}

// setEvents and remove cannot fail, since they change an entry that exists.

func (a *Alarm) setEvents(events uint32) {
	_ = unix.EpollCtl(a.epoll, unix.EPOLL_CTL_MOD, a.fd, &unix.EpollEvent{Events: events})
	a.pollsLeft = a.patience
}

func (a *Alarm) remove() {
	_ = unix.EpollCtl(a.epoll, unix.EPOLL_CTL_DEL, a.fd, nil)
	a.inSet = false
}

// Close returns once wake has been called for the last time.
func (a *Alarm) Close() {
	a.file.Close()
	<-a.ended
}

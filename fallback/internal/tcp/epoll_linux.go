package tcp

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// An epoller polls descriptors that Go's network poller does not know, which
// spares every packet the waking of a thread.
//
// The sockets are in the inner epoll set. The outer set holds only the inner
// one, and only while armed; Go's poller waits on the outer set.
type epoller struct {
	inner, outer int
	outerFile    *os.File // owns outer
	armed        bool
	conns        map[int32]*conn // by descriptor
	events       [64]unix.EpollEvent
	watcherDone  chan struct{}

	latest *conn // the last to have been ready
	streak int   // how many times in a row
	polls  uint
}

// While one peer does all the talking, reading its socket without asking first
// saves each message a system call. The others are then asked after less often.
const (
	guessStreak    = 8
	guessesPerWait = 8
)

func newPoller(wake func()) (poller, error) {
	p := &epoller{conns: make(map[int32]*conn), watcherDone: make(chan struct{})}
	var err error
	if p.inner, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if p.outer, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		unix.Close(p.inner)
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// NewFile gives a descriptor to Go's poller only if it is non-blocking.
	err = errors.Join(unix.SetNonblock(p.outer, true), unix.EpollCtl(p.outer, unix.EPOLL_CTL_ADD, p.inner, &unix.EpollEvent{}))
	p.outerFile = os.NewFile(uintptr(p.outer), "epoll")
	raw, rawErr := p.outerFile.SyscallConn()
	if err = errors.Join(err, rawErr); err != nil {
		p.outerFile.Close()
		unix.Close(p.inner)
		return nil, fmt.Errorf("setting up epoll: %w", err)
	}
	go func() {
		defer close(p.watcherDone)
		var event [1]unix.EpollEvent
		_ = raw.Read(func(fd uintptr) bool { // it ends with an error when outerFile closes
			// This must not be a raw call. The runtime's monitor sleeps while
			// the process is idle, until an ordinary system call wakes it, and
			// without it a program that goes on to compute is never preempted.
			if n, _ := unix.EpollWait(int(fd), event[:], 0); n != 0 {
				wake()
			}
			return false
		})
	}()
	return p, nil
}

func (p *epoller) add(nc net.Conn, c *conn) (socket, error) {
	raw, err := nc.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, os.NewSyscallError("dup", dupErr)); err != nil {
		return nil, err
	}
	nc.Close()
	if err := unix.EpollCtl(p.inner, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	p.conns[int32(fd)] = c
	return &rawSocket{poller: p, fd: fd}, nil
}

func (p *epoller) poll() (worked bool) {
	if p.armed {
		p.armed = false
		modify(p.outer, p.inner, 0)
	}
	if p.polls++; p.streak >= guessStreak && p.polls%guessesPerWait != 0 {
		return p.latest.ready()
	}
	for _, event := range p.events[:epollReady(p.inner, p.events[:])] {
		if c := p.conns[event.Fd]; c != nil && c.ready() {
			if worked = true; c != p.latest {
				p.latest, p.streak = c, 0
			}
			p.streak++
		}
	}
	return worked
}

func (p *epoller) arm() bool {
	p.armed = true
	modify(p.outer, p.inner, unix.EPOLLIN|unix.EPOLLONESHOT) // fires at once if a socket is ready
	return true
}

// modify changes what a set waits for. That allocates nothing in the kernel,
// so it cannot fail for a descriptor that is in the set.
func modify(set, fd int, events uint32) {
	_ = unix.EpollCtl(set, unix.EPOLL_CTL_MOD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (p *epoller) close() error {
	err := p.outerFile.Close()
	<-p.watcherDone
	return errors.Join(err, unix.Close(p.inner))
}

package tcp

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/alarm"
)

// An epoller is the poller for Linux. It takes its sockets away from Go's network poller,
// which would wake a thread for every packet.
type epoller struct {
	set    int          // the epoll set of the sockets
	alarm  *alarm.Alarm // wakes the host when the set is ready, while armed
	armed  bool
	conns  map[int32]*conn // by descriptor
	events [64]unix.EpollEvent

	latest *conn // the last conn that had work
	streak int   // how many times in a row that was latest
	polls  uint
}

// Once one conn has been the only ready one for minStreak polls, poll reads its socket
// without asking epoll, which saves each message a system call. It then asks epoll about the
// other sockets once in epollInterval polls. That stops during a stream, where reads
// that find nothing would contend with the sender for the socket's lock.
const (
	minStreak     = 8
	epollInterval = 8
)

func newPoller(wake func()) (poller, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &epoller{set: set, conns: make(map[int32]*conn)}
	if p.alarm, err = alarm.New(set, wake); err != nil {
		unix.Close(set)
		return nil, err
	}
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
	if err := unix.EpollCtl(p.set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	nc.Close()
	if !c.remote {
		// Loopback has no congestion to control, and Reno does the least about it.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // after a failure, the default algorithm serves
	}
	p.conns[int32(fd)] = c
	return &rawSocket{poller: p, fd: fd}, nil
}

func (p *epoller) poll() (worked bool) {
	if p.armed {
		p.armed = false
		p.alarm.Clear()
	}
	p.alarm.NotePoll()
	p.polls++
	if p.streak >= minStreak && p.polls%epollInterval != 0 && !p.latest.isStreamedTo() {
		return p.latest.progress()
	}
	for _, event := range p.events[:epollReady(p.set, p.events[:])] {
		c := p.conns[event.Fd]
		if c == nil || !c.progress() {
			continue
		}
		worked = true
		if c != p.latest {
			p.latest, p.streak = c, 0
		}
		p.streak++
	}
	return worked
}

func (p *epoller) arm() bool {
	p.armed = true
	p.alarm.Set() // fires at once if a socket is ready
	return true
}

func (p *epoller) close() error {
	p.alarm.Close()
	return unix.Close(p.set)
}

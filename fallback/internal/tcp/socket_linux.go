package tcp

// These calls never block, so they bypass the scheduler's bookkeeping, which
// would otherwise hand a polling goroutine's processor to another thread. Each
// pointer becomes a uintptr within the call expression, as package unsafe
// requires. They go through package syscall, since x/sys adds two jumps to each.

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A rawSocket is a socket of an epoller.
type rawSocket struct {
	poller *epoller
	fd     int
}

func (s *rawSocket) read(p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0)
	if errno == 0 && n == 0 {
		return 0, io.EOF
	}
	return ioResult("recv", n, errno)
}

func (s *rawSocket) write(a, b []byte) (int, error) {
	if len(b) == 0 {
		n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)), unix.MSG_NOSIGNAL, 0, 0)
		return ioResult("send", n, errno)
	}
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(a)}, {Base: &b[0]}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	msg := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&msg)), unix.MSG_NOSIGNAL)
	return ioResult("sendmsg", n, errno)
}

// ioResult converts a system call's result to what a socket returns.
func ioResult(call string, n uintptr, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	}
	return 0, os.NewSyscallError(call, errno)
}

func (s *rawSocket) pollForWrite(on bool) {
	events := uint32(unix.EPOLLIN)
	if on {
		events |= unix.EPOLLOUT
	}
	// This allocates nothing in the kernel, so it cannot fail.
	_ = unix.EpollCtl(s.poller.set, unix.EPOLL_CTL_MOD, s.fd, &unix.EpollEvent{Events: events, Fd: int32(s.fd)})
}

func (s *rawSocket) drained() bool { return true }

// counters reports false if the count of segments is zero: the handshake has arrived, so
// this kernel does not count. Linux before 5.4 gives the peer's window as zero, so ackDue
// is never set there.
func (s *rawSocket) counters() (counters, bool) {
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return counters{}, false
	}
	waiting := info.Unacked > 0 || info.Notsent_bytes > 0
	return counters{segments: info.Segs_in, acked: info.Bytes_acked, ackDue: waiting && info.Snd_wnd >= info.Snd_mss}, info.Segs_in != 0
}

func (s *rawSocket) resetOnClose() {
	_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // after a failure, the peer times out instead
}

func (s *rawSocket) close() {
	delete(s.poller.conns, int32(s.fd))
	// A child between fork and exec shares the socket, and would keep it in
	// the set after close.
	_ = unix.EpollCtl(s.poller.set, unix.EPOLL_CTL_DEL, s.fd, nil)
	unix.Close(s.fd)
}

// epollReady fills events with what is ready now, and returns how many.
func epollReady(set int, events []unix.EpollEvent) int {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(set), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

//go:build unix

package launch

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	inheritsSockets = true
	errBrokenPipe   = syscall.EPIPE

	// pmiFD is above the descriptors that a wrapper script can name in POSIX sh.
	pmiFD = 10

	// maxPipe is the most that an unprivileged process can make a pipe hold.
	maxPipe = 1 << 20
)

// passSocket gives cmd one end of a new connection, which the caller closes once
// cmd has started.
func passSocket(cmd *exec.Cmd) (conn net.Conn, childEnd *os.File, err error) {
	// macOS cannot create the pair close-on-exec.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ourEnd, childEnd := os.NewFile(uintptr(fds[0]), "pmi"), os.NewFile(uintptr(fds[1]), "pmi")
	defer ourEnd.Close()
	if conn, err = net.FileConn(ourEnd); err != nil {
		childEnd.Close()
		return nil, nil, err
	}
	cmd.ExtraFiles = append(make([]*os.File, pmiFD-3), childEnd)
	cmd.Env = append(cmd.Env, fmt.Sprint("PMI_FD=", pmiFD))
	return conn, childEnd, nil
}

// stopReading makes the reader of a pipe drain it and stop. A process that has left
// its rank's group could otherwise keep it open for ever.
func stopReading(pipe *os.File) {
	_ = pipe.SetReadDeadline(time.Now()) // it fails if the reader is done
}

// drainPipe passes what a pipe holds now to write.
func drainPipe(pipe *os.File, buf []byte, write func([]byte)) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	// The descriptor has a deadline, so it does not block.
	_ = raw.Control(func(fd uintptr) {
		for total := 0; total < maxPipe; {
			n, err := syscall.Read(int(fd), buf)
			if err != nil || n == 0 {
				return
			}
			write(buf[:n])
			total += n
		}
	})
}

func sameFile(a, b *os.File) bool { return os.SameFile(stat(a), stat(b)) }

// unlinkedTempFile returns a file that disappears when it is closed.
func unlinkedTempFile() (*os.File, error) {
	f, err := os.CreateTemp("", "weft-line-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

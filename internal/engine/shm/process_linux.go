package shm

import (
	"io"
	"net"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/cacheline"
)

// A process is a peer whose memory we can copy to and from. Zero is none.
type process int

// peerProcess returns who is at the other end, as our PID namespace knows it.
func peerProcess(c *net.UnixConn) (p process) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // on any failure there is none
			if cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				p = process(cred.Pid)
			}
		})
	}
	return p
}

// allowSiblings lets the other children of our parent, the launcher, copy from
// this process under Yama, which otherwise allows only ancestors. Without Yama
// the call fails and is not needed.
var allowSiblings = sync.OnceFunc(func() {
	if parent := os.Getppid(); parent > 1 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(parent), 0, 0, 0)
	}
})

// readInto fills dst from the process's memory.
func (p process) readInto(dst []byte, from uint64) error {
	if skew := cacheline.StallingSkew(addressOf(dst), from); skew != 0 && skew < len(dst) {
		return p.readAndShift(dst, from, skew)
	}
	return p.read(dst, from)
}

// readAndShift is readInto for a dst that lies skew bytes further into its page than the source does.
// It reads the data to where the two offsets agree, and then moves it into place.
func (p process) readAndShift(dst []byte, from uint64, skew int) error {
	if err := p.read(dst[:len(dst)-skew], from+uint64(skew)); err != nil {
		return err
	}
	copy(dst[skew:], dst)
	return p.read(dst[:skew], from)
}

func (p process) read(dst []byte, from uint64) error {
	local := unix.Iovec{Base: &dst[0]}
	local.SetLen(len(dst))
	return p.transfer("process_vm_readv", unix.SYS_PROCESS_VM_READV, unsafe.Pointer(&local), from, len(dst))
}

// write copies size bytes of our memory into the process's. The caller knows
// that from is within a buffer that it keeps alive.
func (p process) write(to, from uint64, size int) error {
	local := unix.RemoteIovec{Base: uintptr(from), Len: size}
	return p.transfer("process_vm_writev", unix.SYS_PROCESS_VM_WRITEV, unsafe.Pointer(&local), to, size)
}

// transfer makes one of the two system calls. local points to the iovec for our side.
func (p process) transfer(name string, trap uintptr, local unsafe.Pointer, address uint64, size int) error {
	remote := unix.RemoteIovec{Base: uintptr(address), Len: size}
	n, _, errno := unix.RawSyscall6(trap, uintptr(p), uintptr(local), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	switch {
	case errno != 0:
		return os.NewSyscallError(name, errno)
	case int(n) != size:
		return os.NewSyscallError(name, io.ErrShortWrite)
	}
	return nil
}

package shm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/host"
)

// A segmentFile is the descriptor of anonymous shared memory.
type segmentFile int

// A segment is that memory, mapped.
type segment []byte

// createSegment returns size bytes of zeroed memory that can be shared.
func createSegment(size int) (file segmentFile, mem segment, err error) {
	if err := host.CheckFileSize(size); err != nil {
		return 0, nil, err
	}
	fd, err := unix.MemfdCreate("weft", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, nil, os.NewSyscallError("memfd_create", err)
	}
	file = segmentFile(fd)
	err = os.NewSyscallError("ftruncate", unix.Ftruncate(fd, int64(size)))
	if err == nil {
		mem, err = file.mapAll(size)
	}
	if err != nil {
		file.Close()
	}
	return file, mem, err
}

// mapAll maps a file that must be of this size, since touching a mapping past
// its file's end is fatal.
func (f segmentFile) mapAll(size int) (segment, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(f), &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if stat.Size != int64(size) {
		return nil, fmt.Errorf("a segment of %d bytes where %d were expected", stat.Size, size)
	}
	var mem segment
	err := host.Map(size, func() (err error) {
		mem, err = unix.Mmap(int(f), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		return os.NewSyscallError("mmap", err)
	})
	return mem, err
}

func (f segmentFile) Close() { unix.Close(int(f)) }

func closeFiles(files []segmentFile) {
	for _, f := range files {
		f.Close()
	}
}

func (s segment) Close() {
	_ = unix.Munmap(s) // it fails only for what is not a mapping
}

// sendFiles writes a short message that carries descriptors.
func sendFiles(c *net.UnixConn, message []byte, files ...segmentFile) error {
	fds := make([]int, len(files))
	for i, f := range files {
		fds[i] = int(f)
	}
	_, _, err := c.WriteMsgUnix(message, unix.UnixRights(fds...), nil)
	return err
}

// receiveFiles fills message with what sendFiles wrote, and returns the count
// descriptors that came with it. If the process has no room for them, the error is
// EMFILE and the message stays in the socket, for another try.
func receiveFiles(c *net.UnixConn, message []byte, count int) ([]segmentFile, error) {
	files, truncated, err := peekFiles(c, count)
	switch {
	case err != nil:
	case truncated && len(files) < count:
		err = os.NewSyscallError("recvmsg", unix.EMFILE)
	default:
		_, err = io.ReadFull(c, message) // which drops the socket's own hold on the files
	}
	if err == nil && len(files) != count {
		err = fmt.Errorf("protocol error: %d descriptors arrived where %d were expected", len(files), count)
	}
	if err != nil {
		closeFiles(files)
		return nil, err
	}
	return files, nil
}

// peekFiles waits for a message, and returns copies of its descriptors. A plain read
// would lose those for which there is no room, and say only MSG_CTRUNC.
func peekFiles(c *net.UnixConn, count int) (files []segmentFile, truncated bool, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, false, err
	}
	oob := make([]byte, unix.CmsgSpace(4*count))
	var oobn, flags int
	var recvErr error
	err = raw.Read(func(fd uintptr) (done bool) {
		_, oobn, flags, _, recvErr = unix.Recvmsg(int(fd), make([]byte, 1), oob, unix.MSG_PEEK|unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(recvErr, unix.EAGAIN)
	})
	if err != nil || recvErr != nil {
		return nil, false, cmp.Or(err, os.NewSyscallError("recvmsg", recvErr))
	}
	controls, err := unix.ParseSocketControlMessage(oob[:oobn])
	for i := range controls {
		fds, parseErr := unix.ParseUnixRights(&controls[i])
		err = errors.Join(err, parseErr)
		for _, fd := range fds {
			files = append(files, segmentFile(fd))
		}
	}
	return files, flags&unix.MSG_CTRUNC != 0, err
}

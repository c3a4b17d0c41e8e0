package shm

import (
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
func createSegment(size int) (segmentFile, segment, error) {
	if err := host.CheckFileSize(size); err != nil {
		return 0, nil, err
	}
	fd, err := unix.MemfdCreate("weft", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, nil, os.NewSyscallError("memfd_create", err)
	}
	var mem segment
	if err = os.NewSyscallError("ftruncate", unix.Ftruncate(fd, int64(size))); err == nil {
		mem, err = segmentFile(fd).mapAll(size)
	}
	if err != nil {
		unix.Close(fd)
	}
	return segmentFile(fd), mem, err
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
// descriptors that came with it.
func receiveFiles(c *net.UnixConn, message []byte, count int) ([]segmentFile, error) {
	oob := make([]byte, unix.CmsgSpace(4*count))
	n, oobn, _, _, err := c.ReadMsgUnix(message, oob)
	if err != nil {
		return nil, err
	}
	var files []segmentFile
	controls, err := unix.ParseSocketControlMessage(oob[:oobn])
	for i := range controls {
		fds, parseErr := unix.ParseUnixRights(&controls[i])
		err = errors.Join(err, parseErr)
		for _, fd := range fds {
			files = append(files, segmentFile(fd))
		}
	}
	if err == nil {
		_, err = io.ReadFull(c, message[n:])
	}
	if err == nil && len(files) != count {
		err = fmt.Errorf("%d of %d descriptors arrived; see the limit on open files", len(files), count)
	}
	if err != nil {
		closeFiles(files)
		return nil, err
	}
	return files, nil
}

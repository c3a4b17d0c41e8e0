//go:build unix

package launch

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// terminalPoll is how soon the relay notices the end of the job, or a move to
// the foreground.
const terminalPoll = 20 * time.Millisecond

// isOurTerminal reports whether f is the controlling terminal. A rank is not in
// the foreground process group, and would be stopped for reading it.
func isOurTerminal(f *os.File) bool {
	// On macOS, a pipe too has a foreground group.
	if !isCharDevice(f) {
		return false
	}
	_, err := foreground(f)
	return err == nil
}

// foreground returns a terminal's foreground process group.
func foreground(tty *os.File) (int, error) { return unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP) }

// relayTerminal copies what is typed to pipe, and closes it at end of file. It
// reads only what is there, and only in the foreground, so that a job in the
// background is not stopped and one that has ended takes no input.
func relayTerminal(ctx context.Context, tty, pipe *os.File) {
	defer pipe.Close()
	defer context.AfterFunc(ctx, func() { pipe.Close() })()
	fd, buf := int(tty.Fd()), make([]byte, 4096)
	for ctx.Err() == nil {
		// On macOS, poll does not work on terminals.
		var readable unix.FdSet
		readable.Set(fd)
		timeout := unix.NsecToTimeval(int64(terminalPoll))
		ready, err := unix.Select(fd+1, &readable, nil, nil, &timeout)
		if errors.Is(err, unix.EINTR) || err == nil && ready == 0 {
			continue
		}
		if group, err := foreground(tty); err == nil && group != unix.Getpgrp() {
			time.Sleep(terminalPoll)
			continue
		}
		n, err := tty.Read(buf)
		if err != nil {
			return
		}
		if _, err := pipe.Write(buf[:n]); err != nil {
			return
		}
	}
}

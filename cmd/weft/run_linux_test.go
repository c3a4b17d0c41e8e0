package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/proctest"
)

// state returns the kernel's letter for a process: Z if it has ended.
func state(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if _, rest, ok := strings.Cut(string(stat), ") "); err == nil && ok {
		return rest[:1]
	}
	return "Z"
}

func awaitState(t *testing.T, want string, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		require.Eventually(t, func() bool { return state(pid) == want }, patience, time.Millisecond)
	}
}

// stubborn starts a child that ignores SIGTERM and holds the pipes, and prints
// both process ids.
const stubborn = `trap "" TERM; sleep 1000 & echo $!; echo $$; `

func TestRunEndsEverythingOnAFailure(t *testing.T) {
	var stderr strings.Builder
	cmd := script(t, "-n 3", stubborn+`read status && exit $status; wait`)
	cmd.Stderr = &stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	pids := begin(t, cmd).pids(6)
	fmt.Fprintln(in, 3)
	assert.Equal(t, 3, wait(t, cmd))
	assert.Equal(t, "weft: rank 0 exited with status 3\n", stderr.String())
	awaitState(t, "Z", pids...)
}

func TestRunDoesNotWaitForADaemon(t *testing.T) {
	cmd := script(t, "-n 1", proctest.Need(t, "setsid")+` sh -c 'echo $$; exec sleep 1000' & read _; printf last`)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	s := begin(t, cmd)
	daemon := s.pids(1)[0]
	defer syscall.Kill(daemon, syscall.SIGKILL) //nolint:errcheck // it only tidies up
	in.Close()
	assert.Equal(t, "last", s.line())
	assert.Zero(t, wait(t, cmd))
}

func TestKilledLauncherLeavesNoRank(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		pids   int
	}{
		"under a script":     {stubborn + "wait", 4},
		"in another session": {proctest.Need(t, "setsid") + " " + built(t, "rank") + " signals; exit", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, script(t, "-n 2", c.script))
			pids := s.pids(c.pids)
			s.signal(syscall.SIGKILL)
			wait(t, s.cmd)
			awaitState(t, "Z", pids...)
		})
	}
}

func TestKilledLauncherLeavesNoFile(t *testing.T) {
	// This go command never finishes.
	slow := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(slow, "go"), []byte("#!/bin/sh\necho $$ >&2; exec sleep 1000\n"), 0o700))

	for name, path := range map[string]string{"running": "", "building": slow + ":"} {
		t.Run(name, func(t *testing.T) {
			tmp := t.TempDir()
			cmd := weft(t, "run", "-n", "1", "./testdata/rank", "signals")
			cmd.Env = append(cmd.Env, "GOTMPDIR="+tmp, "PATH="+path+os.Getenv("PATH"))
			out, err := cmd.StdoutPipe()
			require.NoError(t, err)
			cmd.Stderr = cmd.Stdout
			require.NoError(t, cmd.Start())
			s := session{t, cmd, bufio.NewReader(out)}
			pids := s.pids(1)
			s.signal(syscall.SIGKILL)
			wait(t, cmd)
			awaitState(t, "Z", pids...)
			assert.Eventually(t, func() bool { return isEmpty(tmp) }, patience, time.Millisecond)
		})
	}
}

func TestRunSuspendsWithItsRanks(t *testing.T) {
	s := begin(t, script(t, "-n 2", `echo $$; exec sleep 1000`))
	pids := append(s.pids(2), s.cmd.Process.Pid)
	s.signal(syscall.SIGTSTP)
	awaitState(t, "T", pids...)
	s.signal(syscall.SIGCONT)
	awaitState(t, "S", pids...)
	s.signal(syscall.SIGTERM)
	assert.Equal(t, 143, wait(t, s.cmd))
}

// onTerminal starts cmd on a new terminal, and returns the user's side of it.
func onTerminal(t *testing.T, cmd *exec.Cmd) *os.File {
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { user.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(user.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer tty.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, cmd.Start())
	return user
}

func TestRunOnATerminal(t *testing.T) {
	cmd := script(t, "-n 2", `[ $PMI_RANK = 0 ] || exec cat; printf 'name? '; echo "hello $(cat)"`)
	user := onTerminal(t, cmd)
	screen := bufio.NewReader(user)
	prompt, err := screen.ReadString(' ')
	require.NoError(t, err)
	assert.Equal(t, "name? ", prompt)

	fmt.Fprint(user, "world\n\x04")
	s := session{t, cmd, screen}
	assert.Equal(t, []string{"world\r", "hello world\r"}, []string{s.line(), s.line()})
	assert.Zero(t, wait(t, cmd))
}

//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// script returns a job whose ranks run a shell script.
func script(t *testing.T, flags, text string) *exec.Cmd {
	return weft(t, append(strings.Fields("run "+flags), "sh", "-c", text)...)
}

// A session is a job whose output is read as it comes.
type session struct {
	t   *testing.T
	cmd *exec.Cmd
	out *bufio.Reader
}

func begin(t *testing.T, cmd *exec.Cmd) session {
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return session{t, cmd, bufio.NewReader(out)}
}

func (s session) line() string {
	line, err := s.out.ReadString('\n')
	require.NoError(s.t, err)
	return strings.TrimSuffix(line, "\n")
}

// pids reads n lines that end in a process id.
func (s session) pids(n int) (pids []int) {
	for range n {
		pid, err := strconv.Atoi(strings.TrimPrefix(s.line(), "ready "))
		require.NoError(s.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func (s session) signal(sig syscall.Signal) { require.NoError(s.t, s.cmd.Process.Signal(sig)) }

func TestRunEnvironment(t *testing.T) {
	const show = `echo $PMI_RANK $PMI_SIZE $GOMAXPROCS $WEFT_FABRIC $PMI_PORT`
	got := finish(t, script(t, "-n 2 -fabric TCP", show), "GOMAXPROCS=7", "WEFT_FABRIC=bad", "PMI_PORT=stale")
	assert.Equal(t, []string{"0 2 7 tcp", "1 2 7 tcp"}, sortedLines(got.stdout))

	share := func(n int) int {
		got := finish(t, script(t, fmt.Sprint("-n ", n), `[ $PMI_RANK != 0 ] || printf $GOMAXPROCS`), "GOMAXPROCS=")
		share, err := strconv.Atoi(strings.TrimSpace(got.stdout))
		require.NoError(t, err)
		return share
	}
	assert.Equal(t, max(1, share(1)/2), share(2))
	assert.Equal(t, 1, share(runtime.NumCPU()+1))

	// A rank can tell the launcher's choice from the user's.
	const whose = `echo "$GOMAXPROCS,$WEFTRUN_GOMAXPROCS"`
	assert.Equal(t, fmt.Sprintf("%[1]d,%[1]d\n", share(1)), finish(t, script(t, "-n 1", whose), "GOMAXPROCS=").stdout)
	assert.Equal(t, "1,\n", finish(t, script(t, "-n 1", whose), "GOMAXPROCS=1").stdout)
}

func TestRunPassesBytesThrough(t *testing.T) {
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	data[len(data)-1] = 'x'
	for _, flags := range []string{"-n 1", "-n 3"} {
		cmd := script(t, flags, "cat")
		cmd.Stdin = bytes.NewReader(data)
		got := finish(t, cmd)
		assert.Zero(t, got.status)
		assert.True(t, got.stdout == string(data)+"\n", flags)
	}
}

func TestRunKeepsLinesWhole(t *testing.T) {
	// Each rank writes lines of its own digit to both streams, which are one file.
	const lines = `line() { head -c $1 /dev/zero | tr '\0' $PMI_RANK; }
		for n in 1 5000 70000 3000000; do line $n; echo; { line $n; echo; } >&2; done; line 9`
	out, err := script(t, "-n 3", lines).CombinedOutput()
	require.NoError(t, err)
	lengths := map[byte][]int{}
	for line := range bytes.Lines(out) {
		require.Equal(t, len(line)-1, bytes.Count(line, line[:1]), "a mixed line")
		lengths[line[0]] = append(lengths[line[0]], len(line)-1)
	}
	want := []int{1, 1, 5000, 5000, 70000, 70000, 3000000, 3000000, 9}
	assert.Equal(t, map[byte][]int{'0': want, '1': want, '2': want}, lengths)
}

func TestRunEndsWithItsReader(t *testing.T) {
	var stderr strings.Builder
	cmd := weft(t, "run", "-n", "2", "sh", "-c", `trap "" PIPE; while :; do echo y; done`)
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = io.ReadFull(out, make([]byte, 2))
	require.NoError(t, err)
	out.Close()
	assert.Equal(t, 141, wait(t, cmd))
	assert.Empty(t, stderr.String())
}

func TestRunTimesOut(t *testing.T) {
	got := finish(t, script(t, "-n 2 -timeout 50ms", "sleep 1000"))
	assert.Equal(t, 124, got.status)
	const state = ` has not (called Init\n +process: pid \d+ on \S+|been started)\n`
	assert.Regexp(t, "^weft: the job timed out after 50ms\n  rank 0"+state+"  rank 1"+state+"$", got.stderr)

	stuck := begin(t, script(t, "-n 2 -timeout 200ms", "yes")) // and nobody reads
	assert.Equal(t, 124, wait(t, stuck.cmd))
}

func TestRunBlamesTheDeadRank(t *testing.T) {
	got := finish(t, weft(t, "run", "-n", "6", built(t, "rank"), "die"))
	assert.Equal(t, 137, got.status)
	assert.True(t, strings.HasSuffix(got.stderr, "weft: rank 1 was ended by signal 9 (killed)\n"), got.stderr)
}

func TestRunKeepsGoing(t *testing.T) {
	cmd := script(t, "-n 2 -keep-going", `[ $PMI_RANK = 0 ] || exit 3; read word; sleep 0.2; echo $word`)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	reports, err := cmd.StderrPipe()
	require.NoError(t, err)
	s := begin(t, cmd)
	assert.Equal(t, "weft: rank 1 exited with status 3", session{t, cmd, bufio.NewReader(reports)}.line())
	fmt.Fprintln(in, "survived")
	assert.Equal(t, "survived", s.line())
	assert.Equal(t, 3, wait(t, cmd))
}

func TestRunForwardsSignalsOnce(t *testing.T) {
	cmd := weft(t, "run", "-n", "2", built(t, "rank"), "signals")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s := begin(t, cmd)
	s.pids(2)
	for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR2} {
		// A terminal signals the whole group.
		require.NoError(t, syscall.Kill(-cmd.Process.Pid, sig))
		assert.Equal(t, []string{sig.String(), sig.String()}, []string{s.line(), s.line()})
	}
	s.signal(syscall.SIGINT)
	assert.Equal(t, 130, wait(t, cmd), "the second interrupt is final")
}

func TestRunReportsAProtocolError(t *testing.T) {
	got := finish(t, weft(t, "run", "-n", "1", proctest.Need(t, "bash"), "-c", `echo junk >&$PMI_FD; sleep 1000`))
	assert.Equal(t, outcome{1, "", `weft: rank 0 caused a PMI protocol error: no command in "junk\n"` + "\n"}, got)
}

func TestRunRefusesAFileThatIsNoProgram(t *testing.T) {
	for _, mode := range []os.FileMode{0o600, 0o700} {
		file := filepath.Join(t.TempDir(), "data")
		require.NoError(t, os.WriteFile(file, []byte("text"), mode))
		got := finish(t, weft(t, "run", "-n", "2", file))
		assert.Equal(t, 126, got.status)
		assert.Equal(t, 1, strings.Count(got.stderr, file), got.stderr)
	}
}

//go:build unix

package main

import (
	"bufio"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readUntil returns the lines up to one that has some text.
func readUntil(t *testing.T, lines *bufio.Scanner, text string) (read string) {
	t.Helper()
	for lines.Scan() {
		if read += lines.Text() + "\n"; strings.Contains(lines.Text(), text) {
			return read
		}
	}
	require.Failf(t, "the output ended", "want %q in:\n%s", text, read)
	return ""
}

func TestQuitReportsAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	cmd := weft(t, "run", "-n", "2", "sh", "-c", `[ $PMI_RANK = 0 ] || echo $$ >&2; exec "$0" deadlock`, built(t, "mistakes"))
	cmd.Env = append(cmd.Env, "WEFT_STALL=1ms")
	lines := stderrOf(t, cmd)
	second, stalled := 0, map[bool]bool{}
	for len(stalled) < 2 || second == 0 { // until both ranks are waiting
		require.True(t, lines.Scan())
		if pid, err := strconv.Atoi(lines.Text()); err == nil {
			second = pid
		} else if strings.Contains(lines.Text(), "stalled") {
			stalled[strings.Contains(lines.Text(), "rank=0")] = true
		}
	}

	for range 2 {
		require.NoError(t, cmd.Process.Signal(syscall.SIGQUIT))
		report := readUntil(t, lines, "cycle: rank 0 -> rank 1 -> rank 0")
		assert.Contains(t, report, "the job goes on")
		assert.Regexp(t, `rank 1 has waited \S+ in recv on world from rank 0, tag 0, at main.go:\d+`, report)
	}

	// A rank reports on the whole job, as it must under other launchers.
	require.NoError(t, syscall.Kill(second, syscall.SIGQUIT))
	assert.Contains(t, readUntil(t, lines, "cycle: rank 0 -> rank 1 -> rank 0"), "weft: the job goes on")

	require.NoError(t, syscall.Kill(second, syscall.SIGSTOP))
	for report := ""; !strings.Contains(report, "rank 1 does not answer"); { // until the stop has taken effect
		require.NoError(t, cmd.Process.Signal(syscall.SIGQUIT))
		report = readUntil(t, lines, "  rank 1 ")
	}
	require.NoError(t, syscall.Kill(second, syscall.SIGKILL))
	readUntil(t, lines, "rank 1 was ended by signal 9")
	assert.Equal(t, 128+9, wait(t, cmd))
}

// stderrOf starts cmd, and returns its standard error.
func stderrOf(t *testing.T, cmd *exec.Cmd) *bufio.Scanner {
	pipe, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return bufio.NewScanner(pipe)
}

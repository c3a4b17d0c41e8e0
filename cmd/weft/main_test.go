package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is how long a test waits before it calls something hung.
const patience = 3 * time.Minute

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "weft-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir) //nolint:errcheck // the tests are over
	m.Run()
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// buildAll builds weft and the tests' programs, with the race detector if the test
// has it.
var buildAll = sync.OnceValue(func() error {
	args := []string{"build", "-o", binDir}
	if hasRaceDetector() {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, ".", "./testdata/rank", "./testdata/mistakes", "./testdata/traffic", "./testdata/stuck")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// built returns the path of "weft" or of a program in testdata.
func built(t *testing.T, name string) string {
	require.NoError(t, buildAll())
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(binDir, name)
}

// weft returns a command that runs the built weft.
func weft(t *testing.T, args ...string) *exec.Cmd {
	path := built(t, "weft")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

type outcome struct {
	status         int
	stdout, stderr string
}

// finish runs cmd to its end, with env added.
func finish(t *testing.T, cmd *exec.Cmd, env ...string) outcome {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(cmd.Env, env...)
	require.NoError(t, cmd.Start())
	return outcome{wait(t, cmd), stdout.String(), stderr.String()}
}

// wait returns the exit status of cmd, or -1 if a signal ended it.
func wait(t *testing.T, cmd *exec.Cmd) int {
	err := cmd.Wait()
	require.NotNil(t, cmd.ProcessState, err)
	return cmd.ProcessState.ExitCode()
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n"))
}

func TestHelp(t *testing.T) {
	list := finish(t, weft(t, "help"))
	assert.Equal(t, list, finish(t, weft(t, "--help")))
	assert.Equal(t, outcome{statusUsage, "", list.stdout}, finish(t, weft(t)))
	for _, c := range commands() {
		assert.Contains(t, list.stdout, c.summary)
		got := finish(t, weft(t, "help", c.name))
		assert.Zero(t, got.status, c.name)
		assert.Contains(t, got.stdout, "Usage: weft", c.name)
	}
}

func TestUnknownCommand(t *testing.T) {
	for _, args := range [][]string{{"walk"}, {"help", "walk"}} {
		got := finish(t, weft(t, args...))
		assert.Equal(t, statusUsage, got.status)
		assert.Contains(t, got.stderr, `unknown command "walk"`)
	}
}

func TestVersion(t *testing.T) {
	assert.Regexp(t, `^weft \S+ go1.* `+runtime.GOOS+"/", finish(t, weft(t, "version")).stdout)
}

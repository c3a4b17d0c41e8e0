package proctest_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// A spy notes how a test would have been stopped.
type spy struct {
	testing.TB
	name    string
	verdict string
}

func (s *spy) Name() string { return s.name }

func (s *spy) Fatalf(format string, args ...any) {
	s.verdict = "fatal: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func (s *spy) Skipf(format string, args ...any) {
	s.verdict = "skip: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func verdict(t *testing.T, name string, f func(testing.TB)) string {
	s, done := &spy{TB: t, name: name}, make(chan struct{})
	go func() {
		defer close(done)
		f(s)
	}()
	<-done
	return s.verdict
}

func TestRunsOnlyTheCurrentSubtest(t *testing.T) {
	for _, name := range []string{"a", "a+b (c)", "b/c", "ab"} {
		t.Run(name, func(t *testing.T) {
			if !proctest.IsRank() {
				proctest.Run(t, 2, "WEFTTEST_NAME="+name)
				return
			}
			assert.Equal(t, name, os.Getenv("WEFTTEST_NAME"))
			assert.Equal(t, "2", os.Getenv("PMI_SIZE"))
		})
	}
}

func TestRunShowsAFailure(t *testing.T) {
	if proctest.IsRank() {
		require.NotEqual(t, "1", os.Getenv("PMI_RANK"), "the complaint")
		return
	}
	got := verdict(t, t.Name(), func(t testing.TB) { proctest.Run(t, 2) })
	assert.Regexp(t, `(?s)^fatal: the job failed.*\[1\] [^\n]*the complaint.*rank 1 exited with status 1`, got)
}

func TestRunRefusesRanksThatDidNotPass(t *testing.T) {
	if proctest.IsRank() {
		t.Skip("to be noticed by the parent")
	}
	run := func(t testing.TB) { proctest.Run(t, 1) }
	assert.Contains(t, verdict(t, t.Name(), run), "fatal: rank 0 did not pass")
	assert.Contains(t, verdict(t, "TestAbsent", run), "fatal: no rank reached TestAbsent")
}

func TestTry(t *testing.T) {
	if proctest.IsRank() {
		if os.Getenv("PMI_RANK") == "0" {
			os.Exit(7)
		}
		fmt.Fprintln(os.Stderr, "survived")
		return
	}
	r := proctest.Try(t, 2, proctest.Options{KeepGoing: true})
	assert.Equal(t, 7, r.Status)
	assert.Contains(t, r.Stderr, "[1] survived\n")
}

func TestHungRanksDumpTheirGoroutines(t *testing.T) {
	if proctest.IsRank() {
		time.Sleep(time.Hour)
	}
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGABRT")
	}
	proctest.Need(t, "ps")
	// On a slow machine, the signal may come before Go's runtime has started.
	var got string
	for timeout := time.Second; timeout < time.Minute && !strings.Contains(got, "] goroutine "); timeout *= 3 {
		got = verdict(t, t.Name(), func(t testing.TB) { proctest.Try(t, 2, proctest.Options{Timeout: timeout}) })
		assert.Contains(t, got, "fatal: the job hung for "+timeout.String())
	}
	assert.Regexp(t, `\[\d\] goroutine \d+`, got)
}

// The command is found as the test binary began, whatever a test has changed since.
func TestRunAwayFromGoAndTheSource(t *testing.T) {
	if proctest.IsRank() {
		return
	}
	if os.Getenv("WEFTTEST_CHILD") == "" {
		// This process may have found the command already.
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(child.Environ(), "WEFTTEST_CHILD=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	t.Chdir(t.TempDir())
	t.Setenv("PATH", "")
	t.Setenv("GOFLAGS", "-no-such-flag")
	proctest.Run(t, 2)
}

func TestWeftComesFromTheVariable(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	run := func(weft string) (string, error) {
		child := exec.Command(self, "-test.run=^TestTry$")
		child.Dir, child.Env = t.TempDir(), append(child.Environ(), "PATH=", "WEFTTEST_WEFT="+weft)
		out, err := child.CombinedOutput()
		return string(out), err
	}
	out, err := run(proctest.Weft(t))
	assert.NoError(t, err, out)
	out, err = run("")
	assert.Error(t, err)
	assert.Contains(t, out, "set WEFTTEST_WEFT")
}

func TestNeed(t *testing.T) {
	need := func(t testing.TB) { proctest.Need(t, "weft-no-such-program") }
	t.Setenv("WEFTTEST_REQUIRE", "")
	assert.Contains(t, verdict(t, t.Name(), need), "skip: the test needs weft-no-such-program")
	for _, level := range []string{"1", "programs"} {
		t.Setenv("WEFTTEST_REQUIRE", level)
		assert.Contains(t, verdict(t, t.Name(), need), "fatal: WEFTTEST_REQUIRE="+level)
	}
	assert.Equal(t, os.Args[0], proctest.Need(t, os.Args[0]))
}

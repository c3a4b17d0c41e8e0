// Package proctest lets a test run itself as the ranks of a job, in real
// processes that "weft run" starts. It is for tests alone.
//
//	func TestRing(t *testing.T) {
//		if !proctest.IsRank() {
//			proctest.Run(t, 4, "WEFT_FABRIC=shm")
//			return
//		}
//		// Each rank runs this.
//	}
//
// A rank runs only the test or subtest that started it, so the code that leads
// there must choose the same names every time. A process can join its job once.
package proctest

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

const (
	rankVariable    = "WEFTTEST_RANK_OF"
	requireVariable = "WEFTTEST_REQUIRE"
	profileVariable = "WEFTTEST_PROFILE"

	runFlag = "-test.run="

	defaultTimeout = 2 * time.Minute

	// dumpTime is how long hung ranks get to print their goroutines.
	dumpTime = 5 * time.Second
)

// IsRank reports whether this process was started by [Run] or [Try].
func IsRank() bool { return os.Getenv(rankVariable) != "" }

// Options adjust a job.
type Options struct {
	Env       []string      // NAME=value pairs for the launcher, which passes them on
	KeepGoing bool          // as "weft run -keep-going"
	Tolerate  int           // as "weft run -tolerate", unless it is 0
	Timeout   time.Duration // when the job counts as hung; by default two minutes
}

// A Result is how a job ended. Each line from a rank begins as "[3] ", and the
// launcher's reports are in Stderr.
type Result struct {
	Status         int
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n-- stdout --\n%s-- stderr --\n%s", r.Status, r.Stdout, r.Stderr)
}

// Run runs the current test as n ranks, with env added to their environment, and
// stops it unless every rank passes. A rank that skips has not passed.
func Run(t testing.TB, n int, env ...string) {
	t.Helper()
	r := Try(t, n, Options{Env: env})
	if r.Status != 0 {
		t.Fatalf("the job failed: %v", r)
	}
	for rank := range n {
		passed := fmt.Sprintf(`(?m)^\[%d\] .*--- PASS: %s \(`, rank, regexp.QuoteMeta(t.Name()))
		if !regexp.MustCompile(passed).MatchString(r.Stdout) {
			t.Fatalf("rank %d did not pass %s: %v", rank, t.Name(), r)
		}
	}
	if testing.Verbose() {
		t.Log(r)
	}
}

// Try runs the current test as n ranks, and returns how the job ended. It stops
// the test only if the job hangs, or no rank reaches the test.
func Try(t testing.TB, n int, opts Options) Result {
	t.Helper()
	if IsRank() {
		t.Fatal("a rank cannot start a job; check proctest.IsRank first")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}

	weft := Weft(t)
	timeout := cmp.Or(opts.Timeout, defaultTimeout)
	if t, ok := t.(*testing.T); ok {
		if deadline, ok := t.Deadline(); ok {
			left := time.Until(deadline)
			timeout = min(timeout, max(left-2*dumpTime, left/2))
		}
	}

	argv := []string{weft, "run", "-label", fmt.Sprint("-n=", n), fmt.Sprint("-keep-going=", opts.KeepGoing),
		fmt.Sprint("-timeout=", (timeout + dumpTime).Milliseconds(), "ms")}
	if opts.Tolerate > 0 {
		argv = append(argv, fmt.Sprint("-tolerate=", opts.Tolerate))
	}
	argv = append(argv, self)
	env := append(os.Environ(), rankVariable+"="+t.Name(),
		// The race detector otherwise sleeps for a second at each exit.
		"GORACE="+strings.TrimSpace("atexit_sleep_ms=0 "+os.Getenv("GORACE")))
	r, hung, err := runLauncher(append(argv, arguments(t.Name())...), append(env, opts.Env...), timeout)
	switch {
	case err != nil:
		t.Fatalf("running the job: %v", err)
	case hung:
		t.Fatalf("the job hung for %v: %v", timeout, r)
	case !strings.Contains(r.Stdout, "=== RUN   "+t.Name()+"\n"):
		t.Fatalf("no rank reached %s: %v", t.Name(), r)
	}
	return r
}

// arguments makes the test binary run the named test alone.
func arguments(name string) []string {
	levels := strings.Split(name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	args := []string{runFlag + strings.Join(levels, "/"), "-test.v"}
	// Counters written to the parent's directory are merged into its coverage.
	for _, name := range []string{"test.short", "test.gocoverdir"} {
		if f := flag.Lookup(name); f != nil && f.Value.String() != f.DefValue {
			args = append(args, "-"+name+"="+f.Value.String())
		}
	}
	if os.Getenv(profileVariable) == "1" { // for the profiler's signals, and not its result
		args = append(args, "-test.cpuprofile="+os.DevNull)
	}
	return args
}

// Need returns the path of a program that the test needs. Without it the test is
// skipped, or fails if WEFTTEST_REQUIRE is 1 or "programs". The latter is for
// places where a test that needs a privilege may still skip.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		if level := os.Getenv(requireVariable); level == "1" || level == "programs" {
			t.Fatalf("%s=%s, and %v", requireVariable, level, err)
		}
		t.Skipf("the test needs %s: %v", program, err)
	}
	return path
}

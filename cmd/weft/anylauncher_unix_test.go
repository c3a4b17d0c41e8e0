//go:build unix

package main

// What ranks do by themselves, with no "weft run" to help.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/internal/report/trace/tracetest"
)

// A bareJob is processes with one output between them.
type bareJob struct {
	t     *testing.T
	ranks []*exec.Cmd

	mu     sync.Mutex // guards output
	output strings.Builder
}

func (j *bareJob) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.Write(p)
}

func (j *bareJob) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.String()
}

// startBare starts n processes of a program, which meet on loopback.
func startBare(t *testing.T, n int, env []string, program string, args ...string) *bareJob {
	path, address := built(t, program), proctest.FreeAddress(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	j := &bareJob{t: t}
	for rank := range n {
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Env = slices.Concat(os.Environ(), []string{
			"GORACE=atexit_sleep_ms=0 halt_on_error=1", "WEFT_SECRET=" + t.Name(),
			"WEFT_ADDR=" + address, fmt.Sprint("WEFT_SIZE=", n), fmt.Sprint("WEFT_RANK=", rank),
		}, env)
		cmd.Stdout, cmd.Stderr = j, j
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the context kills it, unless the test has waited
		j.ranks = append(j.ranks, cmd)
	}
	return j
}

// await waits until a text has been printed n times.
func (j *bareJob) await(text string, n int) {
	j.t.Helper()
	for deadline := time.Now().Add(patience); strings.Count(j.String(), text) < n; time.Sleep(5 * time.Millisecond) {
		require.True(j.t, time.Now().Before(deadline), "want %q %d times in:\n%v", text, n, j)
	}
}

func (j *bareJob) signal(sig syscall.Signal, ranks ...int) {
	for _, rank := range ranks {
		require.NoError(j.t, j.ranks[rank].Process.Signal(sig))
	}
}

const goesOn, timedOut = "weft: the job goes on", "weft: the job timed out"

// reportWith sends SIGQUIT until a report matches every pattern, since the ranks may not yet have got
// that far, and returns that report. Each round of signals must draw just one.
func (j *bareJob) reportWith(patterns []string, ranks ...int) string {
	j.t.Helper()
	for range 20 {
		before := strings.Count(j.String(), goesOn)
		j.signal(syscall.SIGQUIT, ranks...)
		j.await(goesOn, before+1)
		reports := strings.Split(j.String(), goesOn)
		require.Len(j.t, reports, before+2)
		last := reports[before+1]
		if !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(last) }) {
			return last
		}
	}
	require.Failf(j.t, "no report matches", "want %q in:\n%v", patterns, j)
	return ""
}

const mixedCycle = "cycle: rank 1 -> rank 2 -> rank 1"

// mixedPatterns returns those of a report on five ranks of that way to be stuck.
func (j *bareJob) mixedPatterns() []string {
	host, err := os.Hostname()
	require.NoError(j.t, err)
	patterns := []string{mixedCycle}
	for rank, lines := range map[int]string{
		2: `has waited \S+ in recv on world from rank 1, tag 0, at main.go:\d+\n +stack: main.receive at main.go:\d+, from main.mixed at .*`,
		3: `is not waiting in Weft\n +goroutine: running, in .*main.compute at main.go:\d+, from main.mixed .*`,
		4: `is not waiting in Weft\n +goroutine: chan receive, in main.mixed .*\n +goroutine: chan receive, in main.idle at main.go:\d+`,
	} {
		process := j.ranks[rank%len(j.ranks)].Process // under Local there is one
		patterns = append(patterns, fmt.Sprintf(`\n  rank %d %s\n +process: pid %d on %s\n`, rank, lines, process.Pid, host))
	}
	return patterns
}

func (j *bareJob) checkMixed() {
	for _, pattern := range j.mixedPatterns() {
		assert.Regexp(j.t, pattern, j.String())
	}
}

func TestQuitToAnyRanksGivesOneReport(t *testing.T) {
	t.Parallel()
	j := startBare(t, 5, nil, "stuck", "mixed")
	j.await("ready", 5)
	j.reportWith(j.mixedPatterns(), 3)
	j.reportWith(j.mixedPatterns(), 4, 3, 2, 1, 0)
	j.reportWith(j.mixedPatterns(), 4)
}

func TestAnAwaitedNonBlockingCollectiveIsReportedOnce(t *testing.T) {
	t.Parallel()
	j := startBare(t, 2, nil, "stuck", "ibarrier")
	j.await("ready", 2)
	report := j.reportWith([]string{"cycle: rank 0 -> rank 1 -> rank 0", `barrier on world, at main.go:\d+`}, 0)
	assert.Equal(t, 1, strings.Count(report, "in barrier on world"), report)
}

// Rank 0 would be the first to report, and also holds the addresses.
func TestAStoppedRankIsNamed(t *testing.T) {
	t.Parallel()
	j := startBare(t, 6, nil, "stuck", "mixed")
	j.await("ready", 6)
	j.signal(syscall.SIGSTOP, 0)
	report := j.reportWith([]string{"rank 0 does not answer", mixedCycle}, 0, 1, 2, 3, 4, 5)
	assert.Regexp(t, fmt.Sprintf(`stopped\n +process: pid %d on`, j.ranks[0].Process.Pid), report)
	assert.Equal(t, 1, strings.Count(report, "does not answer"), report)
}

// timeOut returns a job that has timed out, or soon will, after its ranks became ready. Prepare
// follows that moment.
func timeOut(t *testing.T, start func(timeout string) *bareJob, ranks int, prepare func(*bareJob)) (j *bareJob) {
	built(t, "stuck")                                                          // which must not count as a slow start
	for _, limit := range []time.Duration{3 * time.Second, 30 * time.Second} { // the second is for a busy machine
		began := time.Now()
		j = start(fmt.Sprint("WEFT_TIMEOUT=", limit))
		for strings.Count(j.String(), "ready") < ranks && time.Since(began) < limit {
			time.Sleep(5 * time.Millisecond)
		}
		if time.Since(began) < limit/2 {
			prepare(j)
			return j
		}
	}
	require.Fail(t, "the ranks are slow to start", j.String())
	return nil
}

func TestTimeoutWithDeadAndStoppedRanks(t *testing.T) {
	t.Parallel()
	var dir string
	j := timeOut(t, func(timeout string) *bareJob {
		dir = t.TempDir()
		return startBare(t, 6, []string{timeout, "WEFT_KEEP_GOING=1", "WEFT_TRACE=" + dir, "WEFT_PROFILE=" + dir}, "stuck", "mixed")
	}, 6, func(j *bareJob) {
		j.signal(syscall.SIGKILL, 0)
		j.signal(syscall.SIGSTOP, 5)
	})
	for _, cmd := range j.ranks[1:5] {
		assert.Equal(t, 124, wait(t, cmd), j)
	}
	assert.Equal(t, 1, strings.Count(j.String(), "weft: "), j)
	for _, text := range []string{timedOut, "rank 0 has failed: ", "rank 5 does not answer", mixedCycle} {
		assert.Contains(t, j.String(), text)
	}
	j.checkMixed()

	timeline, warnings := mergeTrace(t, dir)
	assert.Equal(t, "weft: warning: the trace of rank 0 and rank 5 is truncated, as when a rank is killed or is still running\n", warnings)
	receives := timeline.Named("recv")
	require.Len(t, receives, 2)
	assert.Equal(t, tracetest.Args{Team: "world", Peer: 2, Failure: "unfinished"}, receives[0].Args)
	profiles, err := filepath.Glob(filepath.Join(dir, "*.pprof"))
	require.NoError(t, err)
	assert.Len(t, profiles, 2*4)
}

// These ranks have no launcher that could end them, and no store.
func TestTimeoutAfterAllgatherWithEncryption(t *testing.T) {
	t.Parallel()
	j := timeOut(t, func(timeout string) *bareJob {
		return startBare(t, 5, []string{timeout, "WEFT_FABRIC=tcp", "WEFT_ENCRYPT=1"}, "stuck", "mixed", t.TempDir())
	}, 5, func(*bareJob) {})
	for _, cmd := range j.ranks {
		assert.Equal(t, 124, wait(t, cmd), j)
	}
	assert.Equal(t, 1, strings.Count(j.String(), "weft: "), j)
	j.checkMixed()
}

func TestTimeoutInInit(t *testing.T) {
	t.Parallel()
	j := startBare(t, 1, []string{"WEFT_SIZE=2", "WEFT_TIMEOUT=50ms"}, "stuck", "ring")
	assert.Equal(t, 124, wait(t, j.ranks[0]))
	assert.Regexp(t, `^weft: the job timed out after 50ms, while this rank \(pid \d+ on .*\) was still in Init\n$`, j.String())
}

func TestAJobThatEndsJustAfterItsReportHasStillTimedOut(t *testing.T) {
	t.Parallel()
	j := timeOut(t, func(timeout string) *bareJob { return startBare(t, 1, []string{timeout}, "stuck", "until interrupted") }, 1, func(*bareJob) {})
	j.await(timedOut, 1)
	j.signal(syscall.SIGINT, 0)
	assert.Equal(t, 124, wait(t, j.ranks[0]), j)
}

func TestARankInInitSurvivesQuit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := startBare(t, 1, []string{"WEFT_SIZE=2"}, "stuck", "ring", dir)
	require.Eventually(t, func() bool {
		written, _ := os.ReadDir(dir) // by its first allgather
		return len(written) > 0
	}, patience, 5*time.Millisecond)
	for n := 1; n <= 2; n++ {
		j.signal(syscall.SIGQUIT, 0)
		j.await("\n", n)
		require.Regexp(t, fmt.Sprintf(`^(%s; this rank \(pid \d+ on .*\) is still in Init\n){%d}$`, goesOn, n), j.String())
	}
}

func TestLocalGivesTheSameReport(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := startBare(t, 1, []string{"WEFT_TRACE=" + dir}, "stuck", "mixed", "5")
	j.await("ready", 5)
	j.reportWith(j.mixedPatterns(), 0)
	timeline, _ := mergeTrace(t, dir)
	assert.Len(t, timeline.Ranks, 5)
}

func TestTheReportOfALargeJobIsShort(t *testing.T) {
	t.Parallel()
	n := 1000
	if hasRaceDetector() { // which would take 800 MB
		n = 100
	}
	j := startBare(t, 1, nil, "stuck", "ring", fmt.Sprint(n))
	j.await("ready", n)
	report := j.reportWith([]string{fmt.Sprintf("-> rank %d -> rank 0", n-1)}, 0)
	assert.Contains(t, report, fmt.Sprintf("each of rank 2 to rank %d is much like rank 0", n-1))
	assert.Less(t, strings.Count(report, "\n"), 12, report)
}

func TestLocalFailsAtATimeout(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"ring", "deaf ring"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			j := timeOut(t, func(timeout string) *bareJob { return startBare(t, 1, []string{timeout}, "stuck", way, "3") }, 3, func(*bareJob) {})
			assert.Zero(t, wait(t, j.ranks[0]))
			assert.Equal(t, 1, strings.Count(j.String(), timedOut))
			assert.Regexp(t, `cycle: rank 0 -> rank 1 -> rank 2 -> rank 0\ntrue the job timed out after \S+ \(WEFT_TIMEOUT\)`, j.String())
		})
	}
}

// In each, rank 1 waits in a collective for rank 0, which waits on rank 1's library or handlers.
func TestACycleNeedsACallOfThePeer(t *testing.T) {
	for way, c := range map[string]struct {
		shown string
		cycle bool
	}{
		"get":           {"in get on world from rank 1", false},
		"post":          {"in post on world to rank 1", false},
		"no handler":    {"a post on world from rank 0, whose id 0 has no handler", true},
		"stuck handler": {"from main.stuckHandler", true},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			j := startBare(t, 2, []string{"WEFT_FABRIC=tcp", "WEFT_SHM=0"}, "stuck", way)
			j.await("ready", 2)
			patterns := []string{c.shown, "not called yet by rank 0"}
			if c.cycle {
				j.reportWith(append(patterns, "cycle"), 0)
			} else {
				assert.NotContains(t, j.reportWith(patterns, 0), "cycle")
			}
		})
	}
}

func TestProfiles(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	for _, n := range []int{3, 2} {
		j := startBare(t, n, []string{"WEFT_PROFILE=" + dir}, "traffic")
		for _, cmd := range j.ranks {
			require.Zero(t, wait(t, cmd), j)
		}
		assert.Equal(t, n == 2, strings.Contains(j.String(), "files of an earlier job"), j)
	}
	for kind, want := range map[string]string{"cpu": "Type: cpu", "heap": "main.main"} {
		files, err := filepath.Glob(filepath.Join(dir, kind+".[012].pprof"))
		require.NoError(t, err)
		require.Len(t, files, 3)
		out, err := exec.Command("go", append([]string{"tool", "pprof", "-top", "-sample_index=1"}, files...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Contains(t, string(out), want)
	}
}

func TestADirectoryThatCannotBeMadeFailsInit(t *testing.T) {
	for _, name := range []string{"WEFT_TRACE", "WEFT_PROFILE"} {
		j := startBare(t, 1, []string{name + "=" + filepath.Join(os.DevNull, "below")}, "traffic")
		assert.Equal(t, 1, wait(t, j.ranks[0]))
		assert.Equal(t, "weft: init: "+name+": mkdir /dev/null: not a directory\n", j.String())
	}
}

func TestTheSettingWorksUnderRun(t *testing.T) {
	t.Parallel()
	got := finish(t, weft(t, "run", "-n", "1", built(t, "stuck"), "ring"), "WEFT_TIMEOUT=1s")
	assert.Equal(t, 124, got.status)
	assert.Equal(t, 1, strings.Count(got.stderr, timedOut), got.stderr)
	assert.Equal(t, 1, strings.Count(got.stderr, "weft: "), got.stderr)

	got = finish(t, weft(t, "run", "-n", "2", "sleep", "5"), "WEFT_TIMEOUT=100ms")
	assert.Equal(t, 124, got.status)
	assert.Regexp(t, "rank 0 has not (called Init|been started)", got.stderr)

	// The flag takes its place.
	assert.Equal(t, outcome{}, finish(t, weft(t, "run", "-n", "2", "-timeout", "1h", built(t, "traffic")), "WEFT_TIMEOUT=1ns"))
}

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

func TestRunRefusesBeforeStarting(t *testing.T) {
	for _, c := range []struct{ flags, env, want string }{
		{"", "", "give the number of ranks"},
		{"-n 0", "", `"0" for flag -n: want a number of ranks from 1 to 4096`},
		{"-n -2", "", `"-2" for flag -n`},
		{"-np four", "", `"four" for flag -np`},
		{"-n 99999999999999999999", "", "from 1 to 4096"},
		{"-n 2 -fabric ib", "", `"ib" for flag -fabric: want loopback, shm`},
		{"-n 2 -fabric loopback", "", "use -fabric shm"},
		{"-n 2", "WEFT_FABRIC=Loopback", "use -fabric shm"},
		{"-n 2", "WEFT_SPIN=fast", `WEFT_SPIN="fast"`},
		{"-n 2 -timeout 5", "", "add a unit"},
		{"-n 2 -tags ucx", "", "already built"},
		{"-n 2 -tolerate -1", "", "not negative"},
		{"-n 2 -race", "", "-race is for Go code"},
		{"-n 2 -output run.go/logs", "", "-output: mkdir run.go"},
		{"-mpmd -n 1 :", "", "part 1 has no program"},
		{"-mpmd -n 1 a : -n 2 :", "", "part 2 has no program"},
		{"-mpmd -n 1 a :", "", "give each program its number of ranks"},
		{"-mpmd -n 1 a : -n 1 -label", "", "only -n may follow"},
		{"-mpmd -n 4096 a : -n 1", "", "more than 4096 ranks together"},
		{"-n 2 -hosts a", "", "-hosts"},
	} {
		args := append(strings.Fields("run "+c.flags), built(t, "rank"), "hello")
		got := finish(t, weft(t, args...), strings.Fields(c.env)...)
		assert.Equal(t, statusUsage, got.status, c)
		assert.Contains(t, got.stderr, c.want)
		assert.Empty(t, got.stdout)
	}
}

func TestRunJoinsRanks(t *testing.T) {
	got := finish(t, weft(t, "run", "-np", "2", "-label", built(t, "rank"), "hello", "-n", "a b", ""), "WEFT_SPINN=1")
	assert.Zero(t, got.status)
	assert.Equal(t, []string{
		`[0] 0 of 2 under weft run: ["-n" "a b" ""]`,
		`[1] 1 of 2 under weft run: ["-n" "a b" ""]`,
	}, sortedLines(got.stdout))
	assert.Equal(t, "weft: warning: unknown setting WEFT_SPINN is ignored; did you mean WEFT_SPIN?\n", got.stderr)
}

func TestRunSeveralPrograms(t *testing.T) {
	rank := built(t, "rank")
	words := []string{"-n", "1", rank, "hello", "a", ":", "-np", "2", "./testdata/rank", "hello", "-n", "b"}
	got := finish(t, weft(t, append([]string{"run", "-mpmd"}, words...)...))
	assert.Equal(t, outcome{}, outcome{status: got.status, stderr: got.stderr})
	assert.Equal(t, []string{
		`0 of 3 under weft run: ["a"]`,
		`1 of 3 under weft run: ["-n" "b"]`,
		`2 of 3 under weft run: ["-n" "b"]`,
	}, sortedLines(got.stdout))

	got = finish(t, weft(t, append([]string{"run"}, words...)...))
	assert.Zero(t, got.status)
	assert.Contains(t, got.stdout, `0 of 1 under weft run: ["a" ":" "-np"`)
	assert.Contains(t, got.stderr, "give -mpmd")
	assert.Empty(t, finish(t, weft(t, "run", "-n", "1", rank, "hello", ":", "x", "-n", ":")).stderr)
}

func TestRunWritesOutputToFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "job logs")
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(text)
	}
	got := finish(t, weft(t, "run", "-n", "2", "-keep-going", "-output", dir, built(t, "rank"), "absent"))
	assert.Empty(t, got.stdout)
	assert.Contains(t, got.stderr, "weft: rank 1 finished while")
	assert.Contains(t, read("0.err"), "bootstrap barrier")

	assert.Equal(t, outcome{}, finish(t, weft(t, "run", "-n", "2", "-output", dir, built(t, "rank"), "hello")))
	assert.Equal(t, "1 of 2 under weft run: []\n", read("1.out"))
	assert.Empty(t, read("0.err"))
}

func TestRunChecksEveryOutputFileFirst(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "1.err"), 0o777))
	got := finish(t, weft(t, "run", "-n", "2", "-output", dir, built(t, "rank"), "hello"))
	assert.Equal(t, statusUsage, got.status)
	assert.Regexp(t, `-output: .*1\.err`, got.stderr)
}

func TestRunReportsTheCause(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		report string
	}{
		{"abort 42", 42, "rank 1 aborted the job with code 42"},
		{"abort 0", 1, "rank 1 aborted"},
		{"abort 256", 1, "rank 1 aborted"},
		{"unclosed", 1, "rank 1 exited with status 0 after joining the job"},
		{"absent", 1, "rank 1 finished while other ranks were waiting"},
	} {
		for _, keepGoing := range []string{"-keep-going=false", "-keep-going"} {
			args := append([]string{"run", "-n", "4", keepGoing, built(t, "rank")}, strings.Fields(c.args)...)
			got := finish(t, weft(t, args...))
			assert.Equal(t, c.status, got.status, args)
			assert.Contains(t, got.stderr, "weft: "+c.report, args)
		}
	}
}

func TestRunTolerates(t *testing.T) {
	for _, c := range []struct {
		tolerate, fates string // what each rank does, as testdata/rank has it
		succeeds        bool
		report          string
	}{
		{"0", "close close close", true, ""},
		{"1", "die close close", true, "rank 0"},
		{"2", "close unclosed die", true, "rank 1 exited with status 0 after joining"},
		{"0", "hang die hang", false, "-tolerate 0 allows no more deaths"},
		{"1", "die hang unclosed", false, "-tolerate 1 allows no more deaths"},
		{"2", "die close fail", false, "rank 2 exited with status 3"},
		{"2", "hang hang abort", false, "rank 2 aborted"},
	} {
		args := append([]string{"run", "-n", "3", "-tolerate", c.tolerate, built(t, "rank"), "fates"}, strings.Fields(c.fates)...)
		got := finish(t, weft(t, args...))
		assert.Equal(t, c.succeeds, got.status == 0, "%v: %v", c, got)
		assert.Contains(t, got.stderr, c.report, c)
	}
}

// Rank 0 exits because its Init has failed, which is no death.
func TestRunToleratesNoJobThatNeverStarted(t *testing.T) {
	got := finish(t, weft(t, "run", "-n", "2", "-tolerate", "2", built(t, "rank"), "absent"))
	assert.Equal(t, 1, got.status, got)
}

func TestRunServesMPICH(t *testing.T) {
	program := filepath.Join(t.TempDir(), "allreduce")
	out, err := exec.Command(proctest.Need(t, "mpicc.mpich"), "-o", program, "testdata/allreduce.c").CombinedOutput()
	require.NoError(t, err, "%s", out)

	const noNetwork = "UCX_TLS=self,sm"
	got := finish(t, weft(t, "run", "-n", "3", program), noNetwork)
	assert.Zero(t, got.status, got.stderr)
	assert.Subset(t, sortedLines(got.stdout), []string{"0 of 3: 3", "1 of 3: 3", "2 of 3: 3"})

	got = finish(t, weft(t, "run", "-n", "3", program, "9"), noNetwork)
	assert.Equal(t, 9, got.status)
	assert.Contains(t, got.stderr, "weft: rank 1 aborted the job with code 9")
}

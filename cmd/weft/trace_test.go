package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/report/trace/tracetest"
)

func readTrace(t *testing.T, file string) tracetest.Timeline {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return tracetest.Parse(t, data)
}

// mergeTrace returns the timeline of a directory, and the warnings of "weft trace".
func mergeTrace(t *testing.T, dir string) (tracetest.Timeline, string) {
	file := filepath.Join(t.TempDir(), "merged.json")
	got := finish(t, weft(t, "trace", "-o", file, dir))
	require.Zero(t, got.status, got.stderr)
	return readTrace(t, file), got.stderr
}

// checkTraffic checks the timeline of three ranks of that program.
func checkTraffic(t *testing.T, timeline tracetest.Timeline) {
	assert.Equal(t, []int{0, 1, 2}, timeline.Ranks)
	for _, a := range timeline.Arrows { // every message of the program has a size of its own
		from, to := a.From.Args, a.To.Args
		require.Contains(t, []string{"send received", "send claim", "send discard", "send recv", "post handler"}, a.From.Name+" "+a.To.Name)
		require.Equal(t, [5]int{a.From.Rank, from.Peer, from.Tag, from.Handler, from.Bytes}, [5]int{to.Peer, a.To.Rank, to.Tag, to.Handler, to.Bytes})
	}
	const messages, posts = 3 * (1500 + 3), 3 * 2
	assert.Len(t, timeline.Arrows, messages+posts)
	for name, want := range map[string]int{
		"send": messages, "claim": 3, "discard": 3, "post": posts, "handler": posts,
		"put": 3, "get": 6, "atomic": 3, "accumulate": 3, "fence": 3, "lock": 3, "unlock": 3,
		"allreduce": 3, "split": 3, "team made": 3, "team destroyed": 3, "close": 3,
	} {
		assert.Len(t, timeline.Named(name), want, name)
	}
	for _, put := range timeline.Named("put") {
		assert.Equal(t, tracetest.Args{Team: "world", Peer: (put.Rank + 1) % 3, Offset: 1, Bytes: 16}, put.Args)
	}
}

// Windows are mapped on the first fabric, and reached by messages on the second.
func TestTrace(t *testing.T) {
	for _, env := range [][]string{nil, {"WEFT_FABRIC=tcp", "WEFT_SHM=0"}} {
		t.Run(fmt.Sprint(env), func(t *testing.T) {
			t.Parallel()
			file, dir := filepath.Join(t.TempDir(), "a trace.json"), filepath.Join(t.TempDir(), "a directory")
			run := weft(t, "run", "-n", "3", "-trace", file, built(t, "traffic"))
			require.Equal(t, outcome{}, finish(t, run, append(env, "WEFT_TRACE="+dir)...))
			checkTraffic(t, readTrace(t, file))
			timeline, warnings := mergeTrace(t, dir)
			assert.Empty(t, warnings)
			checkTraffic(t, timeline)
		})
	}
}

func TestTraceLeavesOutAnEarlierRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, n := range []string{"3", "2"} {
		require.Equal(t, outcome{}, finish(t, weft(t, "run", "-n", n, built(t, "traffic")), "WEFT_TRACE="+dir))
	}
	timeline, warnings := mergeTrace(t, dir)
	assert.Equal(t, []int{0, 1}, timeline.Ranks)
	assert.Regexp(t, `^weft: warning: .* left out an earlier run's files for rank 2\n$`, warnings)
}

func TestTraceRefusals(t *testing.T) {
	const fixture = "../../internal/report/trace/testdata/version1"
	dir := t.TempDir()
	kept := filepath.Join(dir, "kept.json")
	require.NoError(t, os.WriteFile(kept, []byte("kept"), 0o600))
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{fixture}, statusUsage, "give the output"},
		{[]string{"-o", kept}, statusUsage, "give the output"},
		{[]string{"-o", filepath.Join(dir, "trace.0.jsonl"), fixture}, statusUsage, "choose another name"},
		{[]string{"-o", kept, dir}, 1, "has no trace"},
		{[]string{"-o", kept, filepath.Join(dir, "absent")}, 1, "absent"},
		{[]string{"-o", filepath.Join(dir, "absent", "a.json"), fixture}, 1, "a.json"},
	} {
		got := finish(t, weft(t, append([]string{"trace"}, c.args...)...))
		assert.Equal(t, c.status, got.status, c.args)
		assert.Contains(t, got.stderr, c.want)
	}
	text, err := os.ReadFile(kept)
	require.NoError(t, err)
	assert.Equal(t, "kept", string(text))
}

func TestTraceOfAJobThatFails(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "trace.json")
	assert.Equal(t, 1, finish(t, weft(t, "run", "-n", "2", "-trace", file, built(t, "mistakes"), "tag")).status)
	assert.True(t, slices.ContainsFunc(readTrace(t, file).Named("recv"), func(s tracetest.Slice) bool {
		return s.Rank == 0 && s.Args.Tag == 7 && s.Args.Failure != ""
	}))
}

func TestTraceFileThatCannotBeMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "absent", "trace.json")
	got := finish(t, weft(t, "run", "-n", "1", "-trace", file, built(t, "traffic")))
	assert.Equal(t, statusUsage, got.status)
	assert.Contains(t, got.stderr, file)
}

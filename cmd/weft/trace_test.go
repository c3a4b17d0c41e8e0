package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A traceRecord is an element of a file in Chrome's trace format.
type traceRecord struct {
	Ph, Name     string
	Pid, Tid, ID int
	Ts, Dur      float64
	Args         struct {
		Name, Team, Failure string
		Peer, Tag, Bytes    int
	}
}

func readTrace(t *testing.T, file string) []traceRecord {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var trace struct{ TraceEvents []traceRecord }
	require.NoError(t, json.Unmarshal(data, &trace))
	return trace.TraceEvents
}

func TestTrace(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "a trace.json")
	require.Equal(t, outcome{}, finish(t, weft(t, "run", "-n", "3", "-trace", file, built(t, "traffic"))))
	records := readTrace(t, file)

	type track struct{ pid, tid int }
	tracks, counts := map[track][]traceRecord{}, map[string]int{}
	for _, r := range records {
		counts[r.Ph+" "+r.Name+r.Args.Name]++
		if r.Ph == "X" {
			tracks[track{r.Pid, r.Tid}] = append(tracks[track{r.Pid, r.Tid}], r)
		}
	}
	const half = 0.0005 // of a nanosecond, against rounding
	for _, track := range tracks {
		slices.SortFunc(track, func(a, b traceRecord) int { return int((a.Ts - b.Ts) / half) })
	}
	enclosing := func(end traceRecord) traceRecord {
		on := tracks[track{end.Pid, end.Tid}]
		i, _ := slices.BinarySearchFunc(on, end.Ts+half, func(r traceRecord, ts float64) int { return int((r.Ts - ts) / half * 4) })
		require.Positive(t, i)
		require.Less(t, end.Ts+half, on[i-1].Ts+on[i-1].Dur)
		return on[i-1]
	}

	// Every message of the program has a size of its own.
	sends := map[int]traceRecord{}
	for _, r := range records {
		switch r.Ph {
		case "s":
			sends[r.ID] = enclosing(r)
		case "f":
			send, recv := sends[r.ID], enclosing(r)
			require.Equal(t, "send", send.Name)
			require.Equal(t, [4]int{send.Pid, send.Args.Peer, send.Args.Tag, send.Args.Bytes},
				[4]int{recv.Args.Peer, recv.Pid, recv.Args.Tag, recv.Args.Bytes})
		}
	}
	const messages = 3 * (1500 + 3)
	for name, want := range map[string]int{
		"M process_namerank 2": 1, "X send": messages, "s message": messages, "f message": messages, "X claim": 3, "X discard": 3,
		"X allreduce": 3, "X split": 3, "X team made": 3, "X team destroyed": 3, "X close": 3,
	} {
		assert.Equal(t, want, counts[name], name)
	}
}

func TestTraceOfAJobThatFails(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "trace.json")
	assert.Equal(t, 1, finish(t, weft(t, "run", "-n", "2", "-trace", file, built(t, "mistakes"), "tag")).status)
	assert.True(t, slices.ContainsFunc(readTrace(t, file), func(r traceRecord) bool {
		return r.Name == "recv" && r.Pid == 0 && r.Args.Tag == 7 && r.Args.Failure != ""
	}))
}

func TestTraceFileThatCannotBeMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "absent", "trace.json")
	got := finish(t, weft(t, "run", "-n", "1", "-trace", file, built(t, "traffic")))
	assert.Equal(t, statusUsage, got.status)
	assert.Contains(t, got.stderr, file)
}

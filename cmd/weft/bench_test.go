package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cmd/weft/internal/bench"
)

func TestBenchRunsEverything(t *testing.T) {
	got := finish(t, weft(t, "bench", "-n", "3", "-time", "1ns", "-sizes", "4k"))
	require.Zero(t, got.status, got.stderr)
	assert.Empty(t, got.stderr)
	for _, b := range bench.All {
		assert.Equal(t, 1, strings.Count(got.stdout, "\n# "+b.Name+":"), b.Name)
	}
	assert.Regexp(t, `(?m)^4 KiB +[\d.]+$`, got.stdout)
}

func TestBenchJSON(t *testing.T) {
	for fabric, args := range map[string][]string{
		"tcp":      {"bench", "-n", "3", "-fabric", "TCP"},
		"loopback": {"bench", "-n", "3", "-fabric", "loopback"},
		"fallback": {"run", "-n", "3", "-fabric", "fallback", built(t, "weft"), "bench"},
	} {
		got := finish(t, weft(t, append(args, "-json", "-time", "1ms", "-run", "rate", "-sizes", "1K-2K")...))
		require.Zero(t, got.status, got.stderr)
		var report bench.Report
		require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
		for i, f := range report.Figures {
			assert.Positive(t, f.Value)
			report.Figures[i].Value = 0
		}
		assert.Equal(t, bench.Report{Fabric: fabric, Ranks: 3, Figures: []bench.Figure{
			{Benchmark: "rate", Bytes: 1024, Unit: "M/s"}, {Benchmark: "rate", Bytes: 2048, Unit: "M/s"},
		}}, report)
	}
}

func TestBenchProfilesTwoRanks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cpu")
	got := finish(t, weft(t, "bench", "-n", "3", "-time", "1ms", "-run", "barrier", "-cpuprofile", path))
	require.Zero(t, got.status, got.stderr)
	for _, name := range []string{path, path + ".1"} {
		profile, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.NotEmpty(t, profile)
	}
	assert.NoFileExists(t, path+".2")
}

func TestBenchRefusesOnce(t *testing.T) {
	for args, want := range map[string]string{
		"-run speed":   `no benchmark "speed"`,
		"-run idle":    "more than 2 ranks",
		"-sizes 8,1X":  `"1X": want a size`,
		"-time 5":      "add a unit",
		"-time 0s":     "must be positive",
		"-n 1":         "at least 2 ranks",
		"-fabric ugni": "-tags ugni",
		"latency":      `unexpected argument "latency"`,
	} {
		got := finish(t, weft(t, strings.Fields("bench "+args)...))
		assert.Equal(t, statusUsage, got.status, args)
		assert.Equal(t, 1, strings.Count(got.stderr, want), got.stderr)
	}
}

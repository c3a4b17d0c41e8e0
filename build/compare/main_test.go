package main

import (
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

func quick(only string) options {
	return options{rounds: 1, time: time.Millisecond, only: regexp.MustCompile(only), fabric: "shm"}
}

func TestBothProgramsMeasureEveryKindOfRow(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("shm needs Linux")
	}
	proctest.Need(t, "mpicc.openmpi")
	// The large sizes and jobs add time, and no code.
	opt := quick(`8 B$|barrier$|flush|fetch|match|blocked|64 cells|face|column|accumulate|split$|shm sendrecv|shm bandwidth, 1 MiB`)
	rows, err := opt.rows()
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, compare(t.Context(), opt, &out, io.Discard))
	assert.Contains(t, out.String(), "Open MPI")
	assert.Contains(t, out.String(), runtime.Version())
	assert.Contains(t, out.String(), "ns a cache line")
	for _, r := range rows {
		if r == sized(pair("shm"), "latency", 8) {
			continue // with one round, each of its two lines may lack a figure
		}
		figure := `\| +[\d.]+ ` + r.unit() + ` `
		assert.Regexp(t, r.fabric+` +\| `+regexp.QuoteMeta(r.label)+` +\| \w+ +`+figure+figure, out.String())
	}
}

func TestBothProgramsMeasureEveryCollective(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("shm needs Linux")
	}
	proctest.Need(t, "mpicc.openmpi")
	opt := quick(`, (8 B|1 KiB)$`)
	opt.collectives, opt.step = true, 4
	var out strings.Builder
	require.NoError(t, compare(t.Context(), opt, &out, io.Discard))
	assert.Regexp(t, fmt.Sprintf(`\| 1 KiB (\| +[\d.]+( [nm])? ){%d}\|\n`, len(sizedCollectives)), out.String())
}

func TestBadOptions(t *testing.T) {
	for want, change := range map[string]func(*options){
		"-rounds 0":      func(o *options) { o.rounds = 0 },
		"-time 0s":       func(o *options) { o.time = 0 },
		`-fabric "ucx"`:  func(o *options) { o.fabric = "ucx" },
		"-plot needs":    func(o *options) { o.plot = "a.svg" },
		"-fabric needs":  func(o *options) { o.fabric = "tcp" },
		"go together":    func(o *options) { o.sweep, o.placements = true, []placement{{4, 4}} },
		"-step 1":        func(o *options) { o.collectives, o.step = true, 1 },
		"matches no row": func(o *options) { o.only = regexp.MustCompile("speed") },
	} {
		opt := quick("")
		change(&opt)
		assert.ErrorContains(t, compare(t.Context(), opt, io.Discard, io.Discard), want)
	}
}

package main

import (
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
	opt := quick(`8 B$|barrier$|flush|fetch|match|blocked|64 cells|face|column|accumulate|split$|64 B$|gather, 64 KiB$|shm sendrecv|shm reducescatter, 1 MiB$|shm bandwidth, 1 MiB`)
	rows, err := opt.rows()
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, compare(t.Context(), opt, &out, io.Discard))
	assert.Contains(t, out.String(), "Open MPI")
	assert.Contains(t, out.String(), runtime.Version())
	for _, r := range rows {
		figure := `\| +[\d.]+ ` + r.unit() + ` `
		assert.Regexp(t, r.fabric+` +\| `+regexp.QuoteMeta(r.label)+` +`+figure+figure, out.String())
	}
}

func TestBadOptions(t *testing.T) {
	for want, change := range map[string]func(*options){
		"-rounds 0":      func(o *options) { o.rounds = 0 },
		"-time 0s":       func(o *options) { o.time = 0 },
		`-fabric "ucx"`:  func(o *options) { o.fabric = "ucx" },
		"-plot needs":    func(o *options) { o.plot = "a.svg" },
		"-fabric needs":  func(o *options) { o.fabric = "tcp" },
		"go together":    func(o *options) { o.sweep, o.placements = true, []placement{{4, 4}} },
		"matches no row": func(o *options) { o.only = regexp.MustCompile("speed") },
	} {
		opt := quick("")
		change(&opt)
		assert.ErrorContains(t, compare(t.Context(), opt, io.Discard, io.Discard), want)
	}
}

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/proctest"
)

// This is the manual's recipe. Rank 0 stops once it has joined the job, while the others wait for it.
func TestOneRankUnderADebugger(t *testing.T) {
	gdb, rank := proctest.Need(t, "gdb"), built(t, "rank")
	cmd := weft(t, "run", "-mpmd", "-n", "1", gdb, "-q", "--args", rank, "hello", ":", "-n", "2", rank, "hello")
	cmd.Stdin = strings.NewReader("break fmt.Fprintf\nrun\nbacktrace\ndelete 1\ncontinue\n")
	got := finish(t, cmd)
	assert.Zero(t, got.status, got)
	assert.Regexp(t, `(?s)Breakpoint 1, .*main\.main.*0 of 3 under weft run`, got.stdout)
}

package stress

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// sized returns the count for this run: under -short, by default, or at full size.
func sized(short, usual, full int) int {
	switch {
	case os.Getenv("WEFTTEST_BIG") == "1":
		return full
	case testing.Short():
		return short
	}
	return usual
}

// eachSeed runs f as a subtest for seeds 1 to n, or for WEFTTEST_SEED alone.
func eachSeed(t *testing.T, n int, f func(t *testing.T, seed uint64)) {
	first, last := uint64(1), uint64(n)
	if text := os.Getenv("WEFTTEST_SEED"); text != "" {
		seed, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		require.NoError(t, err, "WEFTTEST_SEED")
		first, last = seed, seed
	}
	for seed := first; seed <= last; seed++ {
		if !t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { f(t, seed) }) && !proctest.IsRank() {
			t.Logf("to repeat it, set WEFTTEST_SEED=%d", seed)
		}
	}
}

func join(t *testing.T, fabric string) *comm.Job {
	t.Helper()
	job, err := comm.Init(t.Context(), comm.WithFabric(fabric))
	require.NoError(t, err)
	return job
}

// A board is a directory where ranks leave notes for each other and for the test
// that started them, without the help of the fabric.
type board string

const boardVariable = "WEFTTEST_BOARD"

// openBoard makes a board, or in a rank returns the one that its test made.
func openBoard(t *testing.T) board {
	if !proctest.IsRank() {
		t.Setenv(boardVariable, t.TempDir())
	}
	return board(os.Getenv(boardVariable))
}

func (b board) path(topic string, rank int) string {
	return filepath.Join(string(b), fmt.Sprint(topic, "-", rank))
}

// write leaves a note, which appears whole or not at all.
func (b board) write(t require.TestingT, topic string, rank int, values ...any) {
	path := b.path(topic, rank)
	require.NoError(t, os.WriteFile(path+".new", fmt.Appendln(nil, values...), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

func (b board) has(topic string, rank int) bool {
	_, err := os.Stat(b.path(topic, rank))
	return err == nil
}

func (b board) await(topic string, rank int) {
	for !b.has(topic, rank) {
		time.Sleep(time.Millisecond)
	}
}

func (b board) read(t require.TestingT, topic string, rank int) []string {
	text, err := os.ReadFile(b.path(topic, rank))
	require.NoError(t, err)
	return strings.Fields(string(text))
}

func (b board) number(t require.TestingT, topic string, rank int) int64 {
	n, err := strconv.ParseInt(b.read(t, topic, rank)[0], 10, 64)
	require.NoError(t, err)
	return n
}

// exitOnFailure is a test for any goroutine of a rank: a failure ends the process.
type exitOnFailure struct{}

func (exitOnFailure) Errorf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (exitOnFailure) FailNow()                          { os.Exit(3) }

package launch_test

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// A rank's child holds the rank's output, so the job ends only if it is killed.
func TestDescendantsEndWithTheirRank(t *testing.T) {
	const childVariable = "WEFTTEST_CHILD"
	switch {
	case os.Getenv(childVariable) != "":
		time.Sleep(time.Hour)
	case proctest.IsRank():
		child := exec.Command(os.Args[0], os.Args[1:]...)
		child.Env, child.Stderr = append(child.Environ(), childVariable+"=1"), os.Stderr
		require.NoError(t, child.Start())
	default:
		proctest.Run(t, 2)
	}
}

func TestFailureEndsTheOtherRanks(t *testing.T) {
	switch {
	case !proctest.IsRank():
		r := proctest.Try(t, 3, proctest.Options{})
		assert.Equal(t, 42, r.Status, r)
		assert.Contains(t, r.Stderr, "rank 1 exited with status 42")
	case os.Getenv("PMI_RANK") == "1":
		os.Exit(42)
	default:
		time.Sleep(time.Hour)
	}
}

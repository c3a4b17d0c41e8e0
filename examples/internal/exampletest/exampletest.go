// Package exampletest runs an example's program on every fabric. It imports comm
// and proctest, and is for tests alone.
package exampletest

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const (
	// outputVariable names the file in which rank 0 leaves its output.
	outputVariable = "WEFTTEST_OUTPUT"

	hangTime = 2 * time.Minute
)

// A Program is what each rank runs. Only rank 0 may write to out.
type Program = func(ctx context.Context, world *comm.Team, out io.Writer) error

// Local runs a program on loopback, and returns its output.
func Local(t *testing.T, ranks int, p Program) (string, error) {
	return local(t, "loopback", ranks, p)
}

// Everywhere passes the program's output on loopback to check. It then requires
// the very same output on each fabric under test, both under Local and across
// processes. Each process runs the calling test again, up to this call.
func Everywhere(t *testing.T, ranks int, p Program, check func(out string)) {
	t.Helper()
	var want string
	if !proctest.IsRank() {
		var err error
		want, err = Local(t, ranks, p)
		require.NoError(t, err)
		check(want)
	}
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		t.Run("local", func(t *testing.T) {
			got, err := local(t, fabric, ranks, p)
			require.NoError(t, err)
			require.Equal(t, want, got)
		})
		t.Run("processes", func(t *testing.T) {
			if proctest.IsRank() {
				rank(t, p)
				return
			}
			path := filepath.Join(t.TempDir(), "output")
			proctest.Run(t, ranks, "WEFT_FABRIC="+fabric, outputVariable+"="+path)
			got, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		})
	})
}

// rank runs a program in a process that proctest has started.
func rank(t *testing.T, p Program) {
	job, err := comm.Init(t.Context())
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, call(t.Context(), t, p, job.World(), &out))
	if job.World().Rank() == 0 {
		require.NoError(t, os.WriteFile(os.Getenv(outputVariable), []byte(out.String()), 0o666))
	}
	require.NoError(t, job.Close(t.Context()))
}

func local(t *testing.T, fabric string, ranks int, p Program) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), hangTime)
	defer cancel()
	var out strings.Builder
	err := comm.Local(ctx, ranks, func(ctx context.Context, world *comm.Team) error {
		return call(ctx, t, p, world, &out)
	}, comm.WithFabric(fabric))
	return out.String(), err
}

// call runs one rank's part, and fails the test if any but rank 0 writes.
func call(ctx context.Context, t *testing.T, p Program, world *comm.Team, out io.Writer) error {
	if world.Rank() == 0 {
		return p(ctx, world, out)
	}
	var stray strings.Builder
	err := p(ctx, world, &stray)
	if stray.Len() > 0 {
		t.Errorf("rank %d wrote %q", world.Rank(), stray.String())
	}
	return err
}

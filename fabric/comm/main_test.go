package comm_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// waitForever waits for a message that nobody sends, from a rank that lives.
func waitForever(ctx context.Context, world *comm.Team) error {
	_, err := comm.Recv[byte](ctx, world, nil, world.Rank(), 99)
	return err
}

// failOnRankOne returns a body in which the other ranks never end by themselves.
func failOnRankOne(fail func(world *comm.Team) error) comm.Body {
	return func(ctx context.Context, world *comm.Team) error {
		if err := comm.Barrier(ctx, world); err == nil && world.Rank() == 1 {
			return fail(world)
		}
		return waitForever(ctx, world)
	}
}

func explode(*comm.Team) error { panic("out of cheese") }

func abortWith(code int) func(*comm.Team) error {
	return func(world *comm.Team) error {
		world.Job().Abort(code)
		panic("Abort has returned")
	}
}

func TestMainEndsTheJob(t *testing.T) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		for name, c := range map[string]struct {
			fail   func(*comm.Team) error
			status int
			says   []string
		}{
			"error":     {func(*comm.Team) error { return errors.New("100% wrong") }, 1, []string{"rank 1: 100% wrong"}},
			"panic":     {explode, 2, []string{"panic: out of cheese", "comm_test.explode", "rank 1"}},
			"Goexit":    {func(*comm.Team) error { runtime.Goexit(); return nil }, 1, []string{"rank 1", "Goexit"}},
			"Exit":      {func(*comm.Team) error { os.Exit(0); return nil }, 1, []string{"rank 1"}},
			"Abort-7":   {abortWith(7), 7, []string{"rank 1"}},
			"Abort-0":   {abortWith(0), 1, []string{"rank 1"}},
			"Abort-256": {abortWith(256), 1, []string{"rank 1"}},
		} {
			t.Run(name, func(t *testing.T) {
				if proctest.IsRank() {
					comm.Main(failOnRankOne(c.fail), comm.WithFabric(fabric))
				}
				r := proctest.Try(t, 3, proctest.Options{})
				require.Equal(t, c.status, r.Status, r)
				for _, text := range c.says {
					require.Contains(t, r.Stderr, text)
				}
			})
		}
	})
}

func TestMainSucceeds(t *testing.T) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if proctest.IsRank() {
			comm.Main(func(ctx context.Context, world *comm.Team) error {
				fmt.Println("rank", world.Rank(), "of", world.Size(), "on", world.Job().FabricName())
				return nil
			})
			t.Fatal("Main has returned")
		}
		r := proctest.Try(t, 3, proctest.Options{Env: []string{"WEFT_FABRIC=" + fabric}})
		require.Zero(t, r.Status, r)
		require.Empty(t, r.Stderr)
		for rank := range 3 {
			require.Contains(t, r.Stdout, fmt.Sprintf("[%d] rank %[1]d of 3 on %s\n", rank, fabric))
		}
	})
}

func TestPanicWithCloseDeferred(t *testing.T) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if proctest.IsRank() {
			job := joinJob(t, fabric)
			defer job.Close(context.Background()) //nolint:errcheck // as programs write it
			t.Fatal(failOnRankOne(explode)(t.Context(), job.World()))
		}
		r := proctest.Try(t, 3, proctest.Options{})
		require.Equal(t, 2, r.Status, r)
		require.Contains(t, r.Stderr, "panic: out of cheese")
		require.Contains(t, r.Stderr, "comm_test.explode")
	})
}

func TestNilDereferenceIsRecoverable(t *testing.T) {
	acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, comm.Barrier(ctx, world))
		require.Panics(t, func() { _ = (*comm.InFlightError)(nil).Unwrap() })
	})
}

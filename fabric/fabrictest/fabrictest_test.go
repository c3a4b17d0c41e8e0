package fabrictest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// runJob calls Run on n ranks that share no context, as in a real job.
func runJob(t *testing.T, open fabric.Opener, n int) (results [][]Result, errs []error) {
	results, errs = make([][]Result, n), make([]error, n)
	var wg sync.WaitGroup
	for i, s := range bootstrap.Local(n) {
		cfg := fabric.Config{
			Name: "loopback", Rank: i, Size: n,
			Secret: s.Identity().Secret, Bootstrap: s, Logger: slog.New(slog.DiscardHandler),
		}
		wg.Go(func() {
			errs[i] = Run(t.Context(), open, cfg, func(r Result) { results[i] = append(results[i], r) })
		})
	}
	wg.Wait()
	return results, errs
}

func TestRunReportsEveryCase(t *testing.T) {
	results, errs := runJob(t, fallback.Open, 2)
	require.NoError(t, errors.Join(errs...))
	want := slices.Insert(slices.Clone(healthy), len(healthy)-1, testCase{name: "Abilities"})
	for _, rank := range results {
		require.Len(t, rank, len(want))
		for i, r := range rank {
			require.Equal(t, want[i].name, r.Name)
			require.NoError(t, r.Err)
		}
	}
}

func TestRunLaunchedFailsOnEveryRank(t *testing.T) {
	if !proctest.IsRank() {
		r := proctest.Try(t, 2, proctest.Options{KeepGoing: true})
		require.Regexp(t, `\[0\] result: .*rank 1`, r.Stdout)
		require.Contains(t, r.Stdout, "[1] result: rank 1: Info")
		return
	}
	open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f, err := fallback.Open(ctx, cfg)
		if cfg.Rank == 1 {
			f = nameless{f}
		}
		return f, err
	}
	fmt.Println("result:", RunLaunched(t.Context(), open, "tcp"))
}

type nameless struct{ fabric.Fabric }

func (f nameless) Info() fabric.Info {
	info := f.Fabric.Info()
	info.Name = ""
	return info
}

func TestOneRanksFailureStopsAll(t *testing.T) {
	const culprit = 4
	results, errs := runJob(t, broken(func(f *faulty, good fabric.Fabric) {
		if f.cfg.Rank == culprit {
			f.recv = after(good.Recv, func(op *fabric.Op) {
				if op.Size == 33 {
					op.Buf[0]++
				}
			})
		}
	}), 7)
	for rank, err := range errs {
		if rank == culprit {
			require.ErrorContains(t, err, "rank 4: Sizes: the receive of 33 bytes")
		} else {
			require.ErrorIs(t, err, fabric.ErrPeerFailed)
		}
		for _, r := range results[rank] {
			require.False(t, r.Name == "Sizes" && r.Err == nil, "rank %d passed the case", rank)
		}
	}
}

// The suite may assume no eager sends and no second context.
func TestLeastFabric(t *testing.T) {
	open := broken(func(f *faulty, good fabric.Fabric) {
		f.Fabric = least{good}
		f.send = func(op *fabric.Op) bool {
			if op.Context != 0 {
				t.Errorf("a send to context %d", op.Context)
			}
			op.Flags |= fabric.Sync
			return good.Send(op)
		}
	})
	require.NoError(t, RunLocal(t.Context(), open, "loopback", 3))
}

type least struct{ fabric.Fabric }

func (least) Info() fabric.Info   { return fabric.Info{Name: "least", Contexts: 1, EagerLimit: -1} }
func (least) Stats() fabric.Stats { return fabric.Stats{} }

func TestWatchdogOutlivesACallThatBlocks(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	open := broken(func(f *faulty, _ fabric.Fabric) {
		f.send = func(*fabric.Op) bool {
			<-release
			return false
		}
	})
	err := only(t, "Self", open, short).runLocal(t.Context(), "loopback", 1)
	require.ErrorContains(t, err, "a call of the fabric has not returned")
}

func TestRunLocalErrors(t *testing.T) {
	require.ErrorContains(t, RunLocal(t.Context(), fallback.Open, "loopback", 0), "not 0")

	errOpen := errors.New("no device")
	err := RunLocal(t.Context(), func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		if cfg.Rank == 1 {
			return nil, errOpen
		}
		return fallback.Open(ctx, cfg)
	}, "loopback", 3)
	require.ErrorIs(t, err, errOpen)
	require.ErrorContains(t, err, "rank 1 of 3: Open")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, RunLocal(ended, fallback.Open, "loopback", 2), context.Canceled)
}

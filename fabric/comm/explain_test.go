package comm_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// expiring returns the error of a call whose context ends while it waits.
func expiring(ctx context.Context, call func(context.Context) error) error {
	for limit := 10 * time.Millisecond; ; limit *= 2 {
		ctx, cancel := context.WithTimeout(ctx, limit)
		err := call(ctx)
		cancel()
		if err == nil || !strings.HasSuffix(err.Error(), context.DeadlineExceeded.Error()) || limit > 5*time.Second {
			return err // otherwise the context may have ended before the call began
		}
	}
}

func TestAnExpiredWaitShowsWhatArrivedInstead(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		other, err := world.Dup(ctx)
		require.NoError(t, err)
		buf := make([]byte, 16)
		if world.Rank() == 1 {
			reqs := []*comm.Request{comm.Isend(world, buf, 0, 8), comm.Isend(other, buf[:3], 0, 7)}
			require.NoError(t, comm.WaitAll(ctx, reqs...))
			require.NoError(t, comm.Barrier(ctx, world))
			return
		}
		_, err = comm.Probe(ctx, world, 1, 8)
		require.NoError(t, err)
		_, err = comm.Probe(ctx, other, 1, 7)
		require.NoError(t, err)

		first, second := comm.Irecv(world, buf, 1, 7), comm.Irecv(world, buf, comm.AnySource, 9)
		const recv = "recv on world from rank 1, tag 7"
		for want, call := range map[string]func(context.Context) error{
			recv + ": ":                           func(ctx context.Context) error { _, err := first.Wait(ctx); return err },
			recv + ": context":                    func(ctx context.Context) error { return comm.WaitAll(ctx, first, second) },
			"recv on world from rank 1, tag 5: ":  func(ctx context.Context) error { _, err := comm.Recv(ctx, world, buf, 1, 5); return err },
			"probe on world from rank 1, tag 6: ": func(ctx context.Context) error { _, err := comm.Probe(ctx, world, 1, 6); return err },
			"wait for any of 2 requests (" + recv: func(ctx context.Context) error { _, _, err := comm.WaitAny(ctx, first, nil, second); return err },
		} {
			err := expiring(ctx, call)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorContains(t, err, want)
			require.ErrorContains(t, err, "; unmatched here: 16 bytes on world from rank 1, tag 8; 3 bytes on "+other.String()+" from rank 1, tag 7")
		}

		require.True(t, first.Cancel() && second.Cancel())
		_, err = comm.Recv(ctx, world, buf, 1, 8)
		require.NoError(t, err, "an explanation consumes nothing")
		_, err = comm.Recv(ctx, other, buf, 1, 7)
		require.NoError(t, err)
		require.NoError(t, comm.Barrier(ctx, world))
	})
}

func TestALongQueueIsSummarised(t *testing.T) {
	runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		send := func(tags int) error {
			for tag := range tags {
				require.NoError(t, comm.Send[byte](ctx, world, nil, 0, tag%10))
			}
			require.NoError(t, comm.Send[byte](ctx, world, nil, 0, 99))
			_, err := comm.Recv[byte](ctx, world, nil, 0, 99)
			require.NoError(t, err)
			return expiring(ctx, func(ctx context.Context) error { _, err := comm.Probe(ctx, world, 0, 99); return err })
		}
		err := send(30)
		require.ErrorContains(t, err, "unmatched here: 3 times 0 bytes on world from rank 0, tag 0; 3 times")
		require.ErrorContains(t, err, "tag 7; and 6 more")
		require.ErrorContains(t, send(5000), "; and more")
	}, comm.WithLogger(slog.New(slog.DiscardHandler)))
}

func TestAnExpiredCollectiveNamesARankThatItNeeds(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, err := world.Dup(ctx)
		require.NoError(t, err)
		if world.Rank() == 0 {
			r := comm.Ibarrier(world)
			short, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			_, err = r.Wait(short)
			require.EqualError(t, err, "barrier on world: context deadline exceeded")

			// A context that ends only once it is being waited on.
			err = comm.Barrier(&endsWhenWatched{Context: ctx}, team)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorContains(t, err, "barrier on "+team.String()+": context deadline exceeded while waiting for rank 1 of the job")
			require.NoError(t, comm.Send[byte](ctx, world, nil, 1, 0))
			_, err = r.Wait(ctx)
		} else if _, err = comm.Recv[byte](ctx, world, nil, 0, 0); err == nil {
			err = comm.Barrier(ctx, world)
		}
		require.NoError(t, err)
	})
}

// endsWhenWatched expires when a call first goes to sleep on it.
type endsWhenWatched struct {
	context.Context
	err error
}

func (c *endsWhenWatched) Err() error { return c.err }

func (c *endsWhenWatched) Done() <-chan struct{} {
	c.err = context.DeadlineExceeded
	done := make(chan struct{})
	close(done)
	return done
}

// A logbook collects a job's log.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logbook) option() comm.Option { return comm.WithLogger(slog.New(slog.NewTextHandler(l, nil))) }

func TestAStallIsLoggedOnce(t *testing.T) {
	t.Setenv("WEFT_STALL", "20ms")
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		var log logbook
		const stall = `rank=0 waits="recv on world from rank 1, tag 7, at explain_test.go:`
		runLocal(t, fabric, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
			require.NoError(t, comm.Barrier(ctx, world))
			if world.Rank() == 0 {
				spare := comm.Irecv[byte](world, nil, 1, 8)
				_, err := comm.Recv[byte](ctx, world, nil, 1, 7)
				require.NoError(t, err)
				require.True(t, spare.Cancel())
				return
			}
			for !strings.Contains(log.String(), stall) {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(200 * time.Millisecond)
			require.NoError(t, comm.Send[byte](ctx, world, nil, 0, 7))
		}, log.option())
		assert.Equal(t, 1, strings.Count(log.String(), stall), log.String())
		assert.Contains(t, log.String(), `pending="recv on world from rank 1, tag 8"`)
	})
}

func TestCloseWarnsOfUnfinishedRequests(t *testing.T) {
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		var log logbook
		runLocal(t, fabric, 2, func(_ testing.TB, _ context.Context, world *comm.Team) {
			if world.Rank() == 0 {
				comm.Irecv[byte](world, nil, 1, 7)
				comm.Isend(world, []byte{1}, 1, 8, comm.Sync)
			}
		}, log.option())
		assert.Contains(t, log.String(), `msg="Close ended requests that had not finished" rank=0`)
		assert.Contains(t, log.String(), `requests="recv on world from rank 1, tag 7`)
		assert.Contains(t, log.String(), `never received" rank=1 count=1 first="1 bytes on world from rank 0, tag 8"`)
	})
}

func TestSyncSendsWaitForTheirReceives(t *testing.T) {
	t.Setenv("WEFT_SYNC_SENDS", "1")
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := make([]byte, 2)
		if world.Rank() == 1 {
			require.NoError(t, comm.Barrier(ctx, world))
			require.NoError(t, comm.Barrier(ctx, world))
			for range 4 {
				_, err := comm.Recv(ctx, world, buf, 0, 0)
				require.NoError(t, err)
			}
			return
		}
		persistent := comm.SendInit(world, buf, 1, 0)
		reqs := []*comm.Request{comm.Isend(world, buf, 1, 0), comm.Isend(world, buf, 1, 0, comm.Strided(1, 1, 1))}
		require.NoError(t, errors.Join(persistent.Start(), comm.Send(ctx, world, buf, 1, 0, comm.Buffered), comm.Barrier(ctx, world)))
		for _, test := range []func() (comm.Status, bool, error){reqs[0].Test, reqs[1].Test, persistent.Test} {
			_, done, err := test()
			require.NoError(t, err)
			require.False(t, done)
		}
		require.NoError(t, errors.Join(comm.Barrier(ctx, world), comm.WaitAll(ctx, reqs...), comm.FinishAll(ctx, persistent)))
	})
}

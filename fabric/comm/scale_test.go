package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A load is one rank's part in a job of two that has n of something.
type load struct {
	testing.TB
	ctx   context.Context
	world *comm.Team
	n     int
	start func() // restarts rank 0's clock, which otherwise runs until the job has closed
	stop  func()
}

func (l load) other() int { return 1 - l.world.Rank() }

func (l load) check(err error) {
	if err != nil {
		l.Fatal(err)
	}
}

func (l load) send(t *comm.Team, tag int) { l.check(comm.Send[byte](l.ctx, t, nil, l.other(), tag)) }

func (l load) recv(t *comm.Team, tag int) {
	l.check(secondResult(comm.Recv[byte](l.ctx, t, nil, l.other(), tag)))
}

// roundTrips makes some, on a tag that nothing else has.
func (l load) roundTrips(count int) {
	for range count {
		if l.world.Rank() == 0 {
			l.send(l.world, comm.MaxTag)
		}
		l.recv(l.world, comm.MaxTag)
		if l.world.Rank() == 1 {
			l.send(l.world, comm.MaxTag)
		}
	}
}

// goroutines starts n, and returns once all have begun.
func (l load) goroutines(f func(i int)) (wait func()) {
	var begun, ended sync.WaitGroup
	begun.Add(l.n)
	for i := range l.n {
		ended.Go(func() {
			begun.Done()
			f(i)
		})
	}
	begun.Wait()
	return ended.Wait
}

func (l load) receives(src int, tag func(i int) int) []*comm.Request {
	requests := make([]*comm.Request, l.n)
	for i := range requests {
		requests[i] = comm.Irecv[byte](l.world, nil, src, tag(i))
	}
	return requests
}

func ownTag(i int) int { return i }
func sameTag(int) int  { return 0 }

func (l load) teams() []*comm.Team {
	teams := make([]*comm.Team, l.n)
	for i := range teams {
		var err error
		teams[i], err = l.world.Dup(l.ctx)
		l.check(err)
	}
	return teams
}

// A way to wait for a message.
type waitFunc func(ctx context.Context, t *comm.Team, src, tag int) error

var waitFuncs = map[string]waitFunc{
	"Recv": func(ctx context.Context, t *comm.Team, src, tag int) error {
		return secondResult(comm.Recv[byte](ctx, t, nil, src, tag))
	},
	"RecvNew": func(ctx context.Context, t *comm.Team, src, tag int) error {
		_, _, err := comm.RecvNew[byte](ctx, t, src, tag)
		return err
	},
	"Probe": func(ctx context.Context, t *comm.Team, src, tag int) error {
		_, err := comm.Probe(ctx, t, src, tag)
		if err != nil {
			return err
		}
		return secondResult(comm.Recv[byte](ctx, t, nil, src, tag))
	},
	"WaitAny": func(ctx context.Context, t *comm.Team, src, tag int) error {
		_, _, err := comm.WaitAny(ctx, nil, comm.Irecv[byte](t, nil, src, tag))
		return err
	},
	"Done": func(ctx context.Context, t *comm.Team, src, tag int) error {
		r := comm.Irecv[byte](t, nil, src, tag)
		select {
		case <-r.Done():
		case <-ctx.Done():
		}
		return secondResult(r.Wait(ctx))
	},
}

// serveInTurn has n goroutines of rank 0 wait, each for its own tag. Rank 1 sends to one
// at a time, and waits for its answer.
func (l load) serveInTurn(wait waitFunc, team func(i int) *comm.Team) {
	if l.world.Rank() == 1 {
		l.roundTrips(1)
		for i := range l.n {
			l.send(team(i), i)
			l.recv(l.world, i)
		}
		return
	}
	done := l.goroutines(func(i int) {
		assert.NoError(l, errors.Join(wait(l.ctx, team(i), 1, i), comm.Send[byte](l.ctx, l.world, nil, 1, i)))
	})
	l.start()
	l.roundTrips(1)
	done()
	l.stop()
}

func (l load) cancelNewestFirst(requests []*comm.Request) {
	l.start()
	for _, r := range slices.Backward(requests) {
		r.Cancel()
	}
	l.stop()
}

var loads = map[string]func(l load){
	"WaitAnyOneByOne": func(l load) {
		if l.world.Rank() == 1 {
			for i := range l.n {
				l.recv(l.world, 0)
				l.send(l.world, i*7919%l.n)
			}
			return
		}
		requests := l.receives(1, ownTag)
		l.start()
		for range l.n {
			l.send(l.world, 0)
			i, _, err := comm.WaitAny(l.ctx, requests...)
			l.check(err)
			requests[i] = nil
		}
		l.stop()
	},
	"BesideWaitAny": func(l load) {
		ctx, cancel := context.WithCancel(l.ctx)
		var parked sync.WaitGroup
		requests := l.receives(l.other(), ownTag)
		parked.Go(func() { _, _, _ = comm.WaitAny(ctx, requests...) })
		l.start()
		l.roundTrips(l.n)
		l.stop()
		cancel()
		parked.Wait()
	},
	"WaitAllNewestFirst": func(l load) {
		requests := l.receives(comm.AnySource, ownTag)
		l.start()
		for i := range l.n {
			l.send(l.world, l.n-1-i)
		}
		l.check(comm.WaitAll(l.ctx, requests...))
		l.stop()
	},
	"CancelReceives":  func(l load) { l.cancelNewestFirst(l.receives(l.other(), sameTag)) },
	"CancelWildcards": func(l load) { l.cancelNewestFirst(l.receives(comm.AnySource, ownTag)) },
	"CancelSends": func(l load) {
		// The first few thousand sends leave at once, and to cancel those is no work.
		const ahead = 10_000
		requests, buf := make([]*comm.Request, ahead+l.n), make([]byte, 1000)
		for i := range requests {
			requests[i] = comm.Isend(l.world, buf, l.other(), 0)
		}
		l.cancelNewestFirst(requests[ahead:])
	},
	"Timeouts": func(l load) {
		for i := range l.n {
			l.send(l.world, i)
		}
		l.roundTrips(1)
		ctx, cancel := context.WithCancel(l.ctx)
		done := l.goroutines(func(int) { _, _ = comm.Probe(ctx, l.world, l.other(), l.n) })
		l.start()
		cancel()
		done()
		l.stop()
	},
	"ClaimNewestFirst": func(l load) {
		for i := range l.n {
			l.send(l.world, i)
		}
		l.roundTrips(1)
		l.start()
		for i := range l.n {
			m, err := comm.Mprobe(l.ctx, l.world, comm.AnySource, l.n-1-i)
			l.check(errors.Join(err, m.Discard()))
		}
		l.stop()
	},
	"SyncSendsNewestFirst": func(l load) {
		requests := make([]*comm.Request, l.n)
		for i := range requests {
			requests[i] = comm.Isend[byte](l.world, nil, l.other(), i, comm.Sync)
		}
		l.roundTrips(1)
		for i := range l.n {
			l.recv(l.world, l.n-1-i)
		}
		l.check(comm.WaitAll(l.ctx, requests...))
	},
	"Persistent": func(l load) {
		var all []*comm.Persistent
		for i := range l.n {
			all = append(all, comm.RecvInit[byte](l.world, nil, l.other(), l.n-1-i), comm.SendInit[byte](l.world, nil, l.other(), i))
		}
		l.start()
		l.check(errors.Join(comm.StartAll(all...), comm.FinishAll(l.ctx, all...)))
		l.stop()
	},
	"Handlers": func(l load) {
		for i := range l.n {
			l.check(l.world.Handle(i, func(context.Context, int, []byte) error { return nil }))
		}
		for i := range l.n {
			l.check(l.world.Post(l.ctx, l.other(), i, nil))
		}
		l.check(l.world.Quiesce(l.ctx))
	},
	"PostersWithoutCredit": func(l load) {
		done, payload := func() {}, make([]byte, 2000)
		if l.world.Rank() == 0 {
			done = l.goroutines(func(int) { assert.NoError(l, l.world.Post(l.ctx, 1, 0, payload)) })
		}
		l.start()
		l.roundTrips(l.n)
		l.check(l.world.Handle(0, func(context.Context, int, []byte) error { return nil }))
		done()
		l.check(l.world.Quiesce(l.ctx))
		l.stop()
	},
	"DestroyTeams": func(l load) {
		l.receives(l.other(), sameTag)
		for _, team := range l.teams() {
			l.roundTrips(1)
			l.check(team.Destroy(l.ctx))
		}
		l.stop()
	},
	"DestroyTeamsAtOnce": func(l load) {
		teams := l.teams()
		l.goroutines(func(i int) { assert.NoError(l, teams[i].Destroy(l.ctx)) })()
	},
	"QuiesceTeamsAtOnce": func(l load) {
		teams := l.teams()
		l.goroutines(func(i int) { assert.NoError(l, teams[i].Quiesce(l.ctx)) })()
	},
	"ReleaseTeams": func(l load) {
		for _, team := range l.teams() {
			l.check(team.Release())
		}
	},
	"BreakTeams": func(l load) {
		for _, team := range l.teams() {
			require.Error(l, comm.Bcast[byte](l.ctx, team, nil, 2))
		}
	},
	"RecvNewOnManyTeams": func(l load) {
		teams := l.teams()
		l.serveInTurn(waitFuncs["RecvNew"], func(i int) *comm.Team { return teams[i] })
	},
	"CloseWithTeams":    func(l load) { l.teams() },
	"CloseWithReceives": func(l load) { l.receives(l.other(), sameTag) },
	"CloseWithMessages": func(l load) {
		for i := range l.n {
			comm.Isend[byte](l.world, nil, l.other(), i, comm.Sync)
		}
	},
}

func init() {
	for name, wait := range waitFuncs {
		loads[name+"InTurn"] = func(l load) { l.serveInTurn(wait, func(int) *comm.Team { return l.world }) }
	}
}

// The time for each item should be much the same however many there are.
func BenchmarkScale(b *testing.B) {
	for _, fabric := range fabrics() {
		for _, name := range slices.Sorted(maps.Keys(loads)) {
			for _, n := range []int{500, 5000, 50_000} {
				b.Run(fmt.Sprintf("%s/%s/%d", fabric, name, n), func(b *testing.B) {
					var total time.Duration
					for b.Loop() {
						total += timeLoad(b, fabric, n, loads[name])
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(float64(total)/float64(b.N*n), "ns/item")
				})
			}
		}
	}
}

func timeLoad(b *testing.B, fabric string, n int, run func(load)) time.Duration {
	var started, stopped time.Time
	require.NoError(b, comm.Local(b.Context(), 2, func(ctx context.Context, world *comm.Team) error {
		l := load{rankT{b, world.Rank()}, ctx, world, n, func() {}, func() {}}
		if world.Rank() == 0 {
			l.start, l.stop = func() { started = time.Now() }, func() { stopped = time.Now() }
		}
		l.roundTrips(1)
		l.start()
		run(l)
		return nil
	}, comm.WithFabric(fabric), comm.WithLogger(slog.New(slog.DiscardHandler))))
	if stopped.IsZero() {
		stopped = time.Now()
	}
	return stopped.Sub(started)
}

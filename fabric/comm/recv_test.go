package comm_test

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestReceivesMatchInPostingOrder(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		tags := []int{5, 5, 5, 5, 6, 5}
		if world.Rank() == 0 {
			awaitCue(t, ctx, world, 1)
			for i, tag := range tags {
				require.NoError(t, comm.Send(ctx, world, []int{i}, 1, tag, comm.Ready))
			}
			return
		}
		got := make([]int, len(tags))
		var receives []*comm.Request
		for i, want := range [][2]int{{0, 6}, {comm.AnySource, 5}, {0, 5}, {0, comm.AnyTag}, {comm.AnySource, comm.AnyTag}, {0, 5}} {
			receives = append(receives, comm.Irecv(world, got[i:i+1], want[0], want[1]))
		}
		cue(t, ctx, world, 0)
		require.NoError(t, comm.WaitAll(ctx, receives...))
		require.Equal(t, []int{4, 0, 1, 2, 3, 5}, got)
	})
}

func TestTeamsAndCollectivesMatchApart(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		reversed, err := world.Split(ctx, 0, -world.Rank())
		require.NoError(t, err)
		anything := comm.Irecv(world, make([]byte, 64), comm.AnySource, comm.AnyTag)
		require.NoError(t, comm.Bcast(ctx, world, []int{1}, 0))
		peer := 1 - reversed.Rank()
		status, err := comm.Sendrecv(ctx, reversed, []byte{1}, peer, 0, []byte{0}, comm.AnySource, comm.AnyTag)
		require.NoError(t, err)
		require.Equal(t, peer, status.Source, "Source is a rank in the team")
		require.NoError(t, comm.Barrier(ctx, world))
		require.True(t, anything.Cancel())
	})
}

func TestTruncation(t *testing.T) {
	type result = func(comm.Status, error)
	ways := []func(ctx context.Context, world *comm.Team, buf []byte, got result){
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			got(comm.Recv(ctx, world, buf, comm.AnySource, comm.AnyTag))
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			got(comm.Recv(ctx, world, buf, 0, 7, comm.Indexed([]int{1, 0}, []int{len(buf) - 1, 1})))
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			got(comm.Sendrecv(ctx, world, nil, comm.ProcNull, 0, buf, 0, 7))
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			r := comm.Irecv(world, buf, 0, 7)
			got(r.Wait(ctx))
			got(r.Wait(ctx))
		},
		func(_ context.Context, world *comm.Team, buf []byte, got result) {
			got(pollUntilDone(comm.Irecv(world, buf, 0, 7).Test))
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			r := comm.Irecv(world, buf, 0, 7)
			<-r.Done()
			got(r.Wait(ctx))
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			r := comm.Irecv(world, buf, 0, 7)
			err := comm.WaitAll(ctx, r)
			status, _, _ := r.Test()
			got(status, err)
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			_, status, err := comm.WaitAny(ctx, nil, comm.Irecv(world, buf, 0, 7))
			got(status, err)
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			m, _ := comm.Mprobe(ctx, world, 0, 7)
			got(comm.Mrecv(ctx, m, buf))
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			m, _ := comm.Mprobe(ctx, world, 0, 7)
			got(comm.Imrecv(m, buf).Wait(ctx))
		},
		func(ctx context.Context, world *comm.Team, buf []byte, got result) {
			p := comm.RecvInit(world, buf, 0, 7)
			_ = p.Start() // FinishAll repeats any error
			err := comm.FinishAll(ctx, p)
			status, _, _ := p.Test()
			got(status, err)
			got(p.Wait(ctx))
		},
	}
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{16, 20 << 10, largeSize} {
			data := noise(size, 1)
			for i := range 2 * len(ways) {
				arrived := i%2 == 0
				if world.Rank() == 0 {
					awaitCue(t, ctx, world, 1)
					require.NoError(t, comm.Send(ctx, world, data, 1, 7))
					require.NoError(t, comm.Send(ctx, world, noise(100, i), 1, 7))
					continue
				}
				if cue(t, ctx, world, 0); arrived {
					_, err := comm.Probe(ctx, world, 0, 7)
					require.NoError(t, err)
				}
				buf := make([]byte, size)
				ways[i/2](ctx, world, buf[:size/2], func(status comm.Status, err error) {
					require.ErrorIs(t, err, comm.ErrTruncated, "way %d", i/2)
					require.EqualError(t, err, fmt.Sprintf(
						"recv on world from rank 0, tag 7: message truncated: %d bytes sent, buffer holds %d", size, size/2))
					require.Equal(t, comm.Status{Tag: 7, Bytes: size}, status, "way %d", i/2)
				})
				require.Equal(t, size/2, bytes.Count(buf[size/2:], []byte{0}), "way %d wrote past the buffer", i/2)
				recvNoise(t, ctx, world, 0, 7, 100, i)
			}
		}
	})
}

func pollUntilDone(test func() (comm.Status, bool, error)) (comm.Status, error) {
	for {
		if status, done, err := test(); done || err != nil {
			return status, err
		}
	}
}

// Package build/cluster has the same with peers on shm and on tcp.
func TestCanceledWildcardConsumesNothing(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{8, largeSize} {
			if world.Rank() != 0 {
				awaitCue(t, ctx, world, 0)
				require.NoError(t, comm.Send(ctx, world, noise(size, world.Rank()), 0, 0))
				continue
			}
			buf := make([]byte, size)
			r := comm.Irecv(world, buf, comm.AnySource, comm.AnyTag)
			require.True(t, r.Cancel())
			require.False(t, r.Cancel())
			_, err := r.Wait(ctx)
			require.ErrorIs(t, err, comm.ErrCanceled)
			_, err = comm.Recv(interruptible(ctx), world, buf, comm.AnySource, comm.AnyTag)
			require.ErrorIs(t, err, context.Canceled)
			require.NotErrorAs(t, err, new(*comm.InFlightError))

			for peer := 1; peer < world.Size(); peer++ {
				cue(t, ctx, world, peer)
				_, err := comm.Probe(ctx, world, peer, 0)
				require.NoError(t, err)
				recvNoise(t, ctx, world, peer, 0, size, peer)
			}
			require.Equal(t, size, bytes.Count(buf, []byte{0}))
		}
	})
}

// The context ends at every stage of a transfer, and no message is lost.
func TestInterruptedReceivesLoseNothing(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		source := noise(largeSize+1000, 2)
		buf := make([]byte, largeSize)
		for i := range scaled(200) {
			want := source[i:][:[]int{8, 50 << 10, largeSize}[i%3]]
			if world.Rank() == 0 {
				require.NoError(t, comm.Send(ctx, world, want, 1, i, comm.Sync))
				continue
			}
			for patience := time.Microsecond; ; patience *= 2 {
				brief, cancel := context.WithTimeout(ctx, patience)
				var status comm.Status
				var err error
				got := buf
				if i%2 == 0 {
					status, err = comm.Recv(brief, world, buf, 0, comm.AnyTag)
				} else {
					got, status, err = comm.RecvNew[byte](brief, world, 0, comm.AnyTag)
				}
				if cancel(); err == nil {
					require.Equal(t, i, status.Tag)
					require.True(t, bytes.Equal(want, got[:status.Bytes]))
					break
				}
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.NotErrorAs(t, err, new(*comm.InFlightError))
			}
		}
	})
}

func TestReceivesShareABuffer(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var reqs []*comm.Request
		shared := make([]byte, largeSize)
		for _, size := range []int{8, 50 << 10, largeSize, largeSize} {
			if world.Rank() == 0 {
				reqs = append(reqs, comm.Irecv(world, shared, 1, 0), comm.Irecv(world, shared, 2, 0))
			} else {
				reqs = append(reqs, comm.Isend(world, shared[:size], 0, 0))
			}
		}
		require.NoError(t, comm.WaitAll(ctx, reqs...))
	})
}

// Each goroutine has a tag of its own, and waits in its own way.
func TestManyGoroutinesConverse(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer := 1 - world.Rank()
		waits := []func(r *comm.Request) error{
			func(r *comm.Request) error { return comm.WaitAll(ctx, r) },
			func(r *comm.Request) error { _, _, err := comm.WaitAny(ctx, r); return err },
			func(r *comm.Request) error { _, err := pollUntilDone(r.Test); return err },
			func(r *comm.Request) error { <-r.Done(); return comm.WaitAll(ctx, r) },
		}
		var group sync.WaitGroup
		for tag := range 2 * len(waits) {
			group.Go(func() {
				out, in := make([]int, 1+tag*tag*800), make([]int, 1+tag*tag*800)
				for i := range 20 {
					out[len(out)-1] = i
					r := comm.Irecv(world, in, peer, tag)
					assert.NoError(t, comm.Send(ctx, world, out, peer, tag))
					assert.NoError(t, waits[tag%len(waits)](r))
					assert.Equal(t, i, in[len(in)-1])
				}
			})
		}
		group.Wait()
	})
}

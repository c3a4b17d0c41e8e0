package comm_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// Thresholds and ring sizes are powers of two, or a header less than one.
func TestSizesAroundEveryThreshold(t *testing.T) {
	var sizes []int
	for size := range 130 {
		sizes = append(sizes, size)
	}
	for power := 256; power <= 4<<20; power *= 2 {
		sizes = append(sizes, power-1, power, power+1)
		for header := 8; header <= 64 && power <= 64<<10; header += 8 {
			sizes = append(sizes, power-header-1, power-header, power-header+1)
		}
	}
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		source := noise(slices.Max(sizes)+len(sizes), 1)
		buf := make([]byte, len(source))
		for i, size := range sizes {
			want := source[i : i+size]
			if world.Rank() == 0 {
				awaitCue(t, ctx, world, 1)
				require.NoError(t, comm.Send(ctx, world, want, 1, 0))
				require.NoError(t, comm.Send(ctx, world, source[:size], 1, 1))
				continue
			}
			// One message finds its receive posted, and one has to wait for it.
			buf[size] = 0xee
			posted := comm.Irecv(world, buf, 0, 0)
			cue(t, ctx, world, 0)
			status, err := posted.Wait(ctx)
			require.NoError(t, err)
			require.Equal(t, comm.Status{Bytes: size}, status)
			require.True(t, bytes.Equal(want, buf[:size]), "%d bytes, posted", size)

			_, err = comm.Probe(ctx, world, 0, 1)
			require.NoError(t, err)
			status, err = comm.Recv(ctx, world, buf, 0, 1)
			require.NoError(t, err)
			require.Equal(t, comm.Status{Tag: 1, Bytes: size}, status)
			require.True(t, bytes.Equal(source[:size], buf[:size]), "%d bytes, unmatched", size)
			require.EqualValues(t, 0xee, buf[size], "written past a message of %d bytes", size)
		}
	})
}

// The counters of the engine and the rings always start just below their wrap.
func TestMixedMessagesArriveInOrder(t *testing.T) {
	const window, largest = 100, 300 << 10
	count := scaled(200_000)
	sizeOf := func(i int) int {
		switch {
		case i%499 == 0:
			return largest
		case i%353 == 0:
			return 200 << 10
		case i%211 == 0:
			return 100 << 10
		case i%53 == 0:
			return 20 << 10
		}
		return i * 7 % 600
	}
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		source, buf := noise(largest+count, 2), make([]byte, largest)
		var sends []*comm.Request
		for i := range count {
			want := source[i:][:sizeOf(i)]
			if world.Rank() == 1 {
				status, err := comm.Recv(ctx, world, buf, -(i % 2), comm.AnyTag) // every other is from AnySource
				if err != nil || status.Tag != i || !bytes.Equal(want, buf[:status.Bytes]) {
					t.Fatalf("message %d of %d bytes came as %+v, %v", i, len(want), status, err)
				}
				continue
			}
			mode := comm.Mode(0)
			if i%17 == 0 {
				mode = []comm.Mode{comm.Sync, comm.Buffered}[i%2]
			}
			if sends = append(sends, comm.Isend(world, want, 1, i, mode)); len(sends) == window || i == count-1 {
				require.NoError(t, comm.WaitAll(ctx, sends...))
				sends = sends[:0]
			}
		}
	})
}

func TestMessagePast4GiB(t *testing.T) {
	if os.Getenv("WEFTTEST_BIG") != "1" || raceEnabled {
		t.Skip("it needs 9 GiB of memory: set WEFTTEST_BIG=1, without -race")
	}
	size := uint64(4<<30 + 1)
	b := func(t testing.TB, ctx context.Context, world *comm.Team) {
		// The period is prime, so a piece in the wrong place shows.
		period, buf := noise(1_000_003, 3), make([]byte, size)
		if world.Rank() == 0 {
			for part := range slices.Chunk(buf, len(period)) {
				copy(part, period)
			}
			require.NoError(t, comm.Send(ctx, world, buf, 1, 0))
			return
		}
		status, err := comm.Recv(ctx, world, buf, 0, 0)
		require.NoError(t, err)
		require.Equal(t, len(buf), status.Bytes)
		for part := range slices.Chunk(buf, len(period)) {
			require.True(t, bytes.Equal(part, period[:len(part)]))
		}
	}
	acrossProcesses(t, 2, b)
	if slices.Contains(fabrics(), "shm") {
		t.Run("shm-without-cross-copy", func(t *testing.T) {
			t.Setenv("WEFT_CROSS_COPY", "off")
			runProcesses(t, "shm", 2, b)
		})
	}
}

// The ranks are processes so that the receiver's heap is its own.
func TestManyMessagesBeforeAnyReceive(t *testing.T) {
	t.Run("a-million", func(t *testing.T) { acrossProcesses(t, 2, flood(scaled(1_000_000), 1)) })
	t.Run("past-the-limit", func(t *testing.T) {
		t.Setenv("WEFT_UNMATCHED_LIMIT", "1MiB")
		acrossProcesses(t, 2, flood(scaled(20_000), 256))
	})
}

// flood sends count messages of length words before any is received. Each may
// cost the receiver a record, and they may all cost it a few MiB more.
func flood(count, length int) body {
	const batch = 1000
	return func(t testing.TB, ctx context.Context, world *comm.Team) {
		var reqs []*comm.Request
		if world.Rank() == 0 {
			values := make([]int64, count+length)
			for i := range values {
				values[i] = int64(i)
			}
			for i := range count {
				reqs = append(reqs, comm.Isend(world, values[i:i+length], 1, 0))
			}
			cue(t, ctx, world, 1)
			require.NoError(t, comm.WaitAll(ctx, reqs...))
			return
		}
		before := liveHeap()
		awaitCue(t, ctx, world, 0)
		require.Less(t, liveHeap()-before, 4<<20+200*count)

		got := make([]int64, batch*length)
		for first := 0; first < count; first += batch {
			reqs = reqs[:0]
			for buf := range slices.Chunk(got, length) {
				reqs = append(reqs, comm.Irecv(world, buf, 0, 0))
			}
			require.NoError(t, comm.WaitAll(ctx, reqs...))
			for i := range batch {
				if v := got[i*length]; v != int64(first+i) {
					t.Fatalf("message %d came in place %d", v, first+i)
				}
			}
		}
	}
}

func liveHeap() int {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}

func TestUnmatchedMessagesHoldUpNothing(t *testing.T) {
	t.Setenv("WEFT_UNMATCHED_LIMIT", "256KiB")
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const count, size = 500, 16 << 10
		peer, data := 1-world.Rank(), noise(size, 4)
		var sends []*comm.Request
		for range count {
			sends = append(sends, comm.Isend(world, data, peer, 0))
		}
		sends = append(sends, comm.Isend(world, noise(largeSize, 5), peer, 1))
		require.NoError(t, comm.Barrier(ctx, world))
		recvNoise(t, ctx, world, peer, 1, largeSize, 5)
		for range count {
			recvNoise(t, ctx, world, peer, 0, size, 4)
		}
		require.NoError(t, comm.WaitAll(ctx, sends...))
	})
}

// One rank starts its half and then calls nothing until the other, through a
// file, reports that its own half has completed.
func TestTransfersMoveWhileARankComputes(t *testing.T) {
	dir := sharedDirectory(t)
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for i, size := range []int{8, 8, 8 * largeSize, 8 * largeSize} {
			var r *comm.Request
			buf := noise(size, world.Rank())
			if world.Rank() == 0 {
				r = comm.Isend(world, buf, 1, 0, comm.Sync)
			} else {
				r = comm.Irecv(world, buf, 0, 0)
			}
			flag := filepath.Join(dir, strconv.Itoa(i))
			if world.Rank() == i%2 {
				for os.Remove(flag) != nil { // a busy loop, which never parks
					require.NoError(t, ctx.Err())
				}
				require.NoError(t, comm.WaitAll(ctx, r))
			} else {
				require.NoError(t, comm.WaitAll(ctx, r))
				require.NoError(t, os.WriteFile(flag, nil, 0o600))
			}
			require.True(t, bytes.Equal(noise(size, 0), buf))
		}
	})
}

func TestCollectionDuringTransfers(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		sizes := []int{8, 5000, 100 << 10, largeSize, 3 * largeSize}
		churn := func() {
			runtime.GC()
			for _, size := range sizes {
				runtime.KeepAlive(bytes.Repeat([]byte{0xdd}, size))
			}
		}
		if world.Rank() == 0 {
			for i, size := range sizes { // neither buffers nor requests are kept
				comm.Isend(world, noise(size, i), 1, 0, comm.Sync)
				comm.Irecv(world, make([]byte, size), 1, 0)
			}
			churn()
			cue(t, ctx, world, 1)
			churn()
			awaitCue(t, ctx, world, 1)
			return
		}
		awaitCue(t, ctx, world, 0)
		for i, size := range sizes {
			require.NoError(t, comm.Send(ctx, world, make([]byte, size), 0, 0))
			recvNoise(t, ctx, world, 0, 0, size, i)
		}
		cue(t, ctx, world, 0)
	})
}

func TestSendToSelf(t *testing.T) {
	everywhere(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{0, 8, 20 << 10, largeSize} {
			send := comm.Isend(world, noise(size, 6), 0, comm.MaxTag)
			recvNoise(t, ctx, world, 0, comm.MaxTag, size, 6)
			status, err := send.Wait(ctx)
			require.NoError(t, err)
			require.Equal(t, comm.Status{Tag: comm.MaxTag, Bytes: size}, status)

			var sender sync.WaitGroup // it wakes a receiver that has gone to sleep
			sender.Go(func() {
				time.Sleep(moment / 2)
				assert.NoError(t, comm.Send(ctx, world, noise(size, 7), 0, 0))
			})
			_, err = comm.Probe(ctx, world, comm.AnySource, 0)
			require.NoError(t, err)
			recvNoise(t, ctx, world, 0, 0, size, 7)
			sender.Wait()
		}
	})
}

func TestProcNull(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		null := func(status comm.Status, err error) {
			t.Helper()
			require.NoError(t, err)
			require.Equal(t, comm.Status{Source: comm.ProcNull, Tag: comm.AnyTag}, status)
		}
		atOnce := func(status comm.Status, done bool, err error) {
			t.Helper()
			require.True(t, done)
			null(status, err)
		}
		buf := []int{7}
		require.NoError(t, comm.Send(ctx, world, buf, comm.ProcNull, 3, comm.Sync))
		require.NoError(t, comm.SendValue(ctx, world, "x", comm.ProcNull, 3))
		null(comm.Recv(ctx, world, buf, comm.ProcNull, 3))
		null(comm.Sendrecv(ctx, world, buf, comm.ProcNull, 3, buf, comm.ProcNull, 3))
		null(comm.Probe(ctx, world, comm.ProcNull, 3))
		atOnce(comm.Isend(world, buf, comm.ProcNull, 3, comm.Buffered).Test())
		atOnce(comm.Irecv(world, buf, comm.ProcNull, comm.AnyTag).Test())
		atOnce(comm.Iprobe(world, comm.ProcNull, 3))

		m, err := comm.Mprobe(ctx, world, comm.ProcNull, 3)
		null(m.Status(), err)
		null(comm.Mrecv(ctx, m, buf))
		m, err = comm.Improbe(world, comm.ProcNull, 3)
		null(m.Status(), err)
		require.NoError(t, m.Discard())

		got, status, err := comm.RecvNew[int](ctx, world, comm.ProcNull, 3)
		null(status, err)
		require.Empty(t, got)
		value, status, err := comm.RecvValue[string](ctx, world, comm.ProcNull, 3)
		null(status, err)
		require.Empty(t, value)

		p := comm.RecvInit(world, buf, comm.ProcNull, 3)
		require.NoError(t, p.Start())
		atOnce(p.Test())
		require.Equal(t, []int{7}, buf)
	})
}

func TestInterruptedSendIsNotMadeOrIsInFlight(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{8, largeSize} {
			if world.Rank() == 1 {
				made, _, err := comm.RecvValue[bool](ctx, world, 0, 1)
				require.NoError(t, err)
				if made {
					recvNoise(t, ctx, world, 0, 0, size, 8)
				}
				recvNoise(t, ctx, world, 0, 0, 16, 9)
				continue
			}
			err := comm.Send(interruptible(ctx), world, noise(size, 8), 1, 0, comm.Sync)
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorContains(t, err, "send on world to rank 1, tag 0")
			var inFlight *comm.InFlightError
			made := errors.As(err, &inFlight)
			if made {
				requirePending(t, inFlight.Request)
			}
			require.NoError(t, comm.SendValue(ctx, world, made, 1, 1))
			if made {
				status, err := inFlight.Request.Wait(ctx)
				require.NoError(t, err)
				require.Equal(t, size, status.Bytes)
			}
			require.NoError(t, comm.Send(ctx, world, noise(16, 9), 1, 0))
		}
	})
}

// Contexts end at every stage of a send. Repeating just the sends that were not
// made delivers each message once, in order.
func TestInterruptedSendsArriveOnce(t *testing.T) {
	t.Setenv("WEFT_UNMATCHED_LIMIT", "256KiB")
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		random, source, buf := rand.New(rand.NewPCG(1, 2)), noise(2*largeSize, 0), make([]byte, largeSize)
		var left []*comm.Request
		for i := range scaled(600) {
			want, mode := source[i:][:largeSize>>random.IntN(20)], comm.Mode(random.IntN(2))
			if world.Rank() == 1 {
				status, err := comm.Recv(ctx, world, buf, 0, comm.AnyTag)
				require.NoError(t, err)
				require.Equal(t, i, status.Tag)
				require.True(t, bytes.Equal(want, buf[:status.Bytes]))
				continue
			}
			for patience := time.Microsecond; ; patience *= 2 {
				brief, cancel := context.WithTimeout(ctx, patience)
				err := comm.Send(brief, world, want, 1, i, mode)
				if cancel(); err == nil {
					break
				}
				require.ErrorIs(t, err, context.DeadlineExceeded)
				if inFlight := (*comm.InFlightError)(nil); errors.As(err, &inFlight) {
					left = append(left, inFlight.Request)
					break
				}
			}
		}
		require.NoError(t, comm.WaitAll(ctx, left...))
	})
}

package comm_test

// Layouts of every length between two ranks, so that each protocol carries them.

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// A cell has a size that no frame is a multiple of.
type cell [3]uint16

func cellOf(seed uint64, i int) cell { return cell{uint16(seed), uint16(i), uint16(i>>16) + 1} }

// drawSpread returns a selection of at least n elements, none of them twice. One in four is
// contiguous.
func drawSpread(random *rand.Rand, n int) (s selection) {
	block := 1 + random.IntN(1<<random.IntN(12))
	blocks := (n + block - 1) / block
	switch random.IntN(4) {
	case 0:
		s.take(0, n)
		s.layout = comm.Strided(1, n, 0)
	case 1:
		stride := block + 1 + random.IntN(2)
		for i := range blocks {
			s.take(i*stride, block)
		}
		s.layout = comm.Strided(blocks, block, stride)
	case 2:
		var offsets, lengths []int
		for _, slot := range random.Perm(blocks) {
			offsets, lengths = append(offsets, 2*slot*block), append(lengths, block+random.IntN(block+1))
			s.take(2*slot*block, lengths[len(lengths)-1])
		}
		s.layout = comm.Indexed(offsets, lengths)
	default:
		rows := 1 + random.IntN(blocks)
		planes := (blocks + rows - 1) / rows
		for i := range planes * rows {
			s.take((i/rows*(rows+1)+i%rows+1)*(block+1)+1, block)
		}
		s.layout = comm.Subarray([]int{planes, rows + 1, block + 1}, []int{planes, rows, block}, []int{0, 1, 1})
	}
	return s
}

func (s selection) buffer() []cell { return make([]cell, slices.Max(s.indexes)+2) }

// filled returns a buffer whose selected cells are a seed's message.
func (s selection) filled(seed uint64) []cell {
	buf := s.buffer()
	for k, i := range s.indexes {
		buf[i] = cellOf(seed, k)
	}
	return buf
}

// requireHolds requires that a receive has left a seed's message of n cells, and touched nothing else.
func (s selection) requireHolds(t testing.TB, buf []cell, seed uint64, n int) {
	want := s.buffer()
	for k, i := range s.indexes[:min(n, len(s.indexes))] {
		want[i] = cellOf(seed, k)
		if n > len(s.indexes) {
			want[i] = buf[i] // unspecified after a truncation
		}
	}
	require.True(t, slices.Equal(want, buf), "seed %d: the buffer is wrong", seed)
}

// The ways in which a receive meets its message.
const (
	postedFirst = iota
	racing
	probedFirst
	claimedFirst
	afterACancel
	meetings
)

// swapLayouts is one trial, for which both ranks draw the same numbers.
func swapLayouts(t testing.TB, ctx context.Context, world *comm.Team, seed uint64) {
	random, peer := rand.New(rand.NewPCG(seed, 0)), 1-world.Rank()
	n := 1 + random.IntN(largeSize/8>>random.IntN(13))
	from := drawSpread(random, n)
	n = len(from.indexes)
	to := drawSpread(random, []int{n, n, n, 1 + random.IntN(n)}[random.IntN(4)])
	mode, meeting := []comm.Mode{0, 0, comm.Sync, comm.Buffered}[random.IntN(4)], random.IntN(meetings)
	src, dst := from.filled(seed+uint64(world.Rank())), to.buffer()

	var recv *comm.Request
	switch meeting {
	case afterACancel:
		unused := to.buffer()
		require.True(t, comm.Irecv(world, unused, peer, 1, to.layout).Cancel())
		defer to.requireHolds(t, unused, seed, 0)
		fallthrough
	case postedFirst:
		recv = comm.Irecv(world, dst, peer, 1, to.layout)
		require.NoError(t, comm.Barrier(ctx, world))
	}
	send := comm.Isend(world, src, peer, 1, from.layout, mode)
	switch meeting {
	case claimedFirst:
		message, err := comm.Mprobe(ctx, world, peer, 1)
		require.NoError(t, err)
		recv = comm.Imrecv(message, dst, to.layout)
	case probedFirst:
		require.NoError(t, secondResult(comm.Probe(ctx, world, peer, 1)))
		fallthrough
	case racing:
		recv = comm.Irecv(world, dst, comm.AnySource, 1, to.layout)
	}

	status, err := recv.Wait(ctx)
	if n > len(to.indexes) {
		require.ErrorIs(t, err, comm.ErrTruncated, "seed %d", seed)
	} else {
		require.NoError(t, err, "seed %d", seed)
	}
	require.Equal(t, n, comm.Count[cell](status), "seed %d", seed)
	to.requireHolds(t, dst, seed+uint64(peer), n)
	status, err = send.Wait(ctx)
	require.NoError(t, err, "seed %d", seed)
	require.Equal(t, n, comm.Count[cell](status), "seed %d", seed)
	require.NoError(t, comm.Barrier(ctx, world)) // so that the next trial's first receive is unmatched
}

func swapRandomLayouts(t testing.TB, ctx context.Context, world *comm.Team) {
	for seed := range uint64(scaled(150)) {
		swapLayouts(t, ctx, world, seed)
	}
}

func TestRandomLayoutsBetweenRanks(t *testing.T) { everywhere(t, 2, swapRandomLayouts) }

// Rank 0 has a fabric with no optional interface, as one from outside may, and so stages its layouts.
func TestRandomLayoutsOnAPlainFabric(t *testing.T) {
	runLocal(t, "loopback", 2, swapRandomLayouts, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank != 0 {
			return f
		}
		return struct{ fabric.Fabric }{f}
	}))
}

// A burst outruns the link, so its last sends wait in a queue, where they can be cancelled.
func TestCancelledLayoutsAreNotSent(t *testing.T) {
	const burst, endTag = 200, comm.MaxTag
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		random := rand.New(rand.NewPCG(1, 0))
		from, to := drawSpread(random, 1000), drawSpread(random, 4000)
		var sent []int
		if world.Rank() == 0 {
			var sends []*comm.Request
			for tag := range burst {
				if send := comm.Isend(world, from.filled(uint64(tag)), 1, tag, from.layout); tag%3 == 0 || !send.Cancel() {
					sends, sent = append(sends, send), append(sent, tag)
				}
			}
			require.NoError(t, comm.WaitAll(ctx, append(sends, comm.Isend(world, sent, 1, endTag))...))
			return
		}
		sent, _, err := comm.RecvNew[int](ctx, world, 0, endTag)
		require.NoError(t, err)
		for _, tag := range sent {
			dst := to.buffer()
			status, err := comm.Recv(ctx, world, dst, 0, comm.AnyTag, to.layout)
			require.NoError(t, err)
			require.Equal(t, tag, status.Tag)
			to.requireHolds(t, dst, uint64(tag), len(from.indexes))
		}
		_, found, err := comm.Iprobe(world, 0, comm.AnyTag)
		require.NoError(t, err)
		require.False(t, found, "a cancelled send has arrived")
	})
}

// The victim dies with messages in both directions at every stage. Each is then whole, or fails.
func TestDeathAmongLayouts(t *testing.T) {
	const messages = 24
	withDeaths(t, 2, []int{1}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		random, peer := rand.New(rand.NewPCG(2, 0)), 1-world.Rank()
		var (
			spreads  [messages]selection
			src, dst [messages][]cell
			sends    [messages]*comm.Request
			recvs    [messages]*comm.Request
		)
		for tag := range messages {
			spreads[tag] = drawSpread(random, largeSize/4>>(tag%8))
			src[tag], dst[tag] = spreads[tag].filled(uint64(tag)), spreads[tag].buffer()
		}
		never := comm.Irecv(world, spreads[0].buffer(), peer, messages, spreads[0].layout)
		require.NoError(t, comm.Barrier(ctx, world))
		for tag, s := range spreads {
			recvs[tag], sends[tag] = comm.Irecv(world, dst[tag], peer, tag, s.layout), comm.Isend(world, src[tag], peer, tag, s.layout)
		}
		if world.Rank() == 1 {
			require.NoError(t, comm.WaitAll(ctx, recvs[1]))
			killThisRank()
		}
		requireDeathOf(t, 1, comm.WaitAll(ctx, never))
		for tag, s := range spreads {
			if err := comm.WaitAll(ctx, sends[tag]); err != nil {
				requireDeathOf(t, 1, err)
			}
			if err := comm.WaitAll(ctx, recvs[tag]); err != nil {
				requireDeathOf(t, 1, err)
			} else {
				s.requireHolds(t, dst[tag], uint64(tag), len(s.indexes))
			}
		}
		requireDeathOf(t, 1, comm.Send(ctx, world, src[0], 1, 0, spreads[0].layout))
		requireDeathOf(t, 1, secondResult(comm.Recv(ctx, world, dst[0], 1, messages, spreads[0].layout)))
	})
}

func TestALargeLayoutNeedsNoTemporary(t *testing.T) {
	const count, size = 1 << 20, 8 << 20
	column := comm.Strided(count, 1, 2)
	eachFabric(t, fabricsThatTakeViews(), func(t *testing.T, name string) {
		runLocal(t, name, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
			grid, peer := make([]int64, 2*count), 1-world.Rank()
			grid[2*count-2] = int64(1 + world.Rank())
			swap := func() {
				require.NoError(t, comm.WaitAll(ctx, comm.Irecv(world, grid[1:], peer, 0, column), comm.Isend(world, grid, peer, 0, column)))
			}
			swap()       // which gives the link its own memory
			runtime.GC() // two collections empty every pool
			runtime.GC()
			require.NoError(t, comm.Barrier(ctx, world))

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			swap()
			runtime.ReadMemStats(&after)
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/2), "bytes that both ranks have allocated")
			require.EqualValues(t, 1+peer, grid[2*count-1])
		})
	})
}

// No get can reach a layout, so here the receiver has to ask for one that it has not yet matched.
func TestLayoutsWithinTheEagerLimitNeedNoReceive(t *testing.T) {
	eachFabric(t, fabricsThatTakeViews(), func(t *testing.T, name string) {
		runLocal(t, name, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
			peer := 1 - world.Rank()
			for count := 1 << 10; count <= 256<<10; count *= 2 {
				grid, column := slices.Repeat([]byte{byte(1 + world.Rank()), 0}, count), comm.Strided(count, 1, 2)
				require.NoError(t, comm.Send(ctx, world, grid, peer, 0, column))
				require.NoError(t, secondResult(comm.Recv(ctx, world, grid[1:], peer, 0, column)))
				want := slices.Repeat([]byte{byte(1 + world.Rank()), byte(1 + peer)}, count)
				require.True(t, slices.Equal(want, grid), "%d bytes", count)
			}
		})
	})
}

func fabricsThatTakeViews() []string {
	return slices.DeleteFunc(fabrics(), func(name string) bool { return name == "ucx" || name == "mxm" })
}

package comm_test

import (
	"context"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// fullSize asks for counts that take too long for every run.
var fullSize = os.Getenv("WEFTTEST_BIG") == "1"

func fullOr[T any](full, reduced T) T {
	if fullSize {
		return full
	}
	return reduced
}

// builtIn reports whether a fabric is pure Go, and so fit for many ranks and long
// loops. A vendor's library may be a slow model here.
func builtIn(fabric string) bool {
	return slices.Contains([]string{"loopback", "shm", "tcp", "fallback"}, fabric)
}

// busyUntil computes, with no call to the library.
func busyUntil(done func() bool) {
	for !done() {
		runtime.Gosched()
	}
}

func spentContext(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

func dupOf(t testing.TB, ctx context.Context, parent *comm.Team, opts ...comm.TeamOption) *comm.Team {
	t.Helper()
	team, err := parent.Dup(ctx, opts...)
	require.NoError(t, err)
	return team
}

// firstRanks returns a team of the parent's first ranks in reverse, or nil.
func firstRanks(t testing.TB, ctx context.Context, parent *comm.Team, size int, opts ...comm.TeamOption) *comm.Team {
	t.Helper()
	color := 0
	if parent.Rank() >= size {
		color = comm.NoColor
	}
	team, err := parent.Split(ctx, color, -parent.Rank(), opts...)
	require.NoError(t, err)
	return team
}

// sumOverTeam is the simplest proof that a team works.
func sumOverTeam(ctx context.Context, team *comm.Team, v int) (int, error) {
	sum := []int{v}
	err := comm.Allreduce(ctx, team, sum, sum, comm.Sum)
	return sum[0], err
}

func requireWorking(t testing.TB, ctx context.Context, team *comm.Team) {
	t.Helper()
	sum, err := sumOverTeam(ctx, team, team.Rank())
	require.NoError(t, err)
	require.Equal(t, team.Size()*(team.Size()-1)/2, sum)
}

// composeMaps chains maps x → ax+b, which is associative and not commutative.
func composeMaps(acc, in []uint64) {
	for i, y := range in {
		x := acc[i]
		acc[i] = (x>>32*(y>>32))<<32 | uint64(uint32(y>>32*x+y))
	}
}

// A motif repeats to make a vector. Its length is a prime, so a block in the
// wrong place shows.
type motif [251]uint64

func motifOf(rank int) *motif {
	m := new(motif)
	for i := range m {
		m[i] = uint64(rank*len(m)+i+1)*0x9e3779b97f4a7c15 | 1<<32
	}
	return m
}

// serialReduction combines the motifs of the first ranks, one after another.
func serialReduction(ranks int) *motif {
	m := motifOf(0)
	for rank := 1; rank < ranks; rank++ {
		composeMaps(m[:], motifOf(rank)[:])
	}
	return m
}

func (m *motif) vector(from, n int) []uint64 {
	v := make([]uint64, n)
	for at := copy(v, m[from%len(m):]); at < n; {
		at += copy(v[at:], m[:])
	}
	return v
}

// A trial runs collectives on vectors of n elements, and compares each with the
// serial result.
type trial struct {
	testing.TB
	ctx        context.Context
	team       *comm.Team
	rank, size int
	n, block   int
	inPlace    bool
}

func newTrial(t testing.TB, ctx context.Context, team *comm.Team, n int, inPlace bool) *trial {
	return &trial{t, ctx, team, team.Rank(), team.Size(), n, (n + team.Size() - 1) / team.Size(), inPlace}
}

func (x *trial) expect(what string, err error, want, got []uint64) {
	x.Helper()
	if err != nil || !slices.Equal(want, got) {
		x.Fatalf("%s of %d elements on rank %d of %d, in place %v: error %v, or else a wrong result",
			what, x.n, x.rank, x.size, x.inPlace, err)
	}
}

// operands returns this rank's vector, and a destination that may be it.
func (x *trial) operands(n int) (dst, src []uint64) {
	if src = motifOf(x.rank).vector(0, n); x.inPlace {
		return src, src
	}
	return make([]uint64, n), src
}

// column returns the same block of every rank's vector.
func (x *trial) column(block int) (all []uint64) {
	for rank := range x.size {
		all = append(all, motifOf(rank).vector(block*x.block, x.block)...)
	}
	return all
}

func (x *trial) everyCollective(roots func(root int) bool) {
	for root := range x.size {
		if roots(root) {
			x.bcast(root)
			x.reduce(root)
			x.gatherAndScatter(root)
			x.gathervAndScatterv(root)
		}
	}
	x.allreduce()
	x.scans()
	x.allgatherAndAlltoall()
	x.allgatherv()
	x.alltoallv()
}

// agreeWithSerial tries teams of these sizes, within the world.
func agreeWithSerial(sizes, longSizes []int) body {
	return func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range sizes {
			team := firstRanks(t, ctx, world, size)
			if team == nil {
				continue
			}
			for _, inPlace := range []bool{false, true} {
				for _, n := range []int{0, 3} {
					newTrial(t, ctx, team, n, inPlace).everyCollective(func(root int) bool {
						return fullSize || size <= 9 && !raceEnabled || root%4 == 2 || root == size-1
					})
				}
				if slices.Contains(longSizes, size) {
					n := 2<<20/8 + 1
					if raceEnabled {
						n = size*32<<10/8 + 1 // the least that takes the long algorithms
					}
					newTrial(t, ctx, team, n, inPlace).everyCollective(func(root int) bool {
						return fullSize && inPlace == (root%2 == 0) || root == size/2
					})
				}
			}
		}
	}
}

func TestCollectivesAgreeWithSerial(t *testing.T) {
	sizes := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 33}
	t.Run("every size", func(t *testing.T) {
		runLocal(t, "loopback", 33, agreeWithSerial(sizes, fullOr(sizes, []int{1, 2, 3, 4, 6})))
	})
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if fullSize && builtIn(fabric) {
			runProcesses(t, fabric, 33, agreeWithSerial(sizes, sizes))
		} else {
			runProcesses(t, fabric, 5, agreeWithSerial(sizes[:5], []int{2, 5}))
		}
	})
}

func TestNonBlockingCollectivesMixWithBlocking(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, block := range []int{0, 2, scaled(50_000)} {
			x, n := newTrial(t, ctx, world, 3*block, false), 3*block
			src, total := motifOf(x.rank).vector(0, n), serialReduction(3).vector(0, n)
			var dst [5][]uint64
			for i := range dst {
				dst[i] = make([]uint64, n)
			}
			shared := slices.Clone(src)
			reqs := []*comm.Request{
				comm.Ibarrier(world),
				comm.Ibcast(world, shared, 2),
				comm.Ireduce(world, dst[0], src, composeMaps, 1),
				comm.Iallreduce(world, dst[1], src, composeMaps),
			}
			requireWorking(t, ctx, world)
			reqs = append(reqs,
				comm.IreduceScatter(world, dst[2][:block], src, composeMaps),
				comm.Iallgather(world, dst[3], src[:block]),
				comm.Ialltoall(world, dst[4], src),
			)
			require.False(t, reqs[6].Cancel())
			slices.Reverse(reqs)
			err := comm.WaitAll(ctx, reqs...)
			x.expect("ibcast", err, motifOf(2).vector(0, n), shared)
			if x.rank == 1 {
				x.expect("ireduce", err, total, dst[0])
			}
			x.expect("iallreduce", err, total, dst[1])
			x.expect("ireduce-scatter", err, total[x.rank*block:][:block], dst[2][:block])
			x.expect("iallgather", err, x.column(0), dst[3])
			x.expect("ialltoall", err, x.column(x.rank), dst[4])
		}
	})
}

func TestNonBlockingCollectivesAdvanceAlone(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// The Op of the second collective runs only once the first has finished.
		var second atomic.Bool
		long, short := motifOf(world.Rank()).vector(0, 1<<16), []int{0}
		first := comm.Iallreduce(world, long, long, composeMaps)
		last := comm.Iallreduce(world, short, short, func(_, _ []int) { second.Store(true) })
		busyUntil(second.Load)
		_, done, err := first.Test()
		require.NoError(t, err)
		require.True(t, done)
		require.True(t, slices.Equal(serialReduction(4).vector(0, len(long)), long))
		<-last.Done()
	})
}

func TestManyCollectivesAtOnce(t *testing.T) {
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// Rank 0 starts none until the others have started all.
		values := make([]int, scaled(10_000))
		if world.Rank() == 0 {
			for from := 1; from < 3; from++ {
				_, err := comm.Recv[byte](ctx, world, nil, from, 0)
				require.NoError(t, err)
			}
		}
		reqs := make([]*comm.Request, len(values))
		for i := range values {
			values[i] = i
			reqs[i] = comm.Iallreduce(world, values[i:i+1], values[i:i+1], comm.Sum)
		}
		if world.Rank() != 0 {
			require.NoError(t, comm.Send[byte](ctx, world, nil, 0, 0))
		}
		require.NoError(t, comm.WaitAll(ctx, reqs...))
		for i, v := range values {
			require.Equal(t, 3*i, v)
		}
	})
}

func TestWaitOnCollectiveOnlyStopsWaiting(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 1 {
			_, err := comm.Recv[byte](ctx, world, nil, 0, 0)
			require.NoError(t, err)
			require.NoError(t, comm.Barrier(ctx, world))
			return
		}
		req := comm.Ibarrier(world)
		require.ErrorIs(t, errorOf(req.Wait(endsOnceWaitedFor(ctx))), context.Canceled)
		require.NoError(t, comm.Send[byte](ctx, world, nil, 1, 0))
		require.NoError(t, comm.WaitAll(ctx, req))
	})
}

func TestCollectivesIgnoreOtherMessages(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		other, next := dupOf(t, ctx, world), (world.Rank()+1)%3
		wild := comm.Irecv(world, make([]byte, 64), comm.AnySource, comm.AnyTag)
		unmatched := comm.Isend(other, make([]byte, 1<<20), next, 0)
		for _, team := range []*comm.Team{world, other} {
			newTrial(t, ctx, team, 3, false).everyCollective(func(int) bool { return true })
		}
		require.True(t, wild.Cancel())
		require.NoError(t, other.Destroy(ctx))
		require.NoError(t, comm.WaitAll(ctx, unmatched))
	})
}

// connectAll has every pair exchange a message. Otherwise a faster rank's first connection to this
// one would count as an allocation.
func connectAll(t testing.TB, ctx context.Context, team *comm.Team) {
	for d := 1; d < team.Size(); d++ {
		sent := comm.Isend[byte](team, nil, (team.Rank()+d)%team.Size(), 0)
		received := comm.Irecv[byte](team, nil, (team.Rank()+team.Size()-d)%team.Size(), 0)
		require.NoError(t, comm.WaitAll(ctx, sent, received))
	}
}

func TestCollectivesAllocateNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector allocates")
	}
	const size, runs = 3, 50
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		runProcesses(t, fabric, size, func(t testing.TB, ctx context.Context, world *comm.Team) {
			one, all, all2 := make([]float64, 4), make([]float64, 4*size), make([]float64, 4*size)
			dst, src := slices.Collect(slices.Chunk(all, 4)), slices.Collect(slices.Chunk(all2, 4))
			var columns []*comm.Layout
			for rank := range size {
				columns = append(columns, comm.Subarray([]int{4, size}, []int{4, 1}, []int{0, rank}))
			}
			connectAll(t, ctx, world)
			for _, c := range []struct {
				name string
				call func() error
			}{
				{"barrier", func() error { return comm.Barrier(ctx, world) }},
				{"agree", func() error { return errorOf(world.Agree(ctx, true)) }},
				{"bcast", func() error { return comm.Bcast(ctx, world, one, 1) }},
				{"reduce", func() error { return comm.Reduce(ctx, world, all, all2, comm.Sum, 1) }},
				{"allreduce", func() error { return comm.Allreduce(ctx, world, all, all2, comm.Sum) }},
				{"reduce-scatter", func() error { return comm.ReduceScatter(ctx, world, one, all, comm.Max) }},
				{"scan", func() error { return comm.Scan(ctx, world, one, one, comm.Sum) }},
				{"exscan", func() error { return comm.Exscan(ctx, world, one, one, comm.Sum) }},
				{"gather", func() error { return comm.Gather(ctx, world, all, one, 1) }},
				{"scatter", func() error { return comm.Scatter(ctx, world, one, all, 1) }},
				{"allgather", func() error { return comm.Allgather(ctx, world, all, one) }},
				{"alltoall", func() error { return comm.Alltoall(ctx, world, all, all2) }},
				{"allgatherv into", func() error { return comm.AllgathervInto(ctx, world, dst, one) }},
				{"alltoallv into", func() error { return comm.AlltoallvInto(ctx, world, dst, src) }},
				{"alltoallw", func() error { return comm.Alltoallw(ctx, world, all, all2, columns, columns) }},
				{"alltoallw in place", func() error { return comm.Alltoallw(ctx, world, all, all, columns, columns) }},
			} {
				// The barrier keeps any rank from running ahead and filling a queue.
				require.Zero(t, testing.AllocsPerRun(runs, func() {
					if err := c.call(); err != nil {
						t.Fatal(err)
					}
					if err := comm.Barrier(ctx, world); err != nil {
						t.Fatal(err)
					}
				}), c.name)
			}
		})
	})
}

// Under Local each collective starts with a check, which is an allreduce of
// checkBytes and also serves as the barrier.
func TestTrafficGrowsAsStated(t *testing.T) {
	const checkBytes, entryBytes = 80, 40
	type traffic struct{ messages, bytes int64 }
	for _, size := range []int{64, fullOr(1024, 128)} {
		levels, long := int64(bits.Len(uint(size-1))), int64(max(256, size)<<10)
		cases := []struct {
			name  string
			call  func(context.Context, *comm.Team) error
			limit traffic // beyond the check
			most  traffic
		}{
			{name: "barrier", call: comm.Barrier},
			{name: "short bcast", limit: traffic{levels, 8 * levels}, call: func(ctx context.Context, w *comm.Team) error {
				return comm.Bcast(ctx, w, make([]byte, 8), 0)
			}},
			{name: "short allreduce", limit: traffic{levels, 8 * levels}, call: func(ctx context.Context, w *comm.Team) error {
				_, err := sumOverTeam(ctx, w, 1)
				return err
			}},
			{name: "long bcast", limit: traffic{2 * levels, 2 * long}, call: func(ctx context.Context, w *comm.Team) error {
				return comm.Bcast(ctx, w, make([]byte, long), 0)
			}},
			{name: "long allreduce", limit: traffic{2 * levels, 2 * 64 << 10}, call: func(ctx context.Context, w *comm.Team) error {
				v := make([]int64, 64<<10/8)
				return comm.Allreduce(ctx, w, v, v, comm.Sum)
			}},
			{name: "split", limit: traffic{2 * levels, entryBytes * int64(size)}, call: func(ctx context.Context, w *comm.Team) error {
				_, err := w.Split(ctx, w.Rank()%4, 0)
				return err
			}},
		}
		var mu sync.Mutex
		runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
			for i := range cases {
				c, before := &cases[i], world.Job().Stats()
				require.NoError(t, c.call(ctx, world))
				after := world.Job().Stats()
				mu.Lock()
				c.most = traffic{max(c.most.messages, after.Messages-before.Messages), max(c.most.bytes, after.Bytes-before.Bytes)}
				mu.Unlock()
			}
		})
		for _, c := range cases {
			what := fmt.Sprintf("%s among %d: at most %d messages and %d bytes from a rank", c.name, size, c.most.messages, c.most.bytes)
			t.Log(what)
			require.GreaterOrEqual(t, c.most.messages, levels+c.limit.messages/2, what)
			require.LessOrEqual(t, c.most.messages, levels+c.limit.messages, what)
			require.LessOrEqual(t, c.most.bytes, levels*checkBytes+c.limit.bytes, what)
		}
	}
}

func TestAllreduceAmongThousands(t *testing.T) {
	runLocal(t, "loopback", fullOr(10_000, scaled(1000)), requireWorking)
}

package comm_test

// Collectives on a placement that the test chooses.

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// dealt returns the host of each rank, where they are dealt round the hosts in blocks.
func dealt(size, hosts, block int) []int {
	hostOf := make([]int, size)
	for rank := range hostOf {
		hostOf[rank] = rank / block % hosts
	}
	return hostOf
}

func randomHosts(rng *rand.Rand, size int) []int {
	hosts := 1 + rng.IntN(5)
	hostOf := dealt(size, hosts, 1+rng.IntN(6))
	switch rng.IntN(3) {
	case 0:
		rng.Shuffle(size, func(i, j int) { hostOf[i], hostOf[j] = hostOf[j], hostOf[i] })
	case 1:
		slices.Sort(hostOf)
	}
	return hostOf
}

// The reordered team has its segments only from its eighth collective, so it runs both ways.
func TestCollectivesAgreeWithSerialOnAnyPlacement(t *testing.T) {
	for seed := range uint64(max(scaled(40), 8)) {
		rng := rand.New(rand.NewPCG(seed, 0))
		size := 3 + rng.IntN(14)
		hostOf, keys, root := randomHosts(rng, size), rng.Perm(size), rng.IntN(size)
		lengths := []int{rng.IntN(4), rng.IntN(1 << 10), rng.IntN(1 << 16)}
		scratch := []int{0, 16 << 10, 4 << 20, 4 << 20}[rng.IntN(4)]
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
				reordered, err := world.Split(ctx, 0, keys[world.Rank()], comm.WithScratch(scratch))
				require.NoError(t, err)
				for _, team := range []*comm.Team{world, reordered} {
					for _, n := range lengths {
						newTrial(t, ctx, team, n, seed%2 == 0).everyCollective(func(r int) bool { return r == root })
					}
				}
			}, comm.WithHosts(hostOf))
		})
	}
}

// roughFloats returns a rank's operand, whose sum over the ranks depends on their order.
func roughFloats(rank, n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		k := uint64(rank*64+i%64+1) * 0x9e3779b97f4a7c15
		v[i] = math.Ldexp(float64(int64(k)>>11), int(k>>5%40))
	}
	return v
}

// sumEveryWay returns the first 64 elements of a sum of roughFloats, once it has checked that the
// reductions agree with each other, and the rest of the vector with those.
func sumEveryWay(t testing.TB, ctx context.Context, team *comm.Team, repeats, root int) []float64 {
	block := 64 * repeats
	src, sum := roughFloats(team.Rank(), block*team.Size()), make([]float64, block*team.Size())
	require.NoError(t, comm.Allreduce(ctx, team, sum, src, comm.Sum))
	require.True(t, slices.Equal(slices.Repeat(sum[:64], repeats*team.Size()), sum))

	other := make([]float64, len(sum))
	require.NoError(t, comm.WaitAll(ctx, comm.Ireduce(team, other, src, comm.Sum, root)))
	require.True(t, team.Rank() != root || slices.Equal(sum, other))
	require.NoError(t, comm.ReduceScatter(ctx, team, src[:block], src, comm.Sum))
	require.True(t, slices.Equal(sum[:block], src[:block]))
	return sum[:64]
}

// releasedSums is the SHA-256 of what release c135b7e gave for those sums, for teams of 2 to 24.
const releasedSums = "59f9680b79fcc546a2d1c86cf91f7fb5025ef1c008525544b6ada416b34d4114"

func TestEveryPlacementGivesTheReleasedBits(t *testing.T) {
	for seed := range uint64(max(scaled(10), 2)) {
		rng, hash := rand.New(rand.NewPCG(seed, 1)), sha256.New()
		for size := 2; size <= 24; size++ {
			repeats, root, witness := 1+rng.IntN(1<<rng.IntN(7)), rng.IntN(size), rng.IntN(size)
			runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
				if sum := sumEveryWay(t, ctx, world, repeats, root); world.Rank() == witness {
					require.NoError(t, binary.Write(hash, binary.LittleEndian, sum))
				}
			}, comm.WithHosts(randomHosts(rng, size)))
		}
		require.Equal(t, releasedSums, fmt.Sprintf("%x", hash.Sum(nil)), "seed %d", seed)
	}
}

// A networkMeter counts what a job's ranks send to other hosts.
type networkMeter struct {
	hostOf          []int
	messages, bytes atomic.Int64
}

type meteredFabric struct {
	fabric.Fabric
	meter *networkMeter
	rank  int
}

func (f meteredFabric) Send(op *fabric.Op) bool {
	if m := f.meter; m.hostOf[op.Peer] != m.hostOf[f.rank] {
		m.messages.Add(1)
		m.bytes.Add(int64(len(op.Buf)))
	}
	return f.Fabric.Send(op)
}

func (m *networkMeter) option() comm.Option {
	return wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric { return meteredFabric{f, m, cfg.Rank} })
}

// vectorsAcross returns how many vectors of n bytes cross the network in a job on these hosts.
func vectorsAcross(t *testing.T, hostOf []int, n int, b body) int {
	meter := &networkMeter{hostOf: hostOf}
	runLocal(t, "loopback", len(hostOf), b, comm.WithHosts(hostOf), meter.option())
	return int(meter.bytes.Load()) / n
}

type counter uint32

func genericSum[T comm.Integer](int) comm.Op[T] { return comm.Sum[T] }

func wrappedSum[T comm.Integer](int) comm.Op[T] { return func(acc, in []T) { comm.Sum(acc, in) } }

func sumThatNeedsAnElement[T comm.Integer](int) comm.Op[T] {
	return func(acc, in []T) {
		acc[0] += in[0]
		comm.Sum(acc[1:], in[1:])
	}
}

// With twelve ranks dealt round three hosts, an allreduce needs four vectors to cross. In the fixed
// order, each rank's goes by itself.
func TestWhichReductionsGoByHost(t *testing.T) {
	const n, byHost, byRank = 600_000, 4, 10
	hostOf := dealt(12, 3, 1)
	allreduceInts := func(choose func(rank int) comm.Op[counter], opts func(rank int) []comm.TeamOption) body {
		return func(t testing.TB, ctx context.Context, world *comm.Team) {
			v := slices.Repeat([]counter{counter(world.Rank())}, n/4)
			require.NoError(t, comm.Allreduce(ctx, dupOf(t, ctx, world, opts(world.Rank())...), v, v, choose(world.Rank())))
			require.True(t, slices.Equal(slices.Repeat([]counter{66}, n/4), v))
		}
	}
	builtIn := func(int) comm.Op[counter] { return comm.Sum }
	own := func(int) comm.Op[counter] { return func(acc, in []counter) { comm.Sum(acc, in) } }
	oneOwn := func(rank int) comm.Op[counter] {
		if rank == 7 {
			return own(rank)
		}
		return builtIn(rank)
	}
	anyOrderBelow := func(limit int) func(int) []comm.TeamOption {
		return func(rank int) []comm.TeamOption {
			if rank < limit {
				return []comm.TeamOption{comm.WithAnyOrder()}
			}
			return nil
		}
	}
	require.Equal(t, byHost, vectorsAcross(t, hostOf, n, allreduceInts(builtIn, anyOrderBelow(0))))
	require.Equal(t, byHost, vectorsAcross(t, hostOf, n, allreduceInts(genericSum[counter], anyOrderBelow(0))))
	require.Equal(t, byRank, vectorsAcross(t, hostOf, n, allreduceInts(wrappedSum[counter], anyOrderBelow(0))))
	require.Equal(t, byRank, vectorsAcross(t, hostOf, n, allreduceInts(sumThatNeedsAnElement[counter], anyOrderBelow(0))))
	require.Equal(t, byRank, vectorsAcross(t, hostOf, n, allreduceInts(own, anyOrderBelow(0))))
	require.Equal(t, byRank, vectorsAcross(t, hostOf, n, allreduceInts(oneOwn, anyOrderBelow(0))))
	require.Equal(t, byHost, vectorsAcross(t, hostOf, n, allreduceInts(own, anyOrderBelow(12))))
	require.Equal(t, byRank, vectorsAcross(t, hostOf, n, allreduceInts(own, anyOrderBelow(11))))

	allreduceFloats := func(t testing.TB, ctx context.Context, world *comm.Team) {
		v := make([]float64, n/8)
		require.NoError(t, comm.Allreduce(ctx, world, v, v, comm.Sum))
	}
	require.Equal(t, byRank, vectorsAcross(t, hostOf, n, allreduceFloats))
	t.Setenv("WEFT_ANY_ORDER", "1")
	require.Equal(t, byHost, vectorsAcross(t, hostOf, n, allreduceFloats))
}

// The team has no segments at first, and the vectors take every algorithm.
func TestAnyOrderGivesOnePlacementTheSameBits(t *testing.T) {
	runLocal(t, "loopback", 11, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, err := world.Split(ctx, 0, 0, comm.WithAnyOrder())
		require.NoError(t, err)
		first := sumEveryWay(t, ctx, team, 1, 0)
		require.NotEqual(t, sumEveryWay(t, ctx, world, 1, 0), first)
		for i, repeats := range []int{1, 8, 100, 1, 8, 100} {
			require.Equal(t, first, sumEveryWay(t, ctx, team, repeats, i))
		}
		rank0s := slices.Clone(first)
		require.NoError(t, comm.Bcast(ctx, team, rank0s, 0))
		require.Equal(t, rank0s, first)
	}, comm.WithHosts(dealt(11, 3, 1)))
}

func TestAShortBlockOfTheWrongLengthAcrossHosts(t *testing.T) {
	runLocal(t, "loopback", 6, tryDisagreements(true, []disagreement{{func(ctx context.Context, team *comm.Team, odd int) error {
		src := slices.Collect(slices.Chunk(make([]byte, 12), 2))
		src[0] = make([]byte, 2+odd)
		return comm.AlltoallvInto(ctx, team, slices.Collect(slices.Chunk(make([]byte, 12), 2)), src)
	}, "rank 0 expected a message of 2 bytes, and rank 5 sent one of 3"}}), comm.WithHosts(dealt(6, 2, 3)))
}

func TestDupCostsTheLogarithm(t *testing.T) {
	const size, checkBytes, summaryBytes = 256, 80, 40
	levels := int64(bits.Len(size - 1))
	runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
		before := world.Job().Stats().Bytes
		team := dupOf(t, ctx, world)
		require.Equal(t, levels*(checkBytes+summaryBytes), world.Job().Stats().Bytes-before)
		requireWorking(t, ctx, team)

		firstRanks(t, ctx, world, 5) // after which the members' next contexts differ
		requireWorking(t, ctx, dupOf(t, ctx, world))
	})
}

func TestStatsCountSharedMemory(t *testing.T) {
	runLocal(t, "loopback", 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := make([]byte, 1<<20)
		requireWorking(t, ctx, world)
		before := world.Job().Stats()
		require.NoError(t, comm.Bcast(ctx, world, buf, 1))
		after := world.Job().Stats()
		require.Equal(t, before.Messages, after.Messages)
		require.Equal(t, world.Rank() == 1, after.Bytes-before.Bytes >= 1<<20)
	}, comm.WithHosts(make([]int, 4)))
}

func TestWithHostsIsChecked(t *testing.T) {
	for _, hostOf := range [][]int{nil, {0}, {0, 1, 2}} {
		err := comm.Local(t.Context(), 2, func(context.Context, *comm.Team) error { return nil }, comm.WithHosts(hostOf))
		require.ErrorIs(t, err, comm.ErrInvalid)
	}
	require.ErrorIs(t, errorOf(comm.Init(t.Context(), comm.WithHosts([]int{0}))), comm.ErrInvalid)
}

func TestAHostOf512(t *testing.T) {
	if testing.Short() || raceEnabled {
		t.Skip("it takes too long")
	}
	t.Setenv("WEFT_SCRATCH_SIZE", "64K")
	runLocal(t, "loopback", 515, func(t testing.TB, ctx context.Context, world *comm.Team) {
		requireWorking(t, ctx, world)
		before := world.Job().Stats().Messages
		requireWorking(t, ctx, world)
		if world.Rank()%512 > 0 {
			require.Equal(t, before, world.Job().Stats().Messages)
		}
		newTrial(t, ctx, world, 3000, false).allreduce()
	}, comm.WithHosts(dealt(515, 2, 512)))
}

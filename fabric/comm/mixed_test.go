package comm_test

// Jobs whose ranks' fabrics differ, as when one node has a dead port.

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// useWindowAndCollectives has every member put to its neighbour and update a word of each member.
func useWindowAndCollectives(t testing.TB, ctx context.Context, world *comm.Team) {
	const rounds, counter, bits, slot = 20, 0, 1, 2
	n, rank := world.Size(), world.Rank()
	w := windowOf[int64](t, ctx, world, 3)
	require.NoError(t, w.Put(ctx, []int64{int64(rank)}, (rank+1)%n, slot))
	for target := range n {
		require.NoError(t, errorOf(comm.FetchOr(ctx, w, target, bits, 1<<rank)))
		for range rounds {
			require.NoError(t, errorOf(comm.FetchAdd(ctx, w, target, counter, 1)))
			require.NoError(t, comm.Accumulate(ctx, w, []int64{1}, target, counter, comm.AccumSum))
		}
	}
	require.NoError(t, w.Fence(ctx))
	require.Equal(t, []int64{int64(2 * rounds * n), 1<<n - 1, int64((rank + n - 1) % n)}, w.Local())
	require.NoError(t, w.Free(ctx))

	sum := []int{1}
	require.NoError(t, comm.Allreduce(ctx, world, sum, sum, comm.Sum))
	require.Equal(t, n, sum[0])
}

// A lesserPort has fewer atomics than the other ranks' ports.
type lesserPort struct {
	*adapterPort
	kinds []fabric.AtomicKind
}

func (p lesserPort) Native(kind fabric.AtomicKind, _ int) bool { return slices.Contains(p.kinds, kind) }

// A kindChecker fails a test that starts an atomic which some rank lacks.
type kindChecker struct {
	fabric.RMA
	t     *testing.T
	kinds []fabric.AtomicKind
}

func (c kindChecker) Atomic(op *fabric.Op, r fabric.Remote, offset int, update fabric.Atomic) bool {
	if !slices.Contains(c.kinds, update.Kind) {
		c.t.Errorf("an atomic of kind %d, which one rank lacks", update.Kind)
	}
	return c.RMA.Atomic(op, r, offset, update)
}

func TestAWindowUsesOnlyTheAtomicsThatEveryMemberHas(t *testing.T) {
	const n = 3
	for name, kinds := range map[string][]fabric.AtomicKind{"none": nil, "compare and swap": {fabric.AtomicCompareSwap}} {
		for odd := range n {
			t.Run(fmt.Sprint(name, " on rank ", odd), func(t *testing.T) {
				a := newAdapter(t, "all")
				runLocal(t, "loopback", n, useWindowAndCollectives, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
					port := a.port(f, cfg)
					var rma fabric.RMA = port
					if cfg.Rank == odd {
						rma = lesserPort{port, kinds}
					}
					return struct {
						fabric.Fabric
						fabric.RMA
					}{port, kindChecker{rma, t, kinds}}
				}))
				require.Len(t, a.regions, n, "puts and gets should have stayed native")
			})
		}
	}
}

func TestRanksWhoseFabricsHaveDifferentInterfaces(t *testing.T) {
	type wrapper = func(*adapterPort) fabric.Fabric
	fabricsWith := map[string]wrapper{
		"neither": func(p *adapterPort) fabric.Fabric { return plainFabric{p.Fabric} },
		"Mapper":  func(p *adapterPort) fabric.Fabric { return p.Fabric },
		"RMA":     func(p *adapterPort) fabric.Fabric { return p },
		"both":    (*adapterPort).withMapper,
	}
	for oddName, wrapOdd := range fabricsWith {
		for restName, wrapRest := range fabricsWith {
			for _, odd := range []int{0, 2} {
				t.Run(fmt.Sprintf("%s on rank %d and %s elsewhere", oddName, odd, restName), func(t *testing.T) {
					a := newAdapter(t, "all")
					runLocal(t, "loopback", 3, useWindowAndCollectives, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
						if cfg.Rank == odd {
							return wrapOdd(a.port(f, cfg))
						}
						return wrapRest(a.port(f, cfg))
					}))
				})
			}
		}
	}
}

// Unlike ranks under Local, processes try to set up a shared segment.
func TestProcessesOfWhichOneHasNoMapper(t *testing.T) {
	acrossProcesses(t, 3, useWindowAndCollectives, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank == 1 {
			return plainFabric{f}
		}
		return f
	}))
}

// UCX has native windows over shared memory, and none over TCP.
func TestProcessesWithDifferentUCXTransports(t *testing.T) {
	if !slices.Contains(fabrics(), "ucx") {
		t.Skip("WEFTTEST_FABRICS does not name ucx")
	}
	if proctest.IsRank() {
		t.Setenv("WEFT_SHM", "0")
		t.Setenv("UCX_NET_DEVICES", "lo")
		t.Setenv("UCX_TLS", "self,sm,tcp")
		if os.Getenv("PMI_RANK") == "1" {
			t.Setenv("UCX_TLS", "self,tcp")
		}
	}
	runProcesses(t, "ucx", 3, useWindowAndCollectives)
}

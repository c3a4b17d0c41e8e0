package comm_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

const (
	impossibleSize = 1 << 56 // more than any process can address
	unheldSize     = 1 << 46 // more than any host has
)

// An inflatingFabric gives the messages with tag 1 a false size.
type inflatingFabric struct {
	fabric.Fabric
	size int
}

func (f inflatingFabric) Claim(want fabric.Envelope) (fabric.Message, bool) {
	m, ok := f.Fabric.Claim(want)
	if m.Tag == 1 {
		m.Size = f.size
	}
	return m, ok
}

// requireRefusal checks the error for a size that a peer has stated.
func requireRefusal(t testing.TB, size int, err error) {
	t.Helper()
	if size == unheldSize {
		require.ErrorIs(t, err, comm.ErrExhausted)
	} else {
		require.ErrorContains(t, err, "protocol error")
	}
}

func TestRecvNewOfAFalseSize(t *testing.T) {
	for _, size := range []int{impossibleSize, unheldSize, -8} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
				if world.Rank() == 0 {
					for range 2 {
						require.NoError(t, comm.Send(ctx, world, []int64{1}, 1, 1, comm.Sync))
					}
					require.NoError(t, comm.Send(ctx, world, noise(8, 1), 1, 2))
					return
				}
				_, _, err := comm.RecvNew[int64](ctx, world, 0, 1)
				requireRefusal(t, size, err)
				require.ErrorContains(t, err, "recv on world from rank 0, tag 1")
				_, _, err = comm.RecvValue[string](ctx, world, 0, 1)
				requireRefusal(t, size, err)
				recvNoise(t, ctx, world, 0, 2, 8, 1)
			}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return inflatingFabric{f, size} }))
		})
	}
}

// A forgery changes one word of a message that rank 0 sends in its next collective.
type forgery struct {
	after int // how many messages go unchanged first
	word  int // counted from the message's start, or if negative from its end
	value int
}

type forgingFabric struct {
	fabric.Fabric
	fabric.Mapper
	next *atomic.Pointer[forgery]
}

func (f forgingFabric) Send(op *fabric.Op) bool {
	if op.Context != 0 && len(op.Buf) > 0 {
		forged := f.next.Load()
		switch {
		case forged == nil:
		case forged.after > 0:
			forged.after--
		default:
			f.next.Store(nil)
			op.Buf = slices.Clone(op.Buf)
			at := (8*forged.word + len(op.Buf)) % len(op.Buf)
			binary.NativeEndian.PutUint64(op.Buf[at:], uint64(forged.value))
		}
	}
	return f.Fabric.Send(op)
}

// afterForgery runs a collective on two ranks, and has check see rank 1's error.
func afterForgery(t *testing.T, forged forgery, collective func(context.Context, *comm.Team) error, check func(testing.TB, error)) {
	t.Setenv("WEFT_CHECK", "0")
	var next atomic.Pointer[forgery]
	runProcesses(t, "tcp", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		if world.Rank() == 0 {
			next.Store(&forged)
		}
		err := collective(ctx, team)
		if world.Rank() == 1 {
			check(t, err)
		}
		requireWorking(t, ctx, world)
	}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric {
		return forgingFabric{f, f.(fabric.Mapper), &next}
	}))
}

func TestCollectivesOfAFalseCount(t *testing.T) {
	one, each := []byte{1}, [][]byte{{1}, {2}}
	for _, c := range []struct {
		name string
		word int
		call func(context.Context, *comm.Team) error
	}{
		{"BcastValue", 0, func(ctx context.Context, t *comm.Team) error { return errorOf(comm.BcastValue(ctx, t, "text", 0)) }},
		{"Gatherv", 0, func(ctx context.Context, t *comm.Team) error { return errorOf(comm.Gatherv(ctx, t, one, 1)) }},
		{"Allgatherv", 0, func(ctx context.Context, t *comm.Team) error { return errorOf(comm.Allgatherv(ctx, t, one)) }},
		{"Scatterv", 1, func(ctx context.Context, t *comm.Team) error { return errorOf(comm.Scatterv(ctx, t, each, 0)) }},
		{"Alltoallv", 0, func(ctx context.Context, t *comm.Team) error { return errorOf(comm.Alltoallv(ctx, t, each)) }},
	} {
		for _, count := range []int{impossibleSize, unheldSize, -8, math.MaxInt} {
			t.Run(fmt.Sprint(c.name, "/", count), func(t *testing.T) {
				afterForgery(t, forgery{word: c.word, value: count}, c.call, func(t testing.TB, err error) { requireRefusal(t, count, err) })
			})
		}
	}
}

func TestFalseEntries(t *testing.T) {
	// A window's first message has the member's entry, and its second the size of its key.
	newWindow := func(ctx context.Context, t *comm.Team) error { return errorOf(comm.NewWindow[int64](ctx, t, 1)) }
	for name, c := range map[string]struct {
		forgery
		call func(context.Context, *comm.Team) error
	}{
		"negative window length": {forgery{word: 0, value: -1}, newWindow},
		"window length wraps":    {forgery{word: 0, value: 1<<61 + 1}, newWindow},
		"negative key size":      {forgery{after: 1, word: 0, value: -1}, newWindow},
		"impossible key size":    {forgery{after: 1, word: 0, value: impossibleSize}, newWindow},
		"context of no team": {forgery{word: -1, value: 0}, func(ctx context.Context, t *comm.Team) error {
			return errorOf(t.Split(ctx, 0, 0))
		}},
		"another's negative count": {forgery{word: 0, value: -8}, func(ctx context.Context, t *comm.Team) error {
			return errorOf(comm.Scatterv(ctx, t, [][]byte{{1}, {2}}, 0))
		}},
		"count wraps in bytes": {forgery{word: 0, value: 1<<61 + 1}, func(ctx context.Context, t *comm.Team) error {
			return errorOf(comm.Allgatherv(ctx, t, []int64{1}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			afterForgery(t, c.forgery, c.call, func(t testing.TB, err error) { require.ErrorContains(t, err, "protocol error") })
		})
	}
}

// Elements of no size take no memory, so these counts are true.
func TestCountsThatOverflowTheirSum(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		blocks, err := comm.Allgatherv(ctx, world, make([]struct{}, math.MaxInt))
		require.NoError(t, err)
		require.Equal(t, []int{math.MaxInt, math.MaxInt}, []int{len(blocks[0]), len(blocks[1])})
	})
}

// A shortMapper maps less than a peer's array.
type shortMapper struct {
	fabric.Fabric
	fabric.Mapper
}

type shortMapping struct{ fabric.Mapping }

func (m shortMapping) Bytes() []byte { return m.Mapping.Bytes()[:8:8] }

func (m shortMapper) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	mapping, err := m.Mapper.Map(ctx, key)
	return shortMapping{mapping}, err
}

func TestWindowKeyToTooLittleMemory(t *testing.T) {
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int64](t, ctx, world, 100)
		require.NoError(t, w.Put(ctx, []int64{7}, 1-world.Rank(), 99))
		require.NoError(t, w.Fence(ctx))
		require.EqualValues(t, 7, w.Local()[99])
	}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return shortMapper{f, f.(fabric.Mapper)} }))
}

package comm_test

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/word"
)

// An adapter is a test double of a network with [fabric.RMA], which takes every
// liberty that it may. A put lands only when it is flushed. Half of the other Ops
// complete in a later Progress, newest first. Atomics are plain loads and stores,
// so the race detector sees any that is mixed with the processor's.
type adapter struct {
	t       *testing.T
	atomics string // "all", "some" or "no"

	mu      sync.Mutex // guards the rest, and access to the regions
	regions [][]byte   // nil once freed
	remotes int        // that are attached
	ops     int
}

func newAdapter(t *testing.T, atomics string) *adapter { return &adapter{t: t, atomics: atomics} }

func (a *adapter) option() comm.Option {
	return wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric { return a.port(f, cfg) })
}

func (a *adapter) port(f fabric.Fabric, cfg fabric.Config) *adapterPort {
	return &adapterPort{Fabric: f, adapter: a, wake: cfg.Wake, unflushed: make(map[int][]func())}
}

// An adapterPort is one rank's fabric.
type adapterPort struct {
	fabric.Fabric
	*adapter
	wake      func()
	deferred  []func()
	unflushed map[int][]func() // puts, by peer
}

// withMapper returns the port with the Mapper of the fabric under it.
func (p *adapterPort) withMapper() fabric.Fabric {
	return struct {
		*adapterPort
		fabric.Mapper
	}{p, p.Fabric.(fabric.Mapper)}
}

func (a *adapter) Native(kind fabric.AtomicKind, width int) bool {
	return a.atomics == "all" || a.atomics == "some" && (kind == fabric.AtomicCompareSwap || kind == fabric.AtomicAdd && width == 8)
}

func (a *adapter) Alloc(n int) (fabric.Region, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := len(a.regions)
	a.regions = append(a.regions, make([]byte, (n+63)&^63)[:n])
	key := binary.AppendUvarint(nil, uint64(id))
	return fabric.Region{Bytes: a.regions[id], Key: append(key, make([]byte, id%3)...), Handle: uintptr(id)}, nil
}

func (a *adapter) Free(r fabric.Region) {
	a.mu.Lock()
	defer a.mu.Unlock()
	assert.NotNil(a.t, a.regions[r.Handle], "freed twice")
	a.regions[r.Handle] = nil
}

func (a *adapter) Attach(_ int, key []byte) (fabric.Remote, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.remotes++
	id, _ := binary.Uvarint(key)
	return fabric.Remote(id), nil
}

func (a *adapter) Detach(fabric.Remote) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.remotes--
}

// start has f happen, with the lock, now or in a later Progress.
func (p *adapterPort) start(op *fabric.Op, f func()) (done bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	op.Err = nil
	if p.ops++; p.ops%2 == 0 {
		f()
		return true
	}
	p.deferred = append(p.deferred, func() {
		p.mu.Lock()
		f()
		p.mu.Unlock()
		op.Done(op)
	})
	p.wake()
	return false
}

func (p *adapterPort) Put(op *fabric.Op, r fabric.Remote, offset int) bool {
	data := slices.Clone(op.Buf)
	assert.NotEmpty(p.t, data)
	p.unflushed[op.Peer] = append(p.unflushed[op.Peer], func() { copy(p.regions[r][offset:][:len(data)], data) })
	return p.start(op, func() {})
}

func (p *adapterPort) Get(op *fabric.Op, r fabric.Remote, offset int) bool {
	return p.start(op, func() { copy(op.Buf, p.regions[r][offset:][:len(op.Buf)]) })
}

func (p *adapterPort) Atomic(op *fabric.Op, r fabric.Remote, offset int, update fabric.Atomic) bool {
	width := len(op.Buf)
	assert.True(p.t, p.Native(update.Kind, width) && offset%width == 0)
	return p.start(op, func() {
		memory := p.regions[r][offset:][:width]
		copy(op.Buf, memory)
		copy(memory, binary.LittleEndian.AppendUint64(nil, word.Next(update, width, word.Load(memory))))
	})
}

func (p *adapterPort) FlushRemote(op *fabric.Op) bool {
	peer := op.Peer
	return p.start(op, func() {
		for _, land := range slices.Backward(p.unflushed[peer]) {
			land()
		}
		delete(p.unflushed, peer)
	})
}

func (p *adapterPort) Progress() bool {
	due := p.deferred
	p.deferred = nil
	for _, complete := range slices.Backward(due) {
		complete()
	}
	return p.Fabric.Progress() || len(due) > 0
}

func (p *adapterPort) Arm() bool { return len(p.deferred) == 0 && p.Fabric.Arm() }

func TestNativeOperationsAreUsedAndReleased(t *testing.T) {
	a := newAdapter(t, "all")
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int64](t, ctx, world, 1)
		if world.Rank() == 0 {
			require.NoError(t, w.Put(ctx, []int64{1}, 1, 0))
			require.NoError(t, w.Flush(ctx, 1))
			require.NoError(t, w.Flush(ctx, 1)) // which has nothing to do
			require.NoError(t, w.Get(ctx, []int64{0}, 1, 0))
			require.NoError(t, errorOf(comm.FetchOr(ctx, w, 0, 0, 1))) // the owner's too
		}
		require.NoError(t, w.Free(ctx))
	}, a.option())
	require.Equal(t, 5, a.ops, "a first atomic also sets the array's mode")
	require.Zero(t, a.remotes)
	require.Equal(t, [][]byte{nil, nil}, a.regions)
}

// A refusingMapper shares no memory.
type refusingMapper struct{ fabric.Mapper }

func (refusingMapper) Share(int) (fabric.Shared, error) { return nil, errors.ErrUnsupported }

func TestAWindowIsNativeUnlessEveryMemberCanShareMemory(t *testing.T) {
	a := newAdapter(t, "all")
	both := wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		mapper := f.(fabric.Mapper)
		if cfg.Rank == 2 {
			mapper = refusingMapper{mapper}
		}
		return struct {
			*adapterPort
			fabric.Mapper
		}{a.port(f, cfg), mapper}
	})
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		part, err := world.Split(ctx, world.Rank()/2, 0)
		require.NoError(t, err)
		for _, team := range []*comm.Team{world, part} {
			w := windowOf[int64](t, ctx, team, 1)
			require.NoError(t, errorOf(comm.FetchAdd(ctx, w, 0, 0, 1)))
			require.NoError(t, w.Fence(ctx))
			if team.Rank() == 0 {
				require.EqualValues(t, team.Size(), w.Local()[0])
			}
			require.NoError(t, w.Free(ctx))
		}
	}, both)
	require.Len(t, a.regions, 3+1, "the world's members and rank 2 alone should have had regions")
}

package fabrictest

import (
	"context"
	"encoding/binary"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/word"
)

// A heap is the memory of a job whose ranks share a process.
type heap struct {
	mu      sync.Mutex
	regions [][]byte
}

// An inProcess gives a fabric one-sided access, with puts that wait for a flush.
type inProcess struct {
	fabric.Fabric
	*heap
	fault string
	puts  []func()
}

func withRMA(fault string) fabric.Opener {
	h := new(heap)
	return func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f, err := fallback.Open(ctx, cfg)
		return &inProcess{Fabric: f, heap: h, fault: fault}, err
	}
}

func (f *inProcess) do(op *fabric.Op, step func()) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	step()
	op.Err = nil
	return true
}

func (f *inProcess) Native(kind fabric.AtomicKind, _ int) bool { return kind != fabric.AtomicXor }
func (f *inProcess) Free(fabric.Region)                        {}
func (f *inProcess) Detach(fabric.Remote)                      {}

func (f *inProcess) Alloc(n int) (fabric.Region, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := make([]byte, max(n, 64<<10))[:n] // the runtime starts large objects on a page
	if f.fault == "dirty" {
		b[n-1] = 1
	}
	f.regions = append(f.regions, b)
	return fabric.Region{Bytes: b, Key: binary.BigEndian.AppendUint64(nil, uint64(len(f.regions)-1))}, nil
}

func (f *inProcess) Attach(_ int, key []byte) (fabric.Remote, error) {
	return fabric.Remote(binary.BigEndian.Uint64(key)), nil
}

func (f *inProcess) Put(op *fabric.Op, r fabric.Remote, offset int) bool {
	data := op.Buf
	if f.fault != "early completion" {
		data = append([]byte(nil), data...)
	}
	return f.do(op, func() { f.puts = append(f.puts, func() { copy(f.regions[r][offset:], data) }) })
}

func (f *inProcess) Get(op *fabric.Op, r fabric.Remote, offset int) bool {
	buf := op.Buf
	if f.fault == "rounded get" {
		buf = buf[:(len(buf)+3)&^3]
	}
	return f.do(op, func() { copy(buf, f.regions[r][offset:]) })
}

func (f *inProcess) Atomic(op *fabric.Op, r fabric.Remote, offset int, a fabric.Atomic) bool {
	return f.do(op, func() {
		target := f.regions[r][offset:][:len(op.Buf)]
		copy(op.Buf, target)
		word.Apply(target, a)
		if f.fault == "new value" {
			copy(op.Buf, target)
		}
	})
}

func (f *inProcess) FlushRemote(op *fabric.Op) bool {
	return f.do(op, func() {
		if f.fault == "partial flush" && op.Peer == fabric.AllPeers {
			return
		}
		for _, put := range f.puts {
			put()
		}
		f.puts = nil
	})
}

func TestOneSidedCases(t *testing.T) {
	for _, n := range []int{1, 3} {
		require.NoError(t, only(t, "Close", withRMA(""), caseTimeout).runLocal(t.Context(), "loopback", n))
	}
	for fault, want := range map[string]string{
		"dirty":            "must be zeroed",
		"early completion": "does not hold just what",
		"rounded get":      "wrote out of bounds",
		"new value":        "fetched",
		"partial flush":    "not visible",
	} {
		t.Run(fault, func(t *testing.T) {
			require.ErrorContains(t, only(t, "Close", withRMA(fault), caseTimeout).runLocal(t.Context(), "loopback", 2), want)
		})
	}
}

// One host of a job may lack the adapter that the others have.
func TestRanksThatDifferInRMA(t *testing.T) {
	open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f, err := withRMA("")(ctx, cfg)
		if cfg.Rank == 1 {
			f = struct{ fabric.Fabric }{f}
		}
		return f, err
	}
	require.NoError(t, only(t, "Close", open, caseTimeout).runLocal(t.Context(), "loopback", 3))
}

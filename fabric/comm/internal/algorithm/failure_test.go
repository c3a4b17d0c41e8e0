package algorithm_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

// A failingExchange is that of a member whose peers never come, and which fails at its first wait.
type failingExchange struct {
	failed bool
	onFail func()
}

func (*failingExchange) Send(int, []byte)         {}
func (*failingExchange) Recv(int, []byte)         {}
func (*failingExchange) Scratch(n int) []byte     { return junk(n) }
func (*failingExchange) Combine(_, _ []byte)      { panic("the Op has been called on nothing") }
func (*failingExchange) Copy(dst, src []byte) int { return copy(dst, src) }
func (x *failingExchange) Failed() bool           { return x.failed }
func (x *failingExchange) RunRound([]byte) bool   { return x.Wait() }

func (*failingExchange) HasKernel() bool            { return true }
func (x *failingExchange) RunKernel(_, _, _ []byte) { x.Combine(nil, nil) }

func (x *failingExchange) RecvAndWait(int, []byte) bool { return x.Wait() }
func (x *failingExchange) Produce(int, []byte) bool     { return x.Wait() }
func (x *failingExchange) Consume(int, []byte) bool     { return x.Wait() }

func (x *failingExchange) Wait() bool {
	if !x.failed {
		x.failed = true
		x.onFail()
	}
	return false
}

// Its peers may still be reading the other set of data buffers, for the collective before.
func TestAMemberThatHasFailedWritesNoMoreToItsSegment(t *testing.T) {
	for _, hosts := range []int{1, 2, 3} {
		for name, call := range counted {
			for _, n := range []int{8 * 210, 64 * 210, 1000 * 210} {
				x := new(failingExchange)
				m := algorithm.Member{Exchange: x, Size: 210, ScratchLimit: 16 << 10, ElemSize: 8}
				onHost := m.Place(dealt(m.Size, hosts, m.Size/hosts))
				memory := junk(algorithm.SegmentSize(onHost.Size, m.ScratchLimit))
				onHost.Segment = algorithm.NewSegment(memory, 0, onHost.Size, m.ScratchLimit)
				var atFailure []byte
				x.onFail = func() { atFailure = bytes.Clone(memory) }
				call(&m, n)
				require.True(t, bytes.Equal(atFailure, memory), "%s of %d bytes on %d hosts", name, n, hosts)
			}
		}
	}
}

//go:build ucx && linux && cgo

package ucx_test

import "testing"

// These leave out the time for a cache line to cross cores, and so show what
// the binding and the library cost.

func BenchmarkIdleProgress(b *testing.B) {
	p := newPair(b)
	for b.Loop() {
		p[0].Progress()
	}
}

func BenchmarkSmallMessage(b *testing.B) {
	p := newPair(b)
	send, recv := newCall(1, make([]byte, 8)), newCall(0, make([]byte, 8))
	for b.Loop() {
		recv.done, send.done = p[1].Recv(&recv.Op), p[0].Send(&send.Op)
		p[1].Progress()
		if !send.done || !recv.done {
			drive(func() bool { return send.done && recv.done }, p[0], p[1])
		}
	}
}

package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// The tail of a pushed message that the ring has no room for would wait while its sender computes.
func TestLongMessagesOnShmArriveWhileTheirSenderDoesNotPoll(t *testing.T) {
	for _, c := range []struct {
		count, size int
		flags       fabric.Flags
	}{{1, 128 << 10, 0}, {1, 256 << 10, 0}, {2, 128 << 10, fabric.More}, {5, 100_001, fabric.More}} {
		t.Run(fmt.Sprint(c.count, " of ", c.size), func(t *testing.T) {
			variant{fabric: "shm"}.apply(t)
			sender, receiver := openPair(t, "shm")
			received := 0
			transfer := func(size int, flags fabric.Flags) {
				in := &fabric.Op{Buf: make([]byte, size), Done: func(op *fabric.Op) {
					require.NoError(t, op.Err)
					received++
				}}
				require.False(t, receiver.Recv(in))
				sender.Send(&fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Buf: make([]byte, size), Flags: flags, Done: func(*fabric.Op) {}})
			}
			transfer(1, 0) // which connects, and earns the sender its credit
			for received == 0 {
				sender.Progress()
				receiver.Progress()
				runtime.Gosched()
			}
			sender.Progress()

			for range c.count {
				transfer(c.size, c.flags)
			}
			for range 1000 {
				receiver.Progress()
			}
			require.Equal(t, 1+c.count, received)

			ended, cancel := context.WithCancel(t.Context())
			cancel()
			require.NoError(t, errors.Join(sender.Close(ended), receiver.Close(ended)))
		})
	}
}

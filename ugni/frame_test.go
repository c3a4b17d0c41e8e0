//go:build ugni && linux && cgo

package ugni

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The receiver sends nothing, not even the engine's credit, so the mailbox's
// credits return only if it reads its local queue with nothing outstanding.
func TestPureReceiverReturnsCredits(t *testing.T) {
	j := newJob(t, 2, noKeepalive)
	for range 4 * credits {
		j.transmit(0, 1, noise(8))
	}
	require.Empty(t, j.ranks[1].Stats().Sent)
}

// With faults on, frames overtake each other and are sent again, so an event
// may find no frame or several. The program reuses its buffer at once.
func TestBurstsArriveWholeAndInOrder(t *testing.T) {
	steer(t, "FAULTS", "2")
	j := newJob(t, 2, noKeepalive)
	sender, buf := j.ranks[0], make([]byte, 100)
	j.transmit(0, 1, nil)
	for round := range 200 {
		burst := 1 + round%5
		for i := range burst {
			copy(buf, noise(len(buf)+i))
			j.until(begin(sender.Send, 1, buf).completed)
			clear(buf)
		}
		for i := range burst {
			j.await(begin(j.ranks[1].Recv, 0, buf))
			require.Equal(t, noise(len(buf) + i)[:len(buf)], buf)
		}
	}
}

// Aries cuts an event's data to 24 bits, and an instance id is longer.
func TestEventsFindTheirSender(t *testing.T) {
	steer(t, "FAULTS", "0")
	onEachDevice(t, func(t *testing.T) {
		j := newJob(t, 3, noKeepalive)
		require.Greater(t, j.ranks[0].nic.address.Domain.Instance, uint32(1<<24))
		for i := range 12 {
			j.transmit(i%3, (i+1)%3, noise(8))
		}
	})
}

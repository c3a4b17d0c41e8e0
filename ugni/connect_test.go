//go:build ugni && linux && cgo

package ugni

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestFrameThatComesBeforeTheMailboxIsOpen(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	sender, receiver := j.ranks[0], j.ranks[1]
	send := begin(sender.Send, 1, noise(8))
	j.until(func() bool { p := sender.nic.peers[1]; return p.requestSent }, sender)
	for !send.done {
		receiver.Progress()
		for range 10 {
			sender.Progress()
		}
	}
	require.Equal(t, connecting, receiver.nic.peers[0].state)
	j.await(begin(receiver.Recv, 0, make([]byte, 8)))
}

func TestOnlyRanksThatTalkAreConnected(t *testing.T) {
	j := newJob(t, 4, noKeepalive)
	j.transmit(1, 2, nil)
	for i, want := range []int{0, 1, 1, 0} {
		require.Len(t, j.ranks[i].nic.peers, want)
	}
}

func TestPeerThatNeverAnswers(t *testing.T) {
	t.Setenv("WEFTTEST_UGNI_FAULTS", "0") // a shortage at the deadline would be the cause
	tune := noKeepalive
	tune.connectTimeout = time.Millisecond
	j := newJob(t, 2, tune)
	send := begin(j.ranks[0].Send, 1, nil)
	j.until(send.completed, j.ranks[0])
	require.ErrorIs(t, send.Err, fabric.ErrPeerFailed)
	require.ErrorContains(t, send.Err, "WEFT_CONNECT_TIMEOUT")
}

func TestConnectRequestForAnotherRankIsIgnored(t *testing.T) {
	n := newJob(t, 2, noKeepalive).ranks[0].nic
	n.onConnectRequest(encode(connectRequest{To: n.address.Nonce + 2, Rank: 1}))
	n.onConnectRequest(encode(connectRequest{To: n.address.Nonce, Rank: 2}))
	require.Empty(t, n.peers)
}

// No probe reports a wildcard datagram that was canceled before any peer matched it.
func TestCloseWithAnUnmatchedListener(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 1, noKeepalive)
	listener := j.ranks[0].nic.listener
	require.True(t, listener.Posted())
	listener.CancelDatagram()
	require.False(t, listener.Posted())
	require.NoError(t, j.leave(0))
}

func TestCloseWithAConnectRequestUnread(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	sender := j.ranks[0]
	begin(sender.Send, 1, nil)
	j.until(func() bool { return sender.nic.peers[1].requestSent }, sender)
	require.NoError(t, j.leave(1))
}

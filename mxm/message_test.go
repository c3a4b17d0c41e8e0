//go:build mxm && linux && cgo

package mxm_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// What is received is what the sender's buffer holds then.
func TestClaimCopiesNothing(t *testing.T) {
	j := openJob(t, 2, nil)
	out, in := make([]byte, large), make([]byte, large)
	send := start(j[0].Send, peer(1), out)
	var m fabric.Message
	j.until(t, func() (ok bool) { m, ok = j[1].Claim(peer(fabric.AnySource)); return ok })
	j.succeed(t, start(j[1].Send, peer(0), nil), start(j[0].Recv, peer(1), nil))
	require.False(t, send.done)

	copy(out, bytes.Repeat([]byte{7}, large))
	j.succeed(t, send, start(func(op *fabric.Op) bool { return j[1].RecvClaimed(m, op) }, peer(0), in))
	assert.True(t, bytes.Equal(out, in))
}

// The model holds back every acknowledgement that a send has not asked to have at once.
func TestOnlyAnAwaitedSendAsksForAPromptAcknowledgement(t *testing.T) {
	t.Setenv("MXM_TLS", "self,ud")
	t.Setenv("MXM_MODEL_FAIL", "ack")
	j := openJob(t, 2, nil)
	sendMore := func(op *fabric.Op) bool {
		op.Flags = fabric.More
		return j[0].Send(op)
	}
	unawaited := start(sendMore, peer(1), nil)
	j.succeed(t, start(j[1].Recv, peer(0), nil))
	j.succeed(t, start(j[1].Send, peer(0), nil), start(j[0].Recv, peer(1), nil))
	assert.False(t, unawaited.done)
	j.succeed(t, start(j[0].Send, peer(1), nil), unawaited)
}

// The model aborts on a fence over self or shm.
func TestFlushOverEachTransport(t *testing.T) {
	for _, transports := range []string{"self,shm,ud", "shm", "self,ud", "rc"} {
		t.Run(transports, func(t *testing.T) {
			t.Setenv("MXM_TLS", transports)
			j := openJob(t, 2, nil)
			for to := range j {
				send, flush := start(j[0].Send, peer(to), make([]byte, large)), start(j[0].Flush, peer(to), nil)
				assert.False(t, flush.done)
				recv := start(j[to].Recv, peer(0), make([]byte, large))
				j.succeed(t, flush)
				assert.True(t, send.done)
				j.succeed(t, recv)
			}
		})
	}
}

// With no send pending, a flush is done at once unless it needs a fence.
func TestFlushOverTheNetworkIsARoundTrip(t *testing.T) {
	t.Setenv("MXM_MODEL_SEED", "0") // so that the model's thread completes no request
	for transports, fenced := range map[string][2]bool{
		"self,shm,ud": {false, false}, "self,ud": {false, true}, "rc": {true, true},
	} {
		t.Setenv("MXM_TLS", transports)
		j := openJob(t, 2, nil)
		for to := range j {
			j.succeed(t, start(j[0].Send, peer(to), nil), start(j[to].Recv, peer(0), nil))
			flush := start(j[0].Flush, peer(to), nil)
			assert.Equal(t, fenced[to], !flush.done, "to rank %d over %s", to, transports)
			j.succeed(t, flush)
		}
	}
}

func TestMessageForAnUntouchedContext(t *testing.T) {
	t.Setenv("MXM_TLS", "self,ud") // so that a flush waits for the arrival
	j := openJob(t, 2, nil)
	require.GreaterOrEqual(t, j[0].Info().Contexts, 16_002)
	last := uint16(j[0].Info().Contexts - 1)
	j.succeed(t, start(j[0].Send, fabric.Envelope{Peer: 1, Context: last}, []byte("early")), start(j[0].Flush, peer(1), nil))

	_, strayed := j[1].Probe(peer(0))
	assert.False(t, strayed)
	q := start(j[1].Recv, fabric.Envelope{Context: last}, make([]byte, 5))
	j.succeed(t, q)
	assert.Equal(t, "early", string(q.Buf))
}

// The receiver does not poll while the message comes, so MXM's thread takes it in.
func TestArrivalIsReportedToWhoeverProbed(t *testing.T) {
	t.Setenv("MXM_TLS", "self,ud") // so that a flush waits for the arrival
	for _, probes := range []int{1, 100} {
		woken := make(chan struct{}, 1)
		j := openJob(t, 2, func(cfg *fabric.Config) {
			if cfg.Rank == 1 {
				cfg.Wake = func() { wake(woken) }
			}
		})
		for tag := range probes {
			_, ok := j[1].Probe(fabric.Envelope{Tag: tag})
			require.False(t, ok)
		}
		j[:1].succeed(t, start(j[0].Send, fabric.Envelope{Peer: 1, Tag: probes - 1}, nil), start(j[0].Flush, peer(1), nil))
		require.True(t, j[1].Arm())
		<-woken
		assert.True(t, j[1].Progress(), "after %d probes", probes)
	}
}

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A slow machine only makes the wake-ups fewer.
func TestIdleRankBacksOff(t *testing.T) {
	woken := make(chan struct{}, 1)
	f := openJob(t, 1, func(cfg *fabric.Config) { cfg.Wake = func() { wake(woken) } })[0]
	wakes := 0
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; wakes++ {
		require.False(t, f.Progress())
		require.True(t, f.Arm())
		<-woken
	}
	assert.Less(t, wakes, 120)
}

// The message is on its way as the receive is cancelled, and nobody has polled.
func TestCancelLosesToAMatch(t *testing.T) {
	j := openJob(t, 2, nil)
	for i := range byte(50) {
		q := start(j[1].Recv, peer(0), make([]byte, 1))
		j[:1].succeed(t, start(j[0].Send, peer(1), []byte{i}))
		if j[1].Cancel(&q.Op) {
			q = start(j[1].Recv, peer(0), make([]byte, 1))
		}
		j.succeed(t, q)
		require.Equal(t, i, q.Buf[0])
	}
}

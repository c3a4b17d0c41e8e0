package engine

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// A step is a frame that a broken peer sends, in the form that the fuzzer
// mutates. The payload of a well-sized RTS carries size.
type step struct {
	Kind    kind
	Flags   uint8
	ID      uint8 // counted from firstID
	Payload uint8
	Number  uint32 // or the envelope
	Size    uint64
}

const (
	stepSync    = flagSync >> 48
	stepPush    = flagPush >> 48
	stepEarly   = flagEarly >> 48
	stepExposed = flagExposed >> 48
)

// The state that a brokenPeer's frames find: ids of sends, and a posted tag.
const (
	idRendezvous = iota
	idSync
	idStreaming

	postedTag = 1
)

// A brokenPeer is rank 1 of a job whose rank 0 has operations in every state.
type brokenPeer struct {
	rank0 *node
	conn  *conn
	calls []*call
}

func newBrokenPeer(t testing.TB) *brokenPeer {
	net, a, b := newPair(t, true)
	net.takes[refuseExpose], net.takes[failGet] = always, always
	p := &brokenPeer{rank0: a, conn: a.connTo(1)}
	p.calls = []*call{
		a.send(1, 0, rendezvousSize, 0), a.send(1, 0, 8, fabric.Sync), a.send(1, 2, rendezvousSize, 0),
		a.recv(1, postedTag, 100), a.recv(1, postedTag, 100), a.flush(1),
	}
	b.recv(0, 2, rendezvousSize)
	b.Progress()
	a.Progress()
	return p
}

func (p *brokenPeer) send(steps ...step) {
	for _, s := range steps {
		if p.conn.closed {
			return
		}
		payload := make([]byte, min(int(s.Payload), tiny.Frame))
		if len(payload) == rtsSize {
			binary.LittleEndian.PutUint64(payload, s.Size)
		}
		h := link.Header{Word: s.Kind.word() | uint64(s.Flags)<<48 | uint64(s.Number), ID: firstID + uint64(s.ID)}
		p.conn.deliver(&frame{Header: h, payload: payload, landing: p.conn.receiver.Landing(h, len(payload))})
		p.rank0.Progress()
	}
}

// receiveAll posts a receive for every message that rank 0 can see.
func (p *brokenPeer) receiveAll() {
	want := fabric.Envelope{Peer: 1, Tag: fabric.AnyTag}
	for _, ok := p.rank0.Probe(want); ok; _, ok = p.rank0.Probe(want) {
		p.calls = append(p.calls, p.rank0.recv(1, fabric.AnyTag, 100))
	}
	p.rank0.Progress()
}

func rts(id, flags uint8, tag uint32, size uint64) step {
	return step{Kind: kindRTS, Flags: flags, ID: id, Payload: rtsSize, Number: tag, Size: size}
}

var violations = map[string][]step{
	"kind zero":             {{}},
	"unknown kind":          {{Kind: kindBye + 1}},
	"ragged bundle":         {{Kind: kindBundle, Payload: bundledHeader - 1}},
	"short RTS":             {{Kind: kindRTS, Payload: rtsSize - 1}},
	"long RTS":              {{Kind: kindRTS, Payload: rtsSize + 1}},
	"negative size":         {rts(0, 0, 0, math.MaxUint64)},
	"huge push":             {rts(0, stepPush, 0, 1<<40)},
	"empty push":            {rts(0, stepPush, 0, 0)},
	"id reused in transfer": {rts(0, 0, postedTag, 50), rts(0, 0, postedTag, 50)},
	"id reused unmatched":   {rts(0, 0, 0, 50), rts(0, 0, 0, 50)},
	"data unannounced":      {{Kind: kindData, Payload: 8}},
	"data before a CTS":     {rts(0, 0, 0, 50), {Kind: kindData, Payload: 8}},
	"data past the message": {rts(0, 0, postedTag, 50), {Kind: kindData, Payload: 51}},
	"data past the buffer":  {rts(0, 0, postedTag, 500), {Kind: kindData, Payload: 90}, {Kind: kindData, Payload: 11}},
	"CTS of nothing":        {{Kind: kindCTS, ID: idRendezvous}},
	"CTS past the end":      {{Kind: kindCTS, ID: idRendezvous, Number: rendezvousSize + 1}},
	"CTS of an eager":       {{Kind: kindCTS, ID: idSync, Number: 8}},
	"second CTS":            {{Kind: kindCTS, ID: idStreaming, Number: 8}},
	"CTS of no send":        {{Kind: kindCTS, ID: 9, Number: 8}},
	"ack of the unsent":     {{Kind: kindAck, ID: idStreaming, Number: rendezvousSize}},
	"ack going back":        {{Kind: kindAck, ID: idStreaming, Number: 20}, {Kind: kindAck, ID: idStreaming, Number: 10}},
	"FIN in mid-stream":     {{Kind: kindFIN, ID: idStreaming}},
	"FIN of no send":        {{Kind: kindFIN, ID: 9}},
	"too much credit":       {{Kind: kindCredit, Number: maxAllowance}},
	"flushed unasked":       {{Kind: kindFlushed}},
}

func TestViolationFailsThePeer(t *testing.T) {
	for name, steps := range violations {
		t.Run(name, func(t *testing.T) {
			p := newBrokenPeer(t)
			p.send(steps[:len(steps)-1]...)
			require.Empty(t, p.rank0.failures)
			p.send(steps[len(steps)-1])
			p.receiveAll()
			require.Len(t, p.rank0.failures, 1)
			require.ErrorContains(t, p.rank0.failures[0], "rank 1 failed: protocol error")
			require.True(t, p.conn.closed)
			requirePeerFailed(t, 1, p.calls...)
		})
	}
}

func TestSendingWithoutCreditFailsThePeer(t *testing.T) {
	net := newNetwork(t, 2, 0)
	net.connect()
	p := &brokenPeer{rank0: net.nodes[0], conn: net.nodes[0].connTo(1)}
	p.send(slices.Repeat([]step{{Kind: kindEager, Payload: 8}}, initialCredit/creditFor(8))...)
	require.Empty(t, p.rank0.failures)
	p.send(step{Kind: kindEager, Payload: 8})
	require.Len(t, p.rank0.failures, 1)
}

// Whatever a peer sends, the engine does not panic, takes memory only for what
// it allows, and completes every operation once that peer is gone.
func FuzzDeliver(f *testing.F) {
	add := func(steps ...step) {
		b, err := binary.Append(nil, binary.LittleEndian, steps)
		require.NoError(f, err)
		f.Add(b)
	}
	for _, name := range slices.Sorted(maps.Keys(violations)) {
		add(violations[name]...)
	}
	add(rts(0, stepEarly, 0, 1<<40), rts(1, stepEarly|stepExposed, postedTag, 1<<40))
	add(rts(0, stepPush, postedTag, 150), step{Kind: kindData, Payload: 90}, step{Kind: kindData, Payload: 60})
	add(step{Kind: kindEager, Flags: stepSync, Payload: 20}, step{Kind: kindFlush}, step{Kind: kindBye}, step{})
	add(step{Kind: kindFIN, ID: idSync}, step{Kind: kindCTS, Number: 700}, step{Kind: kindAck, Number: 400})

	f.Fuzz(func(t *testing.T, b []byte) {
		steps := make([]step, len(b)/binary.Size(step{}))
		_, err := binary.Decode(b, binary.LittleEndian, steps)
		require.NoError(t, err)

		p := newBrokenPeer(t)
		p.send(steps[:len(steps)/2]...)
		if len(b)%2 == 1 {
			p.receiveAll()
		}
		p.send(steps[len(steps)/2:]...)
		p.receiveAll()
		require.LessOrEqual(t, p.rank0.Stats().PeakUnmatchedBytes, len(steps)*(messageCost+2*tinyEagerLimit))

		p.rank0.Failed(1, errCut)
		p.rank0.Progress()
		require.LessOrEqual(t, len(p.rank0.failures), 1)
		for i, c := range p.calls {
			require.True(t, c.done, "call %d is pending", i)
		}
	})
}

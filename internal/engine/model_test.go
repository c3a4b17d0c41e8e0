package engine

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// A model matches as MPI defines it, by searching lists. All that it learns
// from the network is when some message from one rank reaches another.
type model struct {
	t      *rapid.T
	net    *network
	ranks  []modelRank
	isView func() bool // whether the next buffer goes to the engine as a view

	sends   []*modelSend
	recvs   []*modelRecv
	flushes []*modelFlush
}

type modelRank struct {
	coming    map[int][]*modelSend // by source, in the order started
	unmatched []*modelSend
	posted    []*modelRecv
	claimed   []modelClaim
	dead      map[int]bool // peers whose failure it has seen
}

type modelSend struct {
	call
	from                        int
	seen                        fabric.Envelope // by the receiver
	data, buf                   []byte          // buf starts as a copy of data
	arrived, matched, cancelled bool
}

type modelRecv struct {
	call
	rank      int
	want      fabric.Envelope
	match     *modelSend
	cancelled bool
}

type modelClaim struct {
	fabric.Message
	send *modelSend
}

type modelFlush struct {
	call
	earlier []*modelSend
}

// A sliceView is a plain slice as a [link.View]. It panics at an access past its end.
type sliceView []byte

func (v sliceView) Size() int { return len(v) }
func (v sliceView) Pack(packed []byte, offset int) {
	copy(packed, slices.Clip(v)[offset:offset+len(packed)])
}
func (v sliceView) Unpack(packed []byte, offset int) {
	copy(slices.Clip(v)[offset:offset+len(packed)], packed)
}

// begin starts a call with start, or else moves its buffer to a view for startView.
func (m *model) begin(rank int, c *call, start func(*fabric.Op) bool, startView func(*fabric.Op, link.View) bool) {
	if m.isView() {
		v := sliceView(c.Buf)
		c.Buf = nil
		start = func(op *fabric.Op) bool { return startView(op, v) }
	}
	m.net.nodes[rank].begin(c, start)
}

func selects(want, e fabric.Envelope) bool {
	return want.Context == e.Context && want.Channel == e.Channel &&
		(want.Peer == fabric.AnySource || want.Peer == e.Peer) && (want.Tag == fabric.AnyTag || want.Tag == e.Tag)
}

func cut[T any](s *[]T, f func(T) bool) (v T, ok bool) {
	i := slices.IndexFunc(*s, f)
	if i < 0 {
		return v, false
	}
	return takeOne(s, func(int) int { return i }), true
}

func (m *model) arrive(from, to int, h link.Header) {
	if k := kindOf(h); k != kindEager && k != kindRTS {
		return
	}
	rank := &m.ranks[to]
	require.NotEmpty(m.t, rank.coming[from], "a message that nobody sent")
	s := rank.coming[from][0]
	rank.coming[from], s.arrived = rank.coming[from][1:], true
	if r, ok := cut(&rank.posted, func(r *modelRecv) bool { return selects(r.want, s.seen) }); ok {
		r.match, s.matched = s, true
	} else {
		rank.unmatched = append(rank.unmatched, s)
	}
}

func (m *model) fail(rank, peer int) {
	r := &m.ranks[rank]
	r.dead[peer] = true
	r.posted = slices.DeleteFunc(r.posted, func(r *modelRecv) bool { return r.want.Peer == peer })
}

// isPeerFailure reports whether err is the failure of a peer that has failed.
func (m *model) isPeerFailure(rank, peer int, err error) bool {
	var pe *fabric.PeerError
	return errors.As(err, &pe) && (pe.Rank == peer || peer == fabric.AllPeers) && m.ranks[rank].dead[pe.Rank]
}

func (m *model) send(from int, env fabric.Envelope, size int, flags fabric.Flags) {
	s := &modelSend{from: from, seen: env, data: filling(len(m.sends)*7, size)}
	s.seen.Peer = from
	s.buf = bytes.Clone(s.data)
	s.Op = fabric.Op{Envelope: env, Flags: flags, Buf: s.buf}
	s.onDone = func() {
		clear(s.buf)
		if !m.isPeerFailure(from, env.Peer, s.Err) {
			require.NoError(m.t, s.Err)
			require.False(m.t, s.cancelled, "a cancelled send completed")
			require.True(m.t, s.matched || flags&fabric.Sync == 0, "a synchronous send completed unmatched")
		}
	}
	m.sends = append(m.sends, s)
	m.ranks[env.Peer].coming[from] = append(m.ranks[env.Peer].coming[from], s)
	m.begin(from, &s.call, m.net.nodes[from].Send, m.net.nodes[from].SendView)
}

const untouched = 0xEE

func (m *model) newRecv(rank int, want fabric.Envelope, room int, match *modelSend) *modelRecv {
	mem := bytes.Repeat([]byte{untouched}, room+8)
	r := &modelRecv{rank: rank, want: want, match: match}
	r.Op = fabric.Op{Envelope: want, Buf: mem[:room]}
	if match != nil {
		match.matched = true
	}
	r.onDone = func() {
		require.False(m.t, r.cancelled, "a cancelled receive completed")
		s := r.match
		if s == nil {
			require.True(m.t, want.Peer != fabric.AnySource && m.isPeerFailure(rank, want.Peer, r.Err), "a receive completed unmatched")
			return
		}
		if m.isPeerFailure(rank, s.from, r.Err) {
			return
		}
		require.Equal(m.t, s.seen, r.Envelope)
		require.Equal(m.t, len(s.data), r.Size)
		if r.Size > room {
			require.ErrorIs(m.t, r.Err, fabric.ErrTruncated)
		} else {
			require.NoError(m.t, r.Err)
			require.Equal(m.t, s.data, mem[:r.Size])
		}
		rest := mem[min(room, r.Size):]
		require.Len(m.t, rest, bytes.Count(rest, []byte{untouched}), "bytes past the message")
	}
	m.recvs = append(m.recvs, r)
	return r
}

func (m *model) recv(rank int, want fabric.Envelope, room int) {
	state := &m.ranks[rank]
	s, _ := cut(&state.unmatched, func(s *modelSend) bool { return selects(want, s.seen) })
	r := m.newRecv(rank, want, room, s)
	if s == nil && !state.dead[want.Peer] {
		state.posted = append(state.posted, r)
	}
	m.begin(rank, &r.call, m.net.nodes[rank].Recv, m.net.nodes[rank].RecvView)
}

func (m *model) probe(rank int, want fabric.Envelope, claim bool) {
	state, look := &m.ranks[rank], m.net.nodes[rank].Probe
	if claim {
		look = m.net.nodes[rank].Claim
	}
	got, ok := look(want)
	i := slices.IndexFunc(state.unmatched, func(s *modelSend) bool { return selects(want, s.seen) })
	require.Equal(m.t, i >= 0, ok, "whether %+v selects a message", want)
	if !ok {
		return
	}
	s := state.unmatched[i]
	require.Equal(m.t, s.seen, got.Envelope)
	require.Equal(m.t, len(s.data), got.Size)
	if claim {
		state.unmatched = slices.Delete(state.unmatched, i, i+1)
		state.claimed = append(state.claimed, modelClaim{got, s})
	}
}

func (m *model) recvClaimed(rank, i, room int) {
	c, n := takeOne(&m.ranks[rank].claimed, func(int) int { return i }), m.net.nodes[rank]
	r := m.newRecv(rank, fabric.Envelope{}, room, c.send)
	m.begin(rank, &r.call,
		func(op *fabric.Op) bool { return n.RecvClaimed(c.Message, op) },
		func(op *fabric.Op, v link.View) bool { return n.RecvClaimedView(c.Message, op, v) })
}

func (m *model) cancelRecv(r *modelRecv) {
	_, r.cancelled = cut(&m.ranks[r.rank].posted, func(p *modelRecv) bool { return p == r })
	require.Equal(m.t, r.cancelled, m.net.nodes[r.rank].Cancel(&r.Op))
}

func (m *model) cancelSend(s *modelSend) {
	s.cancelled = m.net.nodes[s.from].Cancel(&s.Op)
	if s.cancelled {
		require.False(m.t, s.arrived, "a send was cancelled after it arrived")
		coming := m.ranks[s.Peer].coming
		coming[s.from] = slices.DeleteFunc(coming[s.from], func(c *modelSend) bool { return c == s })
		clear(s.buf)
	}
}

func (m *model) flush(rank, peer int) {
	f := new(modelFlush)
	f.Peer = peer
	for _, s := range m.sends {
		if s.from == rank && (s.Peer == peer || peer == fabric.AllPeers && !m.ranks[rank].dead[s.Peer]) {
			f.earlier = append(f.earlier, s)
		}
	}
	f.onDone = func() {
		if m.isPeerFailure(rank, peer, f.Err) {
			return
		}
		require.NoError(m.t, f.Err)
		for _, s := range f.earlier {
			require.True(m.t, s.cancelled || s.done && s.arrived, "a flush overtook a send")
		}
	}
	m.flushes = append(m.flushes, f)
	m.net.nodes[rank].begin(&f.call, m.net.nodes[rank].Flush)
}

func (s *modelSend) pending() bool { return !s.done && !s.cancelled }
func (r *modelRecv) pending() bool { return !r.done && !r.cancelled }

// rest lets the network deliver everything, and then requires that whatever can
// complete has.
func (m *model) rest() {
	takes := m.net.takes
	for _, w := range []liberty{busy, holdConnect, holdFrame, holdRelease, holdFetch} {
		m.net.takes[w] = nil
	}
	m.net.drain()
	m.net.takes = takes

	for _, s := range m.sends {
		dead := m.ranks[s.from].dead[s.Peer]
		require.True(m.t, s.arrived || s.cancelled || dead, "a message is held up")
		require.False(m.t, s.pending() && (s.matched || dead), "a send is stuck")
	}
	for _, r := range m.recvs {
		require.Equal(m.t, slices.Contains(m.ranks[r.rank].posted, r), r.pending(), "whether a receive is pending")
	}
	for _, f := range m.flushes {
		require.True(m.t, f.done || slices.ContainsFunc(f.earlier, (*modelSend).pending), "a flush is stuck")
	}
}

// finish receives all that is left, and requires that the engines hold nothing.
func (m *model) finish() {
	m.rest()
	for rank := range m.ranks {
		state := &m.ranks[rank]
		for len(state.posted) > 0 {
			m.cancelRecv(state.posted[0])
		}
		for len(state.claimed) > 0 {
			m.recvClaimed(rank, 0, rendezvousSize)
		}
		for len(state.unmatched) > 0 {
			m.recv(rank, state.unmatched[0].seen, rendezvousSize)
		}
	}
	m.rest()
	for rank, n := range m.net.nodes {
		require.Len(m.t, n.failures, len(m.ranks[rank].dead))
		require.Zero(m.t, [...]int{n.flow.held.now, n.stats.posted.now, n.stats.unmatched.now, n.stats.pending.now, len(n.claimed), len(n.views)})
		for _, ep := range n.endpoints.all {
			require.Zero(m.t, [...]int{len(ep.sends), len(ep.recvs), ep.streams.Len(), ep.control.Len()})
		}
		for _, c := range n.conns {
			require.Empty(m.t, c.exposed)
		}
	}
}

func drawModel(t *rapid.T) *model {
	ranks := rapid.IntRange(1, 3).Draw(t, "ranks")
	m := &model{t: t, net: newNetwork(t, ranks, rapid.SampledFrom([]int{roomy, 2000, 0}).Draw(t, "limit"))}
	for range ranks {
		m.ranks = append(m.ranks, modelRank{coming: map[int][]*modelSend{}, dead: map[int]bool{}})
	}
	m.net.canGet = rapid.Bool().Draw(t, "canGet")
	m.net.divides = rapid.Bool().Draw(t, "divides")
	m.net.roomToPush = rapid.Bool().Draw(t, "roomToPush")
	m.net.allowance = rapid.SampledFrom([]int{0, 1000}).Draw(t, "allowance")
	m.net.beforeDeliver, m.net.beforeFailed = m.arrive, m.fail

	// Drawing only the odds of each liberty keeps a failing case short to read.
	dice := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "dice"), 0))
	m.net.pick = dice.IntN
	viewOdds := rapid.IntRange(0, 3).Draw(t, "views")
	m.isView = func() bool { return dice.IntN(4) < viewOdds }
	for w, odds := range rapid.SliceOfN(rapid.IntRange(0, 4), int(liberties), int(liberties)).Draw(t, "liberties") {
		m.net.takes[w] = func() bool { return dice.IntN(5) < odds }
	}
	return m
}

func (m *model) actions() map[string]func(*rapid.T) {
	ranks := rapid.IntRange(0, len(m.ranks)-1)
	var edges []int
	for _, n := range []int{1, 8, tiny.Copied, tiny.Frame, tiny.Fragment, tiny.Push, tiny.Window, tinyEagerLimit, 2 * tiny.Window} {
		edges = append(edges, n-1, n, n+1)
	}
	sizes := rapid.OneOf(rapid.SampledFrom(edges), rapid.IntRange(0, 2000), rapid.Just(eagerGetSize), rapid.Just(1999))
	rooms := rapid.OneOf(rapid.Just(2000), sizes)
	envelopes := func(lowest int) *rapid.Generator[fabric.Envelope] {
		places := []fabric.Envelope{{}, {}, {}, {Channel: fabric.Channels - 1}, {Context: fabric.MaxContexts - 1}}
		return rapid.Custom(func(t *rapid.T) fabric.Envelope {
			e := rapid.SampledFrom(places).Draw(t, "place")
			e.Peer = rapid.IntRange(lowest, len(m.ranks)-1).Draw(t, "peer")
			e.Tag = rapid.SampledFrom([]int{fabric.AnyTag, 0, 1, fabric.MaxTag}[1+lowest:]).Draw(t, "tag")
			return e
		})
	}
	addresses, selectors := envelopes(0), envelopes(-1)

	return map[string]func(*rapid.T){
		"send": func(t *rapid.T) {
			from := ranks.Draw(t, "rank")
			for range rapid.IntRange(1, 6).Draw(t, "count") {
				m.send(from, addresses.Draw(t, "to"), sizes.Draw(t, "size"), fabric.Flags(rapid.IntRange(0, 3).Draw(t, "flags")))
			}
		},
		"burst": func(t *rapid.T) {
			from, to := ranks.Draw(t, "rank"), addresses.Draw(t, "to")
			for i := range rapid.IntRange(promptSends, 3*promptSends).Draw(t, "count") {
				m.send(from, to, i%(bundledSize+1), fabric.More)
			}
		},
		"recv": func(t *rapid.T) {
			rank := ranks.Draw(t, "rank")
			for range rapid.IntRange(1, 4).Draw(t, "count") {
				m.recv(rank, selectors.Draw(t, "want"), rooms.Draw(t, "room"))
			}
		},
		"probe": func(t *rapid.T) {
			m.probe(ranks.Draw(t, "rank"), selectors.Draw(t, "want"), rapid.Bool().Draw(t, "claim"))
		},
		"recvClaimed": func(t *rapid.T) {
			if rank := ranks.Draw(t, "rank"); len(m.ranks[rank].claimed) > 0 {
				m.recvClaimed(rank, rapid.IntRange(0, len(m.ranks[rank].claimed)-1).Draw(t, "which"), rooms.Draw(t, "room"))
			}
		},
		"cancel": func(t *rapid.T) {
			if r, ok := drawPending(t, m.recvs); ok {
				m.cancelRecv(r)
			}
			if s, ok := drawPending(t, m.sends); ok {
				m.cancelSend(s)
			}
		},
		"flush": func(t *rapid.T) {
			m.flush(ranks.Draw(t, "rank"), rapid.IntRange(fabric.AllPeers, len(m.ranks)-1).Draw(t, "peer"))
		},
		"progress": func(t *rapid.T) {
			for _, rank := range rapid.SliceOfN(ranks, 1, 8).Draw(t, "ranks") {
				m.net.nodes[rank].Progress()
			}
		},
		"arm": func(t *rapid.T) {
			if n := m.net.nodes[ranks.Draw(t, "rank")]; n.Arm() {
				require.False(t, n.Progress(), "Arm allowed a sleep with work to do")
			}
		},
		"upset": func(t *rapid.T) {
			from, to := ranks.Draw(t, "from"), ranks.Draw(t, "to")
			if c := m.net.nodes[from].connTo(to); c != nil && from != to && rapid.Bool().Draw(t, "cut") {
				c.cut = true
			} else {
				m.rest()
			}
		},
	}
}

func drawPending[T interface{ pending() bool }](t *rapid.T, all []T) (v T, ok bool) {
	pending := slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !v.pending() })
	if len(pending) == 0 {
		return v, false
	}
	return pending[len(pending)-1-rapid.IntRange(0, len(pending)-1).Draw(t, "age")], true
}

func TestAgainstModel(t *testing.T) {
	// What the runs reached, so that the test cannot pass by doing nothing.
	protocolsSeen, kindsSeen := map[string]int64{}, map[kind]int{}
	var cancelled, truncated, peerFailed int

	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		m.net.beforeDeliver = func(from, to int, h link.Header) {
			kindsSeen[kindOf(h)]++
			m.arrive(from, to, h)
		}
		t.Repeat(m.actions())
		m.finish()

		for _, n := range m.net.nodes {
			for name, count := range n.protocols() {
				protocolsSeen[name] += count
			}
		}
		for _, s := range m.sends {
			if s.cancelled {
				cancelled++
			}
		}
		for _, r := range m.recvs {
			if errors.Is(r.Err, fabric.ErrTruncated) {
				truncated++
			} else if errors.Is(r.Err, fabric.ErrPeerFailed) {
				peerFailed++
			}
		}
	})

	for _, name := range protocolNames {
		assert.Positive(t, protocolsSeen[name], "messages by %s", name)
	}
	for k := kindEager; k < kindBye; k++ {
		if fastpath.On || k != kindBundle {
			assert.Positive(t, kindsSeen[k], "frames of kind %d", k)
		}
	}
	assert.Positive(t, cancelled, "cancelled sends")
	assert.Positive(t, truncated, "truncated receives")
	assert.Positive(t, peerFailed, "receives from a failed peer")
}

package engine

import (
	"bytes"
	"errors"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// A liberty is something awkward that the contract allows a link to do.
type liberty int

const (
	busy        liberty = iota // refuse a frame
	later                      // keep a payload, and read it only on delivery
	holdConnect                // leave it for another poll, like the next three
	holdFrame
	holdRelease
	holdFetch
	refuseExpose
	refuseGet
	failGet     // after writing junk
	skipLanding // where the frame is small enough
	liberties
)

// The sizes are so small that every protocol is a few bytes from the next.
var tiny = link.Limits{Name: "test", Copied: 72, Frame: 96, Push: 300, PushBurst: 280, Fragment: 200, Window: 500, Bundle: 72}

const tinyEagerLimit = 700

// A network joins engines that one goroutine drives. It takes the liberties that a
// test asks for, and fails the test if an engine breaks the contract.
type network struct {
	t     require.TestingT
	nodes []*node

	takes      [liberties]func() bool // whether to take each liberty now; nil is never
	pick       func(n int) int        // which completion is next; nil is the oldest
	canGet     bool
	divides    bool // see [link.Limits.Divides]
	pushAlways int  // see [link.Limits.PushAlways]
	roomToPush bool // for a long message of a burst
	allowance  int  // if not zero, replaces the engines' far larger credit

	beforeDeliver func(from, to int, h link.Header)
	beforeFailed  func(rank, peer int)
}

func always() bool { return true }

func (n *network) takesLiberty(w liberty) bool { return n.takes[w] != nil && n.takes[w]() }

// A node is one rank's engine and its link.
type node struct {
	*Engine
	net      *network
	conns    []*conn
	dialled  []int
	failures []*fabric.PeerError
	slots    int // if not negative, how many more frames all its conns take

	assisting bool // as its link was last told
	unhurried int  // frames that it has sent that way
}

func newNetwork(t require.TestingT, ranks, unmatchedLimit int) *network {
	net := &network{t: t}
	for rank := range ranks {
		n := &node{net: net, slots: -1}
		n.Engine = New(Config{
			Config: fabric.Config{
				Name: "test", Rank: rank, Size: ranks, Wake: func() {},
				Failed: func(err *fabric.PeerError) { n.failures = append(n.failures, err) },
			},
			EagerLimit: tinyEagerLimit, UnmatchedLimit: unmatchedLimit,
		})
		n.Start(n.dial, nodeLink{n})
		net.nodes = append(net.nodes, n)
	}
	return net
}

// drain drives the engines until nothing happens.
func (n *network) drain() {
	for range 100_000 {
		worked := false
		for _, node := range n.nodes {
			worked = node.Progress() || node.fetchAllEarly() || worked
		}
		if !worked {
			return
		}
	}
	require.Fail(n.t, "the engines never come to rest")
}

func (n *node) connTo(peer int) *conn {
	if i := slices.IndexFunc(n.conns, func(c *conn) bool { return c.far.node.cfg.Rank == peer }); i >= 0 {
		return n.conns[i]
	}
	return nil
}

func (n *node) dial(peer int) {
	require.NotContains(n.net.t, n.dialled, peer, "a second connect")
	n.dialled = append(n.dialled, peer)
	if n.connTo(peer) != nil {
		return
	}
	c := &conn{node: n}
	c.far = c
	n.conns = append(n.conns, c)
	if other := n.net.nodes[peer]; other != n {
		c.far = &conn{node: other, far: c}
		other.conns = append(other.conns, c.far)
	}
}

type nodeLink struct{ *node }

func (l nodeLink) Poll() (worked bool) {
	for _, c := range l.conns {
		worked = c.poll() || worked
	}
	return worked
}

func (l nodeLink) Arm() bool {
	return !slices.ContainsFunc(l.conns, func(c *conn) bool {
		return !c.closed && (c.receiver == nil || c.refused || c.cut || len(c.far.sent)+len(c.read)+len(c.gets) > 0)
	})
}

func (l nodeLink) SetAssisting(on bool) { l.assisting = on }

func (l nodeLink) Close() error {
	for _, c := range l.conns {
		c.Close()
	}
	return nil
}

type frame struct {
	link.Header
	payload  []byte
	borrowed bool
	landing  []byte
}

type get struct {
	id  uint64
	dst []byte
	key link.Key
}

// A conn is one end of a connection.
type conn struct {
	node     *node
	far      *conn
	receiver link.Receiver // nil until announced

	sent    []*frame // on their way to the far end
	read    []*frame // borrowed, delivered, and still to be released
	gets    []get
	exposed map[link.Key][]byte
	lastKey uint64

	refused bool // the last Send was Busy
	cut     bool // it fails once the far end's frames are delivered
	closed  bool
}

var errCut = errors.New("the connection was cut")

func (c *conn) Limits() link.Limits {
	limits := tiny
	limits.Divides, limits.PushAlways = c.node.net.divides, c.node.net.pushAlways
	return limits
}

func (c *conn) Drained() bool { return !slices.ContainsFunc(c.sent, isBorrowed) }

func isBorrowed(f *frame) bool { return f.borrowed }

func (c *conn) Send(h link.Header, payload []byte, _ bool) link.Result {
	net := c.node.net
	if c.closed || len(payload) > tiny.Fragment {
		require.Failf(net.t, "bad Send", "%d bytes, closed: %t", len(payload), c.closed)
	}
	c.refused = c.node.slots == 0 || net.takesLiberty(busy)
	if c.refused {
		return link.Busy
	}
	if c.node.slots > 0 {
		c.node.slots--
	}
	if len(payload) > tiny.Copied && net.takesLiberty(later) {
		c.sent = append(c.sent, &frame{Header: h, payload: payload, borrowed: true})
		return link.Later
	}
	c.sent = append(c.sent, &frame{Header: h, payload: bytes.Clone(payload)})
	return link.Sent
}

func (c *conn) SendUnhurried(h link.Header) link.Result {
	result := c.Send(h, nil, false)
	if result != link.Busy {
		c.node.unhurried++
	}
	return result
}

func (c *conn) SendPacked(h link.Header, payload link.Part, more bool) link.Result {
	require.LessOrEqual(c.node.net.t, payload.Len, tiny.Frame, "a packed payload")
	if c.Send(h, payload.PackInto(make([]byte, payload.Len)), more) == link.Busy {
		return link.Busy
	}
	c.sent[len(c.sent)-1].borrowed = false
	return link.Sent
}

func (c *conn) Close() {
	if i := slices.IndexFunc(c.sent, isBorrowed); i >= 0 {
		c.sent = c.sent[:i]
	}
	c.closed, c.far.cut, c.exposed = true, true, nil
}

func (c *conn) poll() (worked bool) {
	net := c.node.net
	if c.closed || c.receiver == nil && net.takesLiberty(holdConnect) {
		return false
	}
	if c.receiver == nil {
		c.announce()
		worked = true
	}
	for !c.closed && len(c.far.sent) > 0 {
		f := c.far.sent[0]
		// The landing is asked for early, so that things happen while it is out.
		if n := len(f.payload); f.landing == nil && n > 0 && (n > tiny.Frame || !net.takesLiberty(skipLanding)) {
			f.landing = c.receiver.Landing(f.Header, n)
			divisible := net.divides && c.receiver.IsFragment(f.Header)
			if f.landing != nil || n > tiny.Frame && !divisible {
				require.Len(net.t, f.landing, n, "landing")
			}
		}
		if net.takesLiberty(holdFrame) {
			break
		}
		c.far.sent, worked = c.far.sent[1:], true
		if !c.deliver(f) {
			break
		}
	}
	for !c.closed && len(c.read) > 0 && !net.takesLiberty(holdRelease) {
		f := takeOne(&c.read, net.pick)
		c.receiver.Released(f.Header, len(f.payload))
		worked = true
	}
	for !c.closed && len(c.gets) > 0 && !net.takesLiberty(holdFetch) {
		c.fetch(takeOne(&c.gets, net.pick))
		worked = true
	}
	if !c.closed && c.cut && len(c.far.sent) == 0 {
		if net.beforeFailed != nil {
			net.beforeFailed(c.node.cfg.Rank, c.far.node.cfg.Rank)
		}
		c.node.Failed(c.far.node.cfg.Rank, errCut)
		worked = true
	}
	return worked
}

func takeOne[T any](s *[]T, pick func(int) int) T {
	i := 0
	if pick != nil {
		i = pick(len(*s))
	}
	v := (*s)[i]
	*s = slices.Delete(*s, i, i+1)
	return v
}

func (c *conn) announce() {
	n, peer := c.node, c.far.node.cfg.Rank
	var public link.Conn = c
	if n.net.canGet {
		public = getConn{c}
	}
	c.receiver = n.Connected(peer, public)
	if a := n.net.allowance; a != 0 {
		ep := n.endpoints.get(peer)
		n.flow.allowance, ep.credit, ep.peerCredit = a, a, a
	}
}

func (c *conn) deliver(f *frame) (more bool) {
	if hook := c.node.net.beforeDeliver; hook != nil {
		hook(c.far.node.cfg.Rank, c.node.cfg.Rank, f.Header)
		if kindOf(f.Header) == kindBundle {
			messages, _ := messagesIn(f.payload)
			for _, h := range messages {
				hook(c.far.node.cfg.Rank, c.node.cfg.Rank, h)
			}
		}
	}
	if f.borrowed {
		c.far.read = append(c.far.read, f)
	}
	if f.landing != nil {
		copy(f.landing, f.payload)
		return c.receiver.Deliver(f.Header, f.landing)
	}
	own := bytes.Clone(f.payload)
	defer clear(own)
	if len(own) > tiny.Frame { // it is to be divided
		c.receiver.Deliver(f.Header, own[:len(own)/3])
		return c.closed || c.receiver.Deliver(f.Header, own[len(own)/3:])
	}
	return c.receiver.Deliver(f.Header, own)
}

func (c *conn) fetch(g get) {
	if c.far.closed || c.node.net.takesLiberty(failGet) {
		clear(g.dst)
		c.receiver.Fetched(g.id, errCut)
		return
	}
	src, ok := c.far.exposed[g.key]
	require.True(c.node.net.t, ok && len(g.dst) <= len(src), "a get of memory that is not exposed")
	copy(g.dst, src)
	c.receiver.Fetched(g.id, nil)
}

type getConn struct{ *conn }

func (c getConn) HasRoomToPush(int) bool { return c.node.net.roomToPush }

func (c getConn) Expose(buf []byte) (link.Key, bool) {
	if c.node.net.takesLiberty(refuseExpose) {
		return link.Key{}, false
	}
	if c.exposed == nil {
		c.exposed = make(map[link.Key][]byte)
	}
	c.lastKey++
	key := link.Key{c.lastKey, ^c.lastKey, c.lastKey << 32}
	c.exposed[key] = buf
	return key, true
}

func (c getConn) Withdraw(key link.Key) {
	_, ok := c.exposed[key]
	require.True(c.node.net.t, ok, "a Withdraw of memory that is not exposed")
	delete(c.exposed, key)
}

func (c getConn) Get(id uint64, dst []byte, key link.Key) bool {
	require.NotEmpty(c.node.net.t, dst)
	if c.node.net.takesLiberty(refuseGet) {
		return false
	}
	c.gets = append(c.gets, get{id, dst, key})
	return true
}

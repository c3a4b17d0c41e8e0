package algorithm

// Gather, Scatter and Allgather across hosts. Short blocks are packed host by host, and the leaders
// move each host's as one: log H steps.

// gatherByHost is a gather on each host, and then one among the leaders.
func (m *Member) gatherByHost(dst, src []byte, blocks *Blocks, root int) {
	h := m.beginOnHosts(root)
	local, byHost := h.inHostOrder(blocks)
	m.withPacked(&byHost, root, func(all, own []byte) {
		h.local.gatherKnomial(own, src, &local, h.leaderIndex(h.own))
		if h.isLeader() {
			h.leaders.gatherKnomial(all, own, &byHost, h.rootHost)
		}
		if m.Rank == root && !m.Failed() {
			m.unpack(func(rank int) []byte { return blocks.Of(dst, rank) }, all)
		}
	})
}

// scatterByHost is a scatter among the leaders, and then one on each host.
func (m *Member) scatterByHost(dst []byte, src func(rank int) []byte, blocks *Blocks, root int) {
	h := m.beginOnHosts(root)
	local, byHost := h.inHostOrder(blocks)
	m.withPacked(&byHost, root, func(all, own []byte) {
		if m.Rank == root {
			at := 0
			for rank := range h.ranks {
				at += m.Copy(all[at:], src(rank))
			}
		}
		if h.isLeader() {
			h.leaders.scatterKnomial(own, func(host int) []byte { return byHost.Of(all, host) }, &byHost, h.rootHost)
		}
		h.local.scatterKnomial(dst, func(index int) []byte { return local.Of(own, index) }, &local, h.leaderIndex(h.own))
	})
}

// withPacked lends f room for every host's blocks on the root, and for its own host's on a leader.
func (m *Member) withPacked(byHost *Blocks, root int, f func(all, own []byte)) {
	switch h := m.hosts; {
	case m.Rank == root:
		m.withBuffer(byHost.start(h.Hosts()), func(all []byte) { f(all, byHost.Of(all, h.own)) })
	case h.isLeader():
		m.withBuffer(byHost.length(h.own), func(own []byte) { f(nil, own) })
	default:
		f(nil, nil)
	}
}

func (m *Member) unpack(dst func(rank int) []byte, all []byte) {
	for rank := range m.hosts.ranks {
		all = all[m.Copy(dst(rank), all):]
	}
}

// allgatherByLeaders has each leader collect its host's blocks, exchange them with the other
// leaders, and share the lot.
func (m *Member) allgatherByLeaders(dst func(rank int) []byte, blocks *Blocks) {
	h := m.beginOnHosts(0)
	local, byHost := h.inHostOrder(blocks)
	m.withBuffer(blocks.start(m.Size), func(all []byte) {
		own := byHost.Of(all, h.own)
		if h.local.Segment != nil {
			m.Copy(local.Of(own, h.local.Rank), dst(m.Rank))
			h.local.share(blockList{count: h.local.Size, block: func(index int) []byte { return local.Of(own, index) }})
		} else {
			h.local.gatherKnomial(own, dst(m.Rank), &local, 0)
		}
		if h.isLeader() {
			h.leaders.allgatherBruck(all, byHost, noRoot)
		}
		if h.local.share(oneBlock(all, 0)) {
			m.unpack(dst, all)
		}
	})
}

// allgatherRoundHosts is the ring algorithm among the hosts: H steps and n bytes. A host starts
// with a block on each of its lanes, of which it has no more than members. At each step the agents
// pass on one host's blocks and receive another's, while their host shares those that they pass on.
func (m *Member) allgatherRoundHosts(lanes int, block func(host, lane int) []byte) {
	h := m.beginOnHosts(0)
	next, previous := h.leaders.wrap(h.own+1), h.leaders.wrap(h.own-1)
	for step := range h.Hosts() {
		held := h.leaders.wrap(h.own - step)
		blocks := blockList{count: min(h.Count(held), lanes), block: func(lane int) []byte { return block(held, lane) }}
		if held != next {
			coming := h.leaders.wrap(held - 1)
			for lane := range h.ownLanes(min(h.Count(coming), lanes)) {
				m.Recv(h.agent(previous, lane), block(coming, lane))
			}
			for lane := range h.ownLanes(blocks.count) {
				m.Send(h.agent(next, lane), block(held, lane))
			}
		}
		if !h.local.share(blocks) || !m.Wait() {
			return
		}
	}
}

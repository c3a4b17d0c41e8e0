package algorithm

// Barrier and Bcast across hosts.

// barrierByHost has the leaders run a barrier once their hosts have arrived: log H steps.
func (m *Member) barrierByHost() {
	h := m.beginOnHosts(0)
	if h.local.Segment != nil {
		h.local.round(nil)
	} else {
		h.local.Gather(nil, nil, EqualBlocks(0), 0)
	}
	if h.isLeader() {
		h.leaders.Barrier()
	}
	h.local.share(oneBlock(nil, 0))
}

// bcastByHost is a broadcast among the leaders, and then one on each host: log H steps and
// n log H bytes.
func (m *Member) bcastByHost(buf []byte, root int) {
	h := m.beginOnHosts(root)
	if !h.isLeader() || h.leaders.bcastKnomial(buf, h.rootHost) {
		h.local.Bcast(buf, h.leaderIndex(h.own))
	}
}

// bcastPipelined sends pieces down a chain of the hosts, or down a binary tree if the chain would
// take too long to fill: n or 2n bytes. At each step an agent passes on its lane of one piece and
// receives that of the next, while its host shares a piece that is complete.
func (m *Member) bcastPipelined(buf []byte, root int) {
	h := m.beginOnHosts(root)
	lanes, lane := h.pipelineLanes(len(buf)), h.lane()
	size := lanes * laneSize
	steps := (len(buf) + size - 1) / size
	laneOf := func(step, lane int) []byte { return piece(buf, step*size+lane*laneSize, laneSize) }

	fanOut := 2
	if m.chainPays(len(buf)) {
		fanOut = 1
	}
	position := h.leaders.relativeRank(h.rootHost)
	agentAt := func(position int) int { return h.agent(h.leaders.wrap(h.rootHost+position), lane) }

	for step := -1; step < steps; step++ {
		hasPiece, hasNext := step >= 0, step+1 < steps
		if lane < lanes && hasNext && position > 0 {
			m.Recv(agentAt((position-1)/fanOut), laneOf(step+1, lane))
		}
		if lane < lanes && hasPiece {
			for child := position*fanOut + 1; child <= (position+1)*fanOut && child < h.Hosts(); child++ {
				m.Send(agentAt(child), laneOf(step, lane))
			}
		}
		if position == 0 && hasNext {
			h.local.share(oneBlock(piece(buf, (step+1)*size, size), h.rootIndex))
		}
		if position > 0 && hasPiece {
			h.local.share(blockList{count: lanes, block: func(lane int) []byte { return laneOf(step, lane) }})
		}
		if !m.Wait() {
			return
		}
	}
}

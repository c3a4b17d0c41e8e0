package algorithm

// Allreduce and ReduceScatter across hosts, and the Reduce that is built like them.

// allreduceByLeaders is for hosts that are one run each. The leaders run an allreduce, at its cost.
func (m *Member) allreduceByLeaders(dst, src []byte) {
	h := m.beginOnHosts(0)
	if !m.reduceOnHost(m.order(), oneBlock(src, 0), func(int) []byte { return dst }, nil, true) {
		return
	}
	if h.isLeader() {
		h.leaders.Allreduce(dst, dst)
	}
	h.local.share(oneBlock(dst, 0))
}

// allreduceByGatheringRuns gives every leader the partial results of all the runs, by an allgather
// of log H steps. Each leader then combines them for itself.
func (m *Member) allreduceByGatheringRuns(dst, src []byte) {
	h, o, n := m.beginOnHosts(0), m.order(), len(src)
	byHost := o.cellsByHost(n)
	m.withBuffer((1+o.runs())*n, func(buf []byte) {
		spare, cells := buf[:n], buf[n:]
		if !m.reduceOnHost(o, oneBlock(src, 0), func(int) []byte { return byHost.Of(cells, h.own) }, spare, true) {
			return
		}
		if h.isLeader() && h.leaders.allgatherBruck(cells, byHost, noRoot) {
			m.Copy(dst, m.foldRuns(o, cells, n))
		}
		h.local.share(oneBlock(dst, 0))
	})
}

// allreduceRoundHosts gives each host an equal part of the vector to reduce, and then runs an
// allgather: 2H steps, and n bytes for each run and n more.
func (m *Member) allreduceRoundHosts(dst, src []byte) {
	d := m.divideAmongHosts(len(src))
	if m.reduceOwnLane(d.ownLane(dst), src, &d) {
		m.allgatherRoundHosts(d.lanes, func(host, lane int) []byte { return d.lane(dst, host, lane) })
	}
}

// reduceRoundHosts is the same with a gather, piece by piece: H steps, and n bytes for each run.
// The root's host receives one vector more than that, and not log H as along the tree.
func (m *Member) reduceRoundHosts(dst, src []byte, root int) {
	h := m.hosts
	size := m.pieceSize(len(src), h.Hosts()*(m.ScratchLimit/2))
	for at := range pieces(len(src), size) {
		operand := piece(src, at, size)
		d := m.divideAmongHosts(len(operand))
		ok := m.withBuffer(len(d.ownLane(operand)), func(own []byte) {
			switch {
			case !m.reduceOwnLane(own, operand, &d):
			case m.Rank == root:
				m.gatherLanes(piece(dst, at, size), own, &d)
			case h.local.Rank < d.lanes:
				m.Send(root, own)
			}
		})
		if !ok {
			return
		}
	}
}

// gatherLanes starts to receive every agent's lane of dst. This member's is in own.
func (m *Member) gatherLanes(dst, own []byte, d *division) {
	m.Copy(d.ownLane(dst), own)
	for host := range d.Hosts() {
		for lane := range min(d.Count(host), d.lanes) {
			if agent := d.Member(host, lane); agent != m.Rank {
				m.Recv(agent, d.lane(dst, host, lane))
			}
		}
		if host%MaxInFlight == MaxInFlight-1 && !m.Wait() {
			return
		}
	}
}

// A division gives each host an equal part of a vector, and divides that among its first few members.
type division struct {
	*hosts
	byHost          Blocks
	lanes, elemSize int
}

func (m *Member) divideAmongHosts(n int) division {
	byHost := evenBlocks(n, m.ElemSize, m.hosts.Hosts())
	return division{m.hosts, byHost, max(min(byHost.length(0)/longBlock, maxLanes), 1), m.ElemSize}
}

func (d *division) lane(buf []byte, host, lane int) []byte {
	byLane := evenBlocks(d.byHost.length(host), d.elemSize, min(d.Count(host), d.lanes))
	return byLane.Of(d.byHost.Of(buf, host), lane)
}

// ownLane returns nil on a member that has none.
func (d *division) ownLane(buf []byte) []byte {
	if d.local.Rank >= d.lanes {
		return nil
	}
	return d.lane(buf, d.own, d.local.Rank)
}

// reduceOwnLane leaves in dst the combination of this member's lane of every src.
func (m *Member) reduceOwnLane(dst, src []byte, d *division) bool {
	longestLanes := evenBlocks(d.byHost.length(0), m.ElemSize, min(d.fewest, d.lanes))
	return m.reduceLanes(dst, d.lanes, longestLanes.length(0), func(host, lane int) []byte { return d.lane(src, host, lane) })
}

// reduceScatterRoundHosts has a lane for each member of a host: H steps, and n bytes for each run.
func (m *Member) reduceScatterRoundHosts(dst, src []byte) {
	m.reduceLanes(dst, m.Size, len(dst), func(host, index int) []byte { return cell(src, m.hosts.Member(host, index), len(dst)) })
}

// reduceLanes is the pairwise exchange among the hosts. A host gets one reduced block for each of
// its lanes, and has at most one lane for each member. The lane's agent gets it in dst. No block is
// longer than longest.
//
// At step i a host reduces the blocks of the host i ahead, while it still sends those of earlier
// steps. It reduces its own last. Each agent combines what all the hosts have sent of a piece once
// it has sent the first of the next, so that its link stays busy meanwhile.
func (m *Member) reduceLanes(dst []byte, lanes, longest int, block func(host, lane int) []byte) bool {
	// An agent waits once in so many steps, so that its link does not idle between them.
	const (
		stepsPerWait = 4
		outBuffers   = stepsPerWait + 1
	)

	h, o := m.beginOnHosts(0), m.order()
	isAgent, ownRuns := h.local.Rank < lanes, len(o.local)
	lanesEach := func(members int) int { return (min(h.most, lanes) + members - 1) / members }
	room := m.ScratchLimit / (1 + o.runs() + outBuffers*lanesEach(h.fewest)*o.mostRuns)
	size := m.pieceSize(longest, min(2*laneSize, room))
	if size < longest { // a pipeline of shorter pieces starts sooner
		size = m.pieceSize(longest, min(laneSize, room))
	}
	inSize, outSize := 0, 0
	if isAgent {
		inSize, outSize = o.runs()*size, lanesEach(h.local.Size)*ownRuns*size
	}
	return m.withBuffer(size+inSize+outBuffers*outSize, func(buf []byte) {
		spare, in, outs := buf[:size], buf[size:][:inSize], buf[size+inSize:]
		fold := func(at int) {
			if result := piece(dst, at, size); isAgent {
				m.Copy(result, m.foldRuns(o, in, len(result)))
			}
		}
		sent, last := 0, 0
		for at := range pieces(longest, size) {
			byHost := o.cellsByHost(len(piece(dst, at, size)))
			for step := 1; step <= h.Hosts(); step++ {
				to, from := h.leaders.wrap(h.own+step), h.leaders.wrap(h.own-step)
				blocks := blockList{count: min(h.Count(to), lanes), block: func(lane int) []byte { return piece(block(to, lane), at, size) }}
				out := cell(outs, sent%outBuffers, outSize)
				partials := func(lane int) []byte {
					if to == h.own {
						return byHost.Of(in, h.own)
					}
					return cell(out, lane/h.local.Size, ownRuns*size)[:ownRuns*len(blocks.block(lane))]
				}
				if !m.reduceOnHost(o, blocks, partials, spare, true) {
					return
				}
				if to == h.own {
					continue
				}
				if step%stepsPerWait == 1 && !m.Wait() {
					return
				}
				for lane := range h.ownLanes(blocks.count) {
					m.Send(h.agent(to, lane), partials(lane))
				}
				sent++
				if step == 1 && at > 0 {
					fold(last)
				}
				if isAgent {
					m.Recv(h.agent(from, h.local.Rank), byHost.Of(in, from))
				}
			}
			last = at
		}
		if m.Wait() {
			fold(last)
		}
	})
}

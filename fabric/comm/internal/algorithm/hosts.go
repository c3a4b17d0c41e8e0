package algorithm

// A team that has several hosts, and several members on some, runs its collectives in two levels.
// Members combine or share data within their host, and it crosses the network once for each host
// that needs it.
//
// A host's part in the traffic between hosts is divided into lanes, so that no one member carries
// all of it. The member that serves a lane is the host's agent for it, and the agent of lane 0 is
// the host's leader. That is the member with index 0, except that a root leads its own host.
//
// In the costs, H is the number of hosts, and the bytes are those that one host sends.

import (
	"iter"

	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// A pipelined collective moves laneSize bytes on each lane at each step. It adds a lane only if
// that leaves it pipelineSteps steps, of which filling the pipeline takes the first few.
const (
	laneSize      = 64 << 10
	pipelineSteps = 32
	maxLanes      = 16
)

// hosts is what a member knows of its team's hosts.
type hosts struct {
	*placement.Map
	own          int // this member's host
	fewest, most int // the members that any host has

	local   Member // this member among those of its host, ranked by index
	leaders Member // this member among the leaders, ranked by host; for use by a leader only

	rootHost, rootIndex int // of the collective that is running; zero if it has no root

	// These are made when they are first needed.
	fixedOrder, hostOrder *order
	before                []int // Before of each host, and of Hosts
	served                []int // see servedBefore

	localOffsets, hostOffsets []int // reused by inHostOrder
}

// A subset is the Exchange of some members of a team, who have ranks of their own.
type subset struct {
	*Member  // of the whole team, whose Exchange may change
	teamRank func(rank int) int
}

func (s *subset) Send(to int, data []byte)  { s.Member.Send(s.teamRank(to), data) }
func (s *subset) Recv(from int, buf []byte) { s.Member.Recv(s.teamRank(from), buf) }

func (s *subset) RecvAndWait(from int, buf []byte) bool {
	return s.Member.RecvAndWait(s.teamRank(from), buf)
}

func (m *Member) among(rank, size int, teamRank func(int) int) Member {
	return Member{Exchange: &subset{m, teamRank}, Rank: rank, Size: size, ScratchLimit: m.ScratchLimit}
}

// Place tells a member where all of them are. Each calls it between the same two collectives.
// It returns the Member that runs collectives among those of this host, which is the one to give a
// [Segment], or nil if this member has its host to itself.
func (m *Member) Place(p *placement.Map) (onHost *Member) {
	switch p.Hosts() {
	case m.Size:
		return nil
	case 1:
		m.level = wholeTeamOnHost
		return m
	}
	h := &hosts{Map: p, own: p.Host(m.Rank), fewest: m.Size}
	for host := range p.Hosts() {
		h.fewest, h.most = min(h.fewest, p.Count(host)), max(h.most, p.Count(host))
	}
	h.local = m.among(p.Index(m.Rank), p.Count(h.own), func(index int) int { return p.Member(h.own, index) })
	h.local.level = ownHostsPart
	h.leaders = m.among(h.own, p.Hosts(), func(host int) int { return h.agent(host, 0) })
	m.hosts = h
	if h.local.Size == 1 {
		return nil
	}
	return &h.local
}

// beginOnHosts starts a two-level algorithm. One that has no root passes rank 0.
func (m *Member) beginOnHosts(root int) *hosts {
	h := m.hosts
	h.rootHost, h.rootIndex = h.Host(root), h.Index(root)
	h.local.ElemSize, h.leaders.ElemSize = m.ElemSize, m.ElemSize
	return h
}

// leaderIndex returns the index of a host's leader.
func (h *hosts) leaderIndex(host int) int {
	if host == h.rootHost {
		return h.rootIndex
	}
	return 0
}

// agent returns the rank that serves a lane on a host. A small host gives a member several lanes.
func (h *hosts) agent(host, lane int) int {
	return h.Member(host, (h.leaderIndex(host)+lane)%h.Count(host))
}

// lane returns this member's first lane. It serves none if that is not below the number of lanes.
func (h *hosts) lane() int { return h.local.wrap(h.local.Rank - h.leaderIndex(h.own)) }

func (h *hosts) isLeader() bool { return h.lane() == 0 }

// ownLanes yields the lanes that this member serves, out of so many.
func (h *hosts) ownLanes(lanes int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for lane := h.lane(); lane < lanes && yield(lane); {
			lane += h.local.Size
		}
	}
}

// pipelineLanes returns the lanes for a pipeline of n bytes. No member serves more than one.
func (h *hosts) pipelineLanes(n int) int {
	return max(min(n/(pipelineSteps*laneSize), h.fewest, maxLanes), 1)
}

// ranks yields the team's ranks, host by host.
func (h *hosts) ranks(yield func(int) bool) {
	for host := range h.Hosts() {
		for index := range h.Count(host) {
			if !yield(h.Member(host, index)) {
				return
			}
		}
	}
}

// inHostOrder describes the members' blocks as they lie when they are packed host by host. Local
// has a block for each member of this host, and byHost has one for each host.
func (h *hosts) inHostOrder(blocks *Blocks) (local, byHost Blocks) {
	if blocks.areEqual() {
		for host := len(h.before); host <= h.Hosts(); host++ {
			h.before = append(h.before, h.Before(host))
		}
		return *blocks, Blocks{offsets: h.before, elemSize: blocks.start(1)}
	}
	h.localOffsets, h.hostOffsets = append(h.localOffsets[:0], 0), append(h.hostOffsets[:0], 0)
	for host := range h.Hosts() {
		length := 0
		for index := range h.Count(host) {
			length += blocks.length(h.Member(host, index))
			if host == h.own {
				h.localOffsets = append(h.localOffsets, length)
			}
		}
		h.hostOffsets = append(h.hostOffsets, h.hostOffsets[host]+length)
	}
	return BlocksAt(h.localOffsets), BlocksAt(h.hostOffsets)
}

// withBuffer lends f a buffer, which unlike scratch outlasts the algorithms that f calls, and then
// finishes the transfers that f has started. After a failure the fabric may still be using the
// buffer, so it is left to the collector.
func (m *Member) withBuffer(n int, f func(buf []byte)) bool {
	if s, recording := m.Exchange.(*Schedule); recording { // whose scratch is never reused
		f(s.Scratch(n))
		return m.Wait()
	}
	b := bufpool.Get(n)
	f(b.Bytes)
	if !m.Wait() {
		return false
	}
	b.Free()
	return true
}

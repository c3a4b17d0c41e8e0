package collective

// How a team comes to know its hosts. The world learns them in its first collective, by an
// allgather of 16 bytes a member, unless the launcher has said that the job has only one. Any other
// team works them out from its parent's.

import (
	"math"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// A hostEntry is what a member of the world tells the others.
type hostEntry struct {
	host         uint64
	scratchLimit int32
	anyOrder     bool
}

// place gives the exchange's Member its team's placement, which it first learns if need be.
func (x *Exchange) place() {
	s, j := x.state, x.state.team.Job()
	if s.placement == nil {
		entries := AllgatherValue(x, hostEntry{j.Host(), int32(min(s.scratchLimit, math.MaxInt32)), s.anyOrder})
		if x.Failed() {
			return
		}
		hosts := make([]uint64, len(entries))
		for rank, e := range entries {
			hosts[rank] = e.host
			s.anyOrder = s.anyOrder && e.anyOrder
			s.scratchLimit = min(s.scratchLimit, max(int(e.scratchLimit), minScratch))
		}
		x.Member.ScratchLimit = s.scratchLimit
		s.placement = placement.New(hosts)
	}
	x.onHost, x.placed = x.Member.Place(s.placement), true
}

// placementOf returns that of a team of these members, in this order.
func (s *teamState) placementOf(ranks []int) *placement.Map {
	hosts := make([]int, len(ranks))
	for i, rank := range ranks {
		hosts[i] = s.placement.Host(rank)
	}
	return placement.New(hosts)
}

// checkHostOf pings the ranks that share a host with one that is out of reach, if those are known.
// Should the host have gone, they would otherwise be found one at a time, each after a timeout.
func (f *feature) checkHostOf(jobRank int) {
	hosts := stateKey.Get(f.job.World()).placement
	if hosts == nil || !f.job.PeersListenLocked() {
		return
	}
	host := hosts.Host(jobRank)
	if f.silentHosts[host] || host == hosts.Host(f.job.World().Rank()) {
		return
	}
	f.silentHosts[host] = true
	for index := range hosts.Count(host) {
		f.job.Worker().Ping(hosts.Member(host, index))
	}
}

// rankOnHost returns the team rank of the member that has an index on this host.
func (s *teamState) rankOnHost(index int) int {
	return s.placement.Member(s.placement.Host(s.team.Rank()), index)
}

// chooseOrder lets a reduction take any order, if that cannot change
// its result. Members may have passed the same Op in ways that do not all show it to be built in,
// so they vote. That is worth its cost only for a long vector.
func (x *Exchange) chooseOrder(p *Plan) {
	freedom := x.state.freedom()
	x.reduceWith(p.Op, p.ElemSize, freedom)
	if !x.votesOnOrder(p) {
		return
	}
	x.vote = x.identify(p.Op) != notBuiltIn
	allreduceInHostOrder(x, &x.vote, and)
	if x.vote {
		freedom = algorithm.AnyOrder
	}
	x.reduceWith(p.Op, p.ElemSize, freedom)
}

// freedom is that of the team's reductions, unless a vote widens it.
func (s *teamState) freedom() algorithm.Freedom {
	if s.anyOrder {
		return algorithm.HostOrder
	}
	return algorithm.FixedOrder
}

func (x *Exchange) votesOnOrder(p *Plan) bool {
	return x.Member.SpansHosts() && x.mayGainFromAnyOrder(p)
}

// mayGainFromAnyOrder is apart from votesOnOrder so that the test there is inlined.
func (x *Exchange) mayGainFromAnyOrder(p *Plan) bool {
	return p.Op != nil && x.Member.GainsFromAnyOrder(p.Length, p.Kind == Reduce) && p.Op.onIntegers()
}

func and(acc, in []bool) { acc[0] = acc[0] && in[0] }

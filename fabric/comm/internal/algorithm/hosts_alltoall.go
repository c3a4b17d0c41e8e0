package algorithm

// All-to-alls of short blocks across hosts, with one message for each pair of hosts. Lane g of a
// host carries its traffic with host g, in both directions.
//
//  1. Each member gives each agent its blocks for the hosts that the agent serves.
//  2. An agent sends each of those hosts all that its own host has for it.
//  3. The agents hand out what they have received, which is step 1 in reverse.

import "iter"

// servedBefore returns, for each index and the end, how many members are on the hosts that the
// agents of lower index serve.
func (h *hosts) servedBefore() []int {
	if h.served == nil {
		h.served = make([]int, h.local.Size+1)
		for host := range h.Hosts() {
			h.served[host%h.local.Size+1] += h.Count(host)
		}
		for index := range h.local.Size {
			h.served[index+1] += h.served[index]
		}
	}
	return h.served
}

// ranksByAgent yields the team's ranks, in the order of the agents that serve their hosts.
func (h *hosts) ranksByAgent(yield func(int) bool) {
	for agent := range h.local.Size {
		for host := agent; host < h.Hosts(); host += h.local.Size {
			for index := range h.Count(host) {
				if !yield(h.Member(host, index)) {
					return
				}
			}
		}
	}
}

// servedHosts yields each host that this member serves, and how many members the earlier ones have.
func (h *hosts) servedHosts() iter.Seq2[int, int] {
	return func(yield func(host, before int) bool) {
		before := 0
		for host := range h.ownLanes(h.Hosts()) {
			if !yield(host, before) {
				return
			}
			before += h.Count(host)
		}
	}
}

func (m *Member) alltoallByHost(dst, src []byte, blockSize int) {
	h := m.beginOnHosts(0)
	members, byAgent := h.local.Size, Blocks{offsets: h.servedBefore(), elemSize: blockSize}
	longest, rowSize := 0, byAgent.length(h.local.Rank)
	for agent := range members {
		longest = max(longest, byAgent.length(agent))
	}
	m.withBuffer(len(src)+2*members*rowSize, func(buf []byte) {
		// Each of these two has a row for each member of this host, or a message for each host served.
		own, first, second := buf[:len(src)], buf[len(src):][:members*rowSize], buf[len(src)+members*rowSize:]
		ownPart := func(agent int) []byte { return byAgent.Of(own, agent) }
		message := func(buf []byte, host, before int) []byte {
			return buf[members*before*blockSize:][:members*h.Count(host)*blockSize]
		}

		at := 0
		for rank := range h.ranksByAgent {
			at += m.Copy(own[at:], cell(src, rank, blockSize))
		}
		if !h.local.alltoallOnHost(longest, func(index int) []byte { return cell(first, index, rowSize) }, ownPart) {
			return
		}

		// A message has its blocks in order of their receivers, and then of their senders.
		at = 0
		for receiver := 0; receiver < rowSize; receiver += blockSize {
			for sender := range members {
				at += m.Copy(second[at:], first[sender*rowSize+receiver:][:blockSize])
			}
		}
		for host, before := range h.servedHosts() {
			if host == h.own {
				m.Copy(message(first, host, before), message(second, host, before))
				continue
			}
			m.Recv(h.agent(host, h.own), message(first, host, before))
			m.Send(h.agent(host, h.own), message(second, host, before))
		}
		if !m.Wait() {
			return
		}

		for host, before := range h.servedHosts() {
			for receiver := range members {
				m.Copy(second[receiver*rowSize+before*blockSize:], cell(message(first, host, before), receiver, h.Count(host)*blockSize))
			}
		}
		if h.local.alltoallOnHost(longest, ownPart, func(index int) []byte { return cell(second, index, rowSize) }) {
			for rank := range h.ranksByAgent {
				own = own[m.Copy(cell(dst, rank, blockSize), own):]
			}
		}
	})
}

// alltoallOnHost is for members that know each other's lengths, of which longest is the greatest.
func (m *Member) alltoallOnHost(longest int, dst, src func(index int) []byte) bool {
	if m.Segment != nil {
		return m.alltoallShared(longest, dst, src)
	}
	return m.AlltoallInto(dst, src, true)
}

// AlltoallPadded is AlltoallInto for short blocks, of which the longest on any member is known. Each
// goes in an Alltoall, padded to that and led by a byte that has its length. If a member's block has
// another length than its place in dst, it returns that member and that length. It looks at the data, so a
// [Schedule] cannot record it.
func (m *Member) AlltoallPadded(dst, src func(rank int) []byte, longest int) (rank, length int, mismatched bool) {
	size := 1 + longest
	m.withBuffer(m.Size*size, func(buf []byte) {
		clear(buf) // or the padding would carry whatever the buffer last held
		for to := range m.Size {
			buf[to*size] = byte(copy(buf[to*size+1:], src(to)))
		}
		m.Alltoall(buf, buf)
		if m.Failed() {
			return
		}
		for rank = range m.Size {
			length = int(buf[rank*size])
			if mismatched = length != len(dst(rank)); mismatched {
				return
			}
			copy(dst(rank), buf[rank*size+1:])
		}
	})
	return rank, length, mismatched
}

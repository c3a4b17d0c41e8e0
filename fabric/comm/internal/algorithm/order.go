package algorithm

// The order of a reduction across hosts.
//
// A run is a subtree of the reduction tree that lies whole on one host, and is not part of a larger
// such subtree. A host reduces each of its runs by itself, and the rest of the tree combines those
// partial results. With 18 members in blocks of six, the hosts have one, two and two runs:
//
//	( (((0 1)(2 3))(4 5))  ((6 7)(8 9)) )  ( ((10 11) (12 13))  ((14 15)(16 17)) )
//	   └──── host 0 ────┘  └─────── host 1 ────────┘  └────────── host 2 ───────┘
//
// If any order will do, each host is one run, and the hosts are the leaves of the tree.

import (
	"math/bits"

	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// An order is one of those two ways. A buffer of partial results has a cell for each run: host by
// host, and on a host in rank order.
type order struct {
	leaves    *placement.Map // the host of each leaf
	firstCell []int          // of each host, and then the number of cells
	mostRuns  int            // on any host
	steps     []foldStep     // one for each run, in rank order

	local  []subtree // this host's runs, over the members' indices
	ownRun int       // the one that has this member
	inRun  Member    // this member among those of that run

	plan reducePlan // of the latest reduce
}

// A foldStep pushes a run's cell on a stack, and then combines the top two cells so many times.
type foldStep struct{ cell, combines int32 }

// reducesByHost reports whether each host is one run. If the hosts have equal blocks of a power of
// two, the reduction tree is that of the hosts over that of each host's members.
func (m *Member) reducesByHost() bool {
	h := m.hosts
	return m.Freedom >= HostOrder || h.InEqualBlocks() && bits.OnesCount(uint(h.most)) == 1
}

// order returns that of the reduction that is running.
func (m *Member) order() *order {
	h := m.hosts
	if m.reducesByHost() {
		if h.hostOrder == nil {
			h.hostOrder = m.newOrder(placement.OnePerHost(h.Hosts()))
		}
		return h.hostOrder
	}
	if h.fixedOrder == nil {
		h.fixedOrder = m.newOrder(h.Map)
	}
	return h.fixedOrder
}

func (m *Member) newOrder(leaves *placement.Map) *order {
	h := m.hosts
	o := &order{leaves: leaves, firstCell: make([]int, h.Hosts()+1), plan: reducePlan{rootHost: -1}}
	var hostOfStep []int
	var visit func(s subtree)
	visit = func(s subtree) {
		host := leaves.Host(s.first)
		if o.held(host, s) < s.count {
			lower, upper := s.children()
			visit(lower)
			visit(upper)
			o.steps[len(o.steps)-1].combines++
			return
		}
		o.steps, hostOfStep = append(o.steps, foldStep{cell: int32(o.firstCell[host+1])}), append(hostOfStep, host)
		o.firstCell[host+1]++ // which counts the host's runs, for now
		if host == h.own {
			o.local = append(o.local, subtree{leaves.Index(s.first), s.count})
		}
	}
	visit(subtree{0, leaves.Size()})
	for host := range h.Hosts() {
		o.mostRuns = max(o.mostRuns, o.firstCell[host+1])
		o.firstCell[host+1] += o.firstCell[host]
	}
	for i, host := range hostOfStep {
		o.steps[i].cell += int32(o.firstCell[host])
	}

	if leaves != h.Map {
		o.local[0].count = h.local.Size
	}
	for !o.local[o.ownRun].has(h.local.Rank) {
		o.ownRun++
	}
	run := o.local[o.ownRun]
	o.inRun = m.among(h.local.Rank-run.first, run.count, func(i int) int { return h.Member(h.own, run.first+i) })
	return o
}

// runs returns how many all the hosts have.
func (o *order) runs() int { return len(o.steps) }

// held returns how many of a subtree's leaves are on a host.
func (o *order) held(host int, s subtree) int {
	return o.leaves.Below(host, s.first+s.count) - o.leaves.Below(host, s.first)
}

// cellsByHost divides a buffer of cells, each of n bytes, among the hosts.
func (o *order) cellsByHost(n int) Blocks { return Blocks{offsets: o.firstCell, elemSize: n} }

// cell returns one of a buffer's cells, each of n bytes.
func cell(cells []byte, i, n int) []byte { return cells[i*n:][:n] }

// foldRuns combines the partial results of all the runs, and returns the cell that has the result.
func (m *Member) foldRuns(o *order, cells []byte, n int) []byte {
	var stack [64]int
	depth := 0
	for _, step := range o.steps {
		stack[depth] = int(step.cell)
		depth++
		for range step.combines {
			depth--
			m.Combine(cell(cells, stack[depth-1], n), cell(cells, stack[depth], n))
		}
	}
	return cell(cells, stack[0], n)
}

// reduceOnHost combines the members' blocks over each of this host's runs. The owner of a block
// gets the results in the consecutive cells of out(block). Spare has room for any block. Unless
// mayShare is set, which all the host's members agree on, it uses messages.
func (m *Member) reduceOnHost(o *order, blocks blockList, out func(block int) []byte, spare []byte, mayShare bool) bool {
	local := &m.hosts.local
	if local.Segment != nil && mayShare {
		if declined, ok := local.reduceRunsShared(o.local, blocks, out); !declined {
			return ok
		}
	}
	o.inRun.ElemSize = m.ElemSize
	run := o.local[o.ownRun]
	for i := range blocks.count {
		src, owner := blocks.block(i), blocks.owner(i, local.Size)
		switch {
		case local.Rank == owner:
			cells := out(i)
			o.inRun.Reduce(cell(cells, o.ownRun, len(src)), src, o.inRun.Rank)
			for j, other := range o.local {
				if j != o.ownRun {
					local.Recv(other.first, cell(cells, j, len(src)))
				}
			}
		case run.has(owner):
			o.inRun.Reduce(nil, src, owner-run.first)
		case run.count == 1:
			local.Send(owner, src)
		default:
			o.inRun.Reduce(spare[:len(src)], src, 0)
			if local.Rank == run.first {
				local.Send(owner, spare[:len(src)])
			}
		}
		if !m.Wait() {
			return false
		}
	}
	return true
}

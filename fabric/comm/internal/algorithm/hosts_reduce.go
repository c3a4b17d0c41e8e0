package algorithm

// Reduce across hosts. Each node of the reduction tree above the runs is combined on one host. That
// is its parent's host if that holds any of its leaves, and otherwise the host of its middle leaf.
// The tree's root is on the root's host. A value crosses the network only where a node and its
// parent are on different hosts, which is H-1 times if each host is one run.

import (
	"cmp"
	"slices"
)

// A reducePlan lists what one host sends, receives and combines in a Reduce to some root's host. It
// works on cells, of which the first hold the host's runs.
type reducePlan struct {
	rootHost int
	steps    []planStep
	cells    int
	result   int // the cell, on the root's host
}

// Every host takes its steps in order of height, so none waits for a host that waits for it.
type planStep struct {
	height int // of the node that is combined, sent or received
	action planAction
	cell   int
	other  int // the cell of the upper operand, or the host at the other end
}

type planAction uint8

const (
	combineNode planAction = iota // which comes before the others of its height
	sendNode
	receiveNode
)

// planFor returns this host's plan. It keeps the latest, since a program's root seldom changes.
func (o *order) planFor(rootHost, own int) *reducePlan {
	plan := &o.plan
	if plan.rootHost == rootHost {
		return plan
	}
	*plan = reducePlan{rootHost: rootHost, steps: plan.steps[:0], cells: len(o.local)}
	nextRun := 0
	plan.result = o.addSteps(subtree{0, o.leaves.Size()}, rootHost, own, &nextRun)
	slices.SortStableFunc(plan.steps, func(a, b planStep) int {
		return cmp.Or(cmp.Compare(a.height, b.height), cmp.Compare(min(a.action, sendNode), min(b.action, sendNode)))
	})
	return plan
}

// addSteps adds those of a node that is combined on a host, and returns its cell if that is own.
func (o *order) addSteps(node subtree, host, own int, nextRun *int) (cell int) {
	switch o.held(own, node) {
	case 0:
		return 0
	case node.count:
		*nextRun++
		return *nextRun - 1
	}
	plan := &o.plan
	lower, upper := node.children()
	var cells [2]int
	for i, child := range [2]subtree{lower, upper} {
		childHost := host
		if o.held(host, child) == 0 {
			childHost = o.leaves.Host(child.first + child.count/2)
		}
		cells[i] = o.addSteps(child, childHost, own, nextRun)
		switch {
		case childHost == host:
		case childHost == own:
			plan.steps = append(plan.steps, planStep{child.height(), sendNode, cells[i], host})
		case host == own:
			cells[i] = plan.cells
			plan.cells++
			plan.steps = append(plan.steps, planStep{child.height(), receiveNode, cells[i], childHost})
		}
	}
	if host == own {
		plan.steps = append(plan.steps, planStep{node.height(), combineNode, cells[0], cells[1]})
	}
	return cells[0]
}

// reduceAlongTree takes about log H steps for each piece, and n bytes for each run.
func (m *Member) reduceAlongTree(dst, src []byte, root int) {
	h := m.beginOnHosts(root)
	m.reducePipelined(m.order().planFor(h.rootHost, h.own), dst, src, root)
}

// reduceAlongChain passes the running result from host to host, towards the root's: one step for
// each piece, and n bytes. No host receives more than that.
func (m *Member) reduceAlongChain(dst, src []byte, root int) {
	h := m.beginOnHosts(root)
	steps := []planStep{
		{action: receiveNode, cell: 1, other: h.leaders.wrap(h.own + 1)},
		{action: combineNode, cell: 0, other: 1},
		{action: sendNode, cell: 0, other: h.leaders.wrap(h.own - 1)},
	}
	switch h.leaders.relativeRank(h.rootHost) {
	case 0:
		steps = steps[:2]
	case h.Hosts() - 1:
		steps = steps[2:]
	}
	m.reducePipelined(&reducePlan{steps: steps, cells: 2}, dst, src, root)
}

// reducePipelined takes pieces through a plan, with a lane for each agent. A host reduces one
// piece while it sends the one before.
func (m *Member) reducePipelined(plan *reducePlan, dst, src []byte, root int) {
	h, o := m.hosts, m.order()
	lanes, lane := h.pipelineLanes(len(src)), h.lane()

	// A host receives at most one sibling for each node above each of its runs.
	mostCells := min(o.mostRuns*(1+subtree{0, o.leaves.Size()}.height()), o.runs())
	size := m.pieceSize(len(src), min(laneSize, m.ScratchLimit/(2*mostCells+1)))
	setSize := 0
	if lane < lanes {
		setSize = plan.cells * size
	}
	m.withBuffer(size+2*setSize, func(buf []byte) {
		spare, cells, otherCells := buf[:size], buf[size:][:setSize], buf[size+setSize:]
		for at := range pieces(len(src), lanes*size) {
			laneOf := func(b []byte, lane int) []byte { return piece(b, at+lane*size, size) }
			blocks := blockList{lanes, func(lane int) []byte { return laneOf(src, lane) }, h.leaderIndex(h.own)}
			if !m.reduceOnHost(o, blocks, func(int) []byte { return cells }, spare, len(src) >= MinSharedRooted) || !m.Wait() {
				return
			}
			if lane >= lanes {
				continue
			}
			n := len(laneOf(src, lane))
			if !m.followPlan(plan, lane, cells, n) {
				return
			}
			if m.Rank == root {
				m.Copy(laneOf(dst, 0), cell(cells, plan.result, n))
				for other := 1; other < lanes; other++ {
					m.Recv(h.agent(h.own, other), laneOf(dst, other))
				}
				m.Wait() // since an Op that panics must leave nothing writing to dst
			} else if h.own == h.rootHost {
				m.Send(root, cell(cells, plan.result, n))
			}
			cells, otherCells = otherCells, cells
		}
	})
}

// followPlan takes the steps for one lane, in cells of n bytes. Its last sends are still under way.
func (m *Member) followPlan(plan *reducePlan, lane int, cells []byte, n int) bool {
	receiving := false
	for _, step := range plan.steps {
		switch step.action {
		case sendNode:
			m.Send(m.hosts.agent(step.other, lane), cell(cells, step.cell, n))
		case receiveNode:
			m.Recv(m.hosts.agent(step.other, lane), cell(cells, step.cell, n))
			receiving = true
		case combineNode:
			if receiving && !m.Wait() {
				return false
			}
			receiving = false
			m.Combine(cell(cells, step.cell, n), cell(cells, step.other, n))
		}
	}
	return true
}

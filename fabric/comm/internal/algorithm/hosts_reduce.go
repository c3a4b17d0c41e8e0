package algorithm

// Reduce across hosts. Each node of the reduction tree above the runs is combined on one host. That
// is its parent's host if that holds any of its leaves, and otherwise the host of its middle leaf.
// The tree's root is on the root's host. A value crosses the network only where a node and its
// parent are on different hosts, which is H-1 times if each host is one run.

import (
	"cmp"
	"slices"
)

// A route is one host's part in that, for one root's host. It works on cells, of which the first
// hold the host's runs.
type route struct {
	rootHost int
	steps    []routeStep
	cells    int
	result   int // the cell, on the root's host
}

// Every host takes its steps in order of height, so none waits for a host that waits for it.
type routeStep struct {
	height int // of the node that is combined, sent or received
	action routeAction
	cell   int
	other  int // the cell of the upper operand, or the host at the other end
}

type routeAction uint8

const (
	combineNode routeAction = iota // which comes before the others of its height
	sendNode
	receiveNode
)

// routeTo returns this host's route. It keeps the latest, since a program's root seldom changes.
func (o *order) routeTo(rootHost, own int) *route {
	r := &o.route
	if r.rootHost == rootHost {
		return r
	}
	*r = route{rootHost: rootHost, steps: r.steps[:0], cells: len(o.local)}
	nextRun := 0
	r.result = o.addSteps(subtree{0, o.leaves.Size()}, rootHost, own, &nextRun)
	slices.SortStableFunc(r.steps, func(a, b routeStep) int {
		return cmp.Or(cmp.Compare(a.height, b.height), cmp.Compare(min(a.action, sendNode), min(b.action, sendNode)))
	})
	return r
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
	r := &o.route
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
			r.steps = append(r.steps, routeStep{child.height(), sendNode, cells[i], host})
		case host == own:
			cells[i] = r.cells
			r.cells++
			r.steps = append(r.steps, routeStep{child.height(), receiveNode, cells[i], childHost})
		}
	}
	if host == own {
		r.steps = append(r.steps, routeStep{node.height(), combineNode, cells[0], cells[1]})
	}
	return cells[0]
}

// reducePipelined takes pieces along the route, with a lane for each agent: about log H steps for
// each piece, and n bytes for each run. A host reduces one piece while it sends the one before.
func (m *Member) reducePipelined(dst, src []byte, root int) {
	h, o := m.beginOnHosts(root), m.order()
	r := o.routeTo(h.rootHost, h.own)
	lanes, lane := h.pipelineLanes(len(src)), h.lane()

	// A host receives at most one sibling for each node above each of its runs.
	mostCells := min(o.mostRuns*(1+subtree{0, o.leaves.Size()}.height()), o.runs())
	size := min(m.wholeElems(min(laneSize, m.ScratchLimit/(2*mostCells+1))), len(src))
	setSize := 0
	if lane < lanes {
		setSize = r.cells * size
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
			if !m.followRoute(r, lane, cells, n) {
				return
			}
			if m.Rank == root {
				copy(laneOf(dst, 0), cell(cells, r.result, n))
				for other := 1; other < lanes; other++ {
					m.Recv(h.agent(h.own, other), laneOf(dst, other))
				}
			} else if h.own == h.rootHost {
				m.Send(root, cell(cells, r.result, n))
			}
			cells, otherCells = otherCells, cells
		}
	})
}

// followRoute takes the steps for one lane, in cells of n bytes. Its last sends are still under way.
func (m *Member) followRoute(r *route, lane int, cells []byte, n int) bool {
	receiving := false
	for _, step := range r.steps {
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

package comm

import "github.com/weft-hpc/weft/fabric/comm/internal/algorithm"

// newPlan starts the plan of a collective that has no root or length.
func newPlan(k kind) plan { return plan{signature: signature{kind: k, root: noRoot, length: noLength}} }

// planOf starts the plan of a collective on elements of type T.
func planOf[T any](k kind, dst, src []T) (p plan) {
	startPlan(&p, k, dst, src)
	return p
}

// startPlan is planOf in place. Copying plans would be a tenth of a short allreduce.
func startPlan[T any](p *plan, k kind, dst, src []T) {
	if p.kind, p.root, p.length = k, noRoot, noLength; !number[T]() {
		if p.err = checkElement[T](); p.err != nil {
			return
		}
	}
	p.dst, p.src, p.elem = bytesOf(dst), bytesOf(src), sizeOf[T]()
}

// refuse keeps the first thing that is wrong with the arguments.
func (p *plan) refuse(err error) {
	if p.err == nil {
		p.err = err
	}
}

// rootAt sets the root, and reports whether that is this rank.
func (p *plan) rootAt(t *Team, root int) bool {
	p.root = root
	p.refuse(t.checkRank("root", root))
	return t.Rank() == root
}

// needs checks that one buffer has a multiple of the other's elements.
func (p *plan) needs(long string, have, times int, short string, each int) {
	switch {
	case have == times*each:
	case times == 1:
		p.refuse(invalidf("len(%s) is %d, and len(%s) is %d", long, have, short, each))
	default:
		p.refuse(invalidf("len(%s) is %d; want %d, which is len(%s) for each of %d ranks", long, have, times*each, short, times))
	}
}

// disjoint checks that dst does not overlap src, unless it starts at its start
// or at one other offset.
func (p *plan) disjoint(orOffset int) {
	if offset, overlap := offsetIn(p.dst, p.src); overlap && offset != 0 && offset != orOffset {
		p.refuse(invalidf("dst and src overlap in part"))
	}
}

// run is the algorithm of a collective with fixed lengths.
func (p *plan) run(x *exchange) {
	switch m := &x.member; p.kind {
	case kindBarrier:
		if !x.team.job.settings.Check { // which has been one
			m.Barrier()
		}
	case kindBcast:
		m.Bcast(p.dst, p.root)
	case kindReduce:
		m.Reduce(p.dst, p.src, p.root)
	case kindAllreduce:
		m.Allreduce(p.dst, p.src)
	case kindReduceScatter:
		m.ReduceScatter(p.dst, p.src)
	case kindScan, kindExscan:
		m.Scan(p.dst, p.src, p.kind == kindScan)
	case kindGather:
		m.Gather(p.dst, p.src, algorithm.EqualBlocks(p.length), p.root)
	case kindScatter:
		m.Scatter(p.dst, p.src, algorithm.EqualBlocks(p.length), p.root)
	case kindAllgather:
		m.Allgather(p.dst, p.src, algorithm.EqualBlocks(p.length))
	case kindAlltoall:
		m.Alltoall(p.dst, p.src)
	}
}

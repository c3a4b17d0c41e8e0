package collective

import (
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A Kind is which collective a member has called. A non-blocking form is the same kind as
// its blocking one.
type Kind int64

// A definition is what this package needs to know of a kind.
type definition struct {
	name string

	// run is the algorithm of a collective that only moves or reduces a Plan's buffers.
	// A kind with any other argument or result leaves it nil, and passes a body to [Run].
	run runFunc

	segmentUse    segmentUse
	flow          flow
	reducesOnTree bool // as the scans do not

	// For the error when members differ only in their Signature's Detail.
	detailIsSize bool   // Detail is the size of an element, which the error gives
	otherDetail  string // or else, how the other member called it
}

// A segmentUse says which calls of a kind count towards setting up the team's shared segment.
type segmentUse uint8

const (
	never segmentUse = iota
	ifLong
	always
)

// A flow says which way a kind's data goes. A short call that goes one way uses the rings of a segment
// that is there, but never sets one up, for which its members would have to wait for each other.
type flow uint8

const (
	allWays flow = iota
	fromRoot
	blocksFromRoot // a different block to each member
	toRoot
)

func (d *definition) usesSegment(length int) bool {
	return d.segmentUse == always || d.segmentUse == ifLong && length >= algorithm.MinSharedRooted
}

// A runFunc takes the parts of a Plan that an algorithm needs. The Plan then need not escape to the heap, and they stay in registers.
type runFunc func(m *algorithm.Member, dst, src []byte, root, length int)

// The table of collectives. A kind's position is its number on the wire, so a new one goes
// at the end. A tag has room for 32 in all; for more, lower tagKindShift.
var (
	signatureCheck = define(definition{name: "a checked collective"})

	Barrier = define(definition{name: "barrier", segmentUse: always,
		run: func(m *algorithm.Member, _, _ []byte, _, _ int) { m.Barrier() }})
	Bcast = define(definition{name: "bcast", segmentUse: ifLong, flow: fromRoot,
		run: func(m *algorithm.Member, dst, _ []byte, root, _ int) { m.Bcast(dst, root) }})
	BcastValue = define(definition{name: "bcast value"})
	Reduce     = define(definition{name: "reduce", segmentUse: ifLong, flow: toRoot, reducesOnTree: true,
		run: func(m *algorithm.Member, dst, src []byte, root, _ int) { m.Reduce(dst, src, root) }})
	Allreduce = define(definition{name: "allreduce", segmentUse: always, reducesOnTree: true,
		run: func(m *algorithm.Member, dst, src []byte, _, _ int) { m.Allreduce(dst, src) }})
	ReduceScatter = define(definition{name: "reduce-scatter", segmentUse: always, reducesOnTree: true,
		run: func(m *algorithm.Member, dst, src []byte, _, _ int) { m.ReduceScatter(dst, src) }})
	Scan = define(definition{name: "scan", segmentUse: always,
		run: func(m *algorithm.Member, dst, src []byte, _, _ int) { m.Scan(dst, src, true) }})
	Exscan = define(definition{name: "exscan", segmentUse: always,
		run: func(m *algorithm.Member, dst, src []byte, _, _ int) { m.Scan(dst, src, false) }})
	Gather = define(definition{name: "gather", flow: toRoot,
		run: func(m *algorithm.Member, dst, src []byte, root, length int) {
			m.Gather(dst, src, algorithm.EqualBlocks(length), root)
		}})
	Scatter = define(definition{name: "scatter", flow: blocksFromRoot,
		run: func(m *algorithm.Member, dst, src []byte, root, length int) {
			m.Scatter(dst, src, algorithm.EqualBlocks(length), root)
		}})
	Allgather = define(definition{name: "allgather", segmentUse: always,
		run: func(m *algorithm.Member, dst, src []byte, _, length int) {
			m.Allgather(dst, src, algorithm.EqualBlocks(length))
		}})
	Alltoall = define(definition{name: "alltoall", segmentUse: always,
		run: func(m *algorithm.Member, dst, src []byte, _, _ int) { m.Alltoall(dst, src) }})

	Gatherv        = define(definition{name: "gatherv", detailIsSize: true})
	Scatterv       = define(definition{name: "scatterv", detailIsSize: true})
	Allgatherv     = define(definition{name: "allgatherv", segmentUse: always, detailIsSize: true})
	Alltoallv      = define(definition{name: "alltoallv", segmentUse: always, detailIsSize: true})
	AllgathervInto = define(definition{name: "allgatherv into", segmentUse: always, otherDetail: "with other lengths"})
	AlltoallvInto  = define(definition{name: "alltoallv into", segmentUse: always})

	Split      = define(definition{name: "split"})
	SplitHost  = define(definition{name: "split host"})
	Create     = define(definition{name: "create"})
	Dup        = define(definition{name: "dup"})
	destroy    = define(definition{name: "destroy"})
	NewWindow  = define(definition{name: "new window", detailIsSize: true})
	Fence      = define(definition{name: "fence", segmentUse: always, otherDetail: "on another window"})
	FreeWindow = define(definition{name: "free window", otherDetail: "on another window"})
	Quiesce    = define(definition{name: "quiesce"})

	Alltoallw      = define(definition{name: "alltoallw"})
	SparseExchange = define(definition{name: "exchange", detailIsSize: true})
)

var definitions []definition

func define(d definition) Kind {
	if len(definitions)<<tagKindShift > core.MaxTag {
		panic("a collective's tag has no room for kind " + d.name)
	}
	definitions = append(definitions, d)
	return Kind(len(definitions) - 1)
}

// definition takes any number, since a kind may have come from a peer.
func (k Kind) definition() definition {
	if uint64(k) >= uint64(len(definitions)) {
		return definition{name: "an unknown collective"}
	}
	return definitions[k]
}

// isReduction reports whether the kind takes an Op.
func (k Kind) isReduction() bool { return k.definition().reducesOnTree || k == Scan || k == Exscan }

func (k Kind) String() string { return k.definition().name }

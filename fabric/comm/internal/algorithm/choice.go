package algorithm

// The choice of algorithm, as one table. A collective takes the first of its cases that holds.
// The cases for a team that spans hosts come first, then those for a shared segment, and then
// those by messages alone. An algorithm whose name begins with try may decline, on every member.

// Sizes in bytes at which the algorithms change.
const (
	shortVector = 16 << 10 // a vector of up to this is reduced whole at every step
	shortForest = 32 << 10 // the hosts' partial results go to every host if they take no more
	shortBlock  = 1 << 10  // blocks of up to this are forwarded by other members, to save messages
	longBlock   = 32 << 10 // blocks from this on are worth a message between every pair
	longBcast   = 256 << 10

	// The most that a member reads of all the others at once: from their slots or rings, or their data buffers.
	maxSlotsRead          = 32 << 10
	maxBuffersRead        = 8 << 10
	maxCrowdedBuffersRead = 32 << 10

	// Two members of a host pipeline a Bcast or a Reduce: one copies a piece to shared memory while the other reads
	// the piece before. Short pieces let the reader start sooner, and long ones have less overhead.
	shortPairPiece, mediumPairPiece = 8 << 10, 16 << 10
	// A longer Bcast is messages of bcastPiece, which shm divides further. Above maxBcastInPieces, the kernel's one
	// copy of the whole is as fast.
	bcastPiece       = 128 << 10
	maxBcastInPieces = 1 << 20

	// A piece of a Reduce by two members' messages stays in the second-level cache until it is combined.
	longReducePiece = 256 << 10
	// Two members of a crowded host reduce in a segment's rounds only from this length on.
	minReducedByCrowdedPair = 128 << 10

	// These two do not apply if the host has [HostTraits.Overwrites].
	maxSharedAlltoall = 512 << 10 // of long blocks; beyond it the second copy costs far cores more than system calls do
	maxSharedByTwo    = 256 << 10 // beyond which the one copy of a message is as fast
	// An all-to-all gives each peer a cell of a data buffer. One under minAlltoallCell is slow to copy.
	minAlltoallCell = 8 << 10

	// A Scatter gains by the segment once shm no longer pushes its blocks, and for as long as they stay in the cache.
	maxPushedBlock          = 64 << 10
	maxPushedToOne          = 128 << 10 // shm pushes more to a lone receiver than to each of several
	maxSharedScatter        = 8 << 20
	maxSharedScatterMembers = 8

	// MinSharedRooted is the length from which a broadcast or a reduce that fits no ring goes in a segment's rounds.
	// Shorter ones take rings or messages, with which no member waits for those that it sends to.
	MinSharedRooted = 16 << 10

	// With more, the members of a crowded host would fill their rings while they wait for the root's turn.
	maxGatheredInRings = 64 << 10

	minRoundHosts = 16 // for a Reduce, whose gather adds one part in so many to its traffic

	maxHalvedBlock = 16 << 10 // of a ReduceScatter; longer ones are worth a message between every pair

	maxBruckBlock   = 256
	minBruckMembers = 8

	maxPaddedBlock   = 255 // so that its length fits a byte
	minPaddedMembers = 16  // on one host
)

// Barrier returns when every member has called it.
func (m *Member) Barrier() {
	switch {
	case m.SpansHosts():
		m.barrierByHost()
	case m.Segment != nil:
		m.round(nil)
	default:
		m.barrierByDissemination()
	}
}

// Bcast copies the root's buf to every other member's.
func (m *Member) Bcast(buf []byte, root int) {
	switch n := len(buf); {
	case m.SpansHosts() && n >= 2*laneSize:
		m.bcastPipelined(buf, root)
	case m.SpansHosts():
		m.bcastByHost(buf, root)
	case m.fitsRing(n) && m.Rank == root:
		m.Produce(Everyone, buf)
	case m.fitsRing(n):
		m.Consume(root, buf)
	case m.segmentPays() && n >= MinSharedRooted, m.Segment != nil && m.Segment.Overwrites && n > bcastPiece:
		m.share(oneBlock(buf, root))
	case m.pipelinesMessages() && shortPairPiece < n && n <= m.maxBcastStreamed():
		m.bcastStreamed(buf, root, pairPieceSize(n))
	case m.pipelinesMessages() && bcastPiece < n && n <= maxBcastInPieces:
		m.bcastInPieces(buf, root)
	case m.Size > 4 && n >= max(longBcast, m.Size*shortBlock):
		m.bcastByBlocks(buf, root)
	default:
		m.bcastKnomial(buf, root)
	}
}

// Reduce combines every member's src into the root's dst, which is src or does not overlap it.
func (m *Member) Reduce(dst, src []byte, root int) {
	switch n := len(src); {
	case m.SpansHosts() && m.Freedom == AnyOrder && m.chainPays(n):
		m.reduceAlongChain(dst, src, root)
	case m.SpansHosts() && m.hosts.Hosts() >= minRoundHosts && n >= m.hosts.Hosts()*longBlock:
		m.reduceRoundHosts(dst, src, root)
	case m.SpansHosts():
		m.reduceAlongTree(dst, src, root)
	case m.HandsOff(n):
		m.reduceInRings(dst, src, root)
	case m.pipelinesMessages() && n < MinSharedRooted:
		m.reduceStreamed(dst, src, root, shortPairPiece)
	case m.rootReducesAlone(n) && m.tryReduceAtRoot(dst, src, root):
	case m.segmentPays() && n >= MinSharedRooted && m.tryReduceShared(dst, src, root):
	case m.Size == 2:
		m.reduceStreamed(dst, src, root, min(longReducePiece, m.ScratchLimit/2))
	case m.Size > 2 && n >= m.Size*longBlock:
		m.reduceByBlocks(dst, src, root)
	default:
		m.reduceBinomial(dst, src, root)
	}
}

// Allreduce combines every member's src into every member's dst, which is src or does not
// overlap it.
func (m *Member) Allreduce(dst, src []byte) {
	switch n := len(src); {
	case m.fitsSlots(n) || m.eachReducesAll(n): // first, since the tests would be a part of so short a call
		m.allreduceInSlots(dst, src)
	case m.Size == 1:
		m.Copy(dst, src)
	case m.SpansHosts() && n >= m.hosts.Hosts()*longBlock:
		m.allreduceRoundHosts(dst, src)
	case m.SpansHosts() && m.reducesByHost():
		m.allreduceByLeaders(dst, src)
	case m.SpansHosts() && m.forestIsShort(n):
		m.allreduceByGatheringRuns(dst, src)
	case m.SpansHosts():
		m.reduceAlongTree(dst, src, 0)
		m.Bcast(dst, 0)
	case m.Segment != nil && m.Size > maxFlatMembers && n < longBlock && m.tryReduceShared(dst, src, 0):
		m.share(oneBlock(dst, 0))
	case m.Segment != nil && m.tryAllreduceInBuffers(dst, src):
	case treeOf(m.Size).pairs > 0 && n >= m.Size*longBlock:
		m.allreduceByBlocks(dst, src)
	default:
		m.allreduceByTree(dst, src)
	}
}

// ReduceScatter leaves in dst the combination of this member's block of every src. Dst may be
// the first block of src, or this member's.
func (m *Member) ReduceScatter(dst, src []byte) {
	switch b := len(dst); {
	case m.SpansHosts() && b >= shortBlock:
		m.reduceScatterRoundHosts(dst, src)
	case m.fitsSlots(len(src)):
		m.reduceScatterInSlots(dst, src)
	case m.Segment != nil && m.Size <= maxFlatMembers && m.tryReduceScatterInBuffers(dst, src):
	case m.segmentPays() && m.tryReduceScatterShared(dst, src):
	case m.Size == 2:
		m.reduceScatterBetweenTwo(dst, src)
	case m.Size > 2 && !m.SpansHosts() && b <= maxHalvedBlock && 2*len(src) <= m.ScratchLimit:
		m.reduceScatterByHalving(dst, src)
	case m.Size == 1 || b >= shortBlock:
		m.reduceScatterPairwise(dst, src, EqualBlocks(b))
	default:
		m.reduceScatterByAllreduce(dst, src)
	}
}

// Scan leaves in dst the combination of src over the lower ranks and, if inclusive, this
// one. An exclusive scan leaves rank 0's dst alone. Dst is src or does not overlap it.
//
// The chain groups the operands differently from the other two. So that nothing else can change
// the bits of the result, the choice of it depends on the length and the team's size alone.
func (m *Member) Scan(dst, src []byte, inclusive bool) {
	switch n := len(src); {
	case n >= m.Size*longBlock:
		m.scanInPieces(m.scanByChain, m.chainPieceSize(n), dst, src, inclusive)
	case m.fitsSlots(n) || m.eachReducesAll(n):
		m.scanInSlots(dst, src, inclusive)
	default:
		m.scanInPieces(m.scanByDoubling, n, dst, src, inclusive)
	}
}

// Gather fills each block of the root's dst with that member's src. The root's src may overlap
// dst in any way.
func (m *Member) Gather(dst, src []byte, blocks Blocks, root int) {
	switch {
	case m.SpansHosts() && m.blocksAreShort(&blocks):
		m.gatherByHost(dst, src, &blocks, root)
	case blocks.areEqual() && m.fitsRing(len(src)) && len(src)*m.Size <= maxGatheredInRings:
		m.gatherInRings(dst, src, root)
	case m.blocksAreShort(&blocks) && m.Size > 2:
		m.gatherKnomial(dst, src, &blocks, root)
	default:
		m.gatherLinear(dst, src, &blocks, root)
	}
}

// Scatter fills each member's dst with its block of the root's src. The root's dst may overlap
// src in any way.
func (m *Member) Scatter(dst, src []byte, blocks Blocks, root int) {
	switch b := len(dst); {
	case blocks.areEqual() && m.Size == 2 && m.fitsRing(b):
		m.scatterToOneInRings(dst, src, root)
	case blocks.areEqual() && m.FitsRingSlot(b*m.Size): // a root that diverts sends it all to everyone
		m.scatterInRings(dst, src, root)
	case blocks.areEqual() && m.segmentPaysInScatter(b):
		m.scatterShared(dst, src, root)
	default:
		m.ScatterFrom(dst, func(rank int) []byte { return blocks.Of(src, rank) }, blocks, root)
	}
}

// ScatterFrom is Scatter for blocks that lie anywhere. Blocks gives their lengths.
func (m *Member) ScatterFrom(dst []byte, src func(rank int) []byte, blocks Blocks, root int) {
	switch {
	case m.SpansHosts() && m.blocksAreShort(&blocks):
		m.scatterByHost(dst, src, &blocks, root)
	case m.blocksAreShort(&blocks) && m.Size > 2:
		m.scatterKnomial(dst, src, &blocks, root)
	default:
		m.scatterLinear(dst, src, root)
	}
}

// Allgather fills every block of dst with that member's src, which may overlap dst in any way.
func (m *Member) Allgather(dst, src []byte, blocks Blocks) {
	switch {
	case blocks.areEqual() && (m.fitsSlots(len(src)) || m.fitsBuffersAtOnce(len(src))):
		m.allgatherInSlots(dst, src)
	case m.SpansHosts() || m.segmentPaysInExchange(blocks.start(m.Size)):
		m.AllgatherInto(func(rank int) []byte { return blocks.Of(dst, rank) }, src, blocks)
	default:
		m.allgatherBruckFrom(dst, src, blocks)
	}
}

// AllgatherInto is Allgather for blocks that lie anywhere. Blocks gives their lengths.
func (m *Member) AllgatherInto(dst func(rank int) []byte, src []byte, blocks Blocks) {
	m.Copy(dst(m.Rank), src)
	switch {
	case m.SpansHosts() && m.blocksAreShort(&blocks):
		m.allgatherByLeaders(dst, &blocks)
	case m.SpansHosts():
		m.allgatherRoundHosts(m.Size, func(host, index int) []byte { return dst(m.hosts.Member(host, index)) })
	case m.segmentPaysInExchange(blocks.start(m.Size)):
		m.allgatherShared(dst, src)
	case m.blocksAreShort(&blocks):
		m.allgatherPacked(dst, blocks)
	default:
		m.allgatherRing(dst)
	}
}

// Alltoall sends block i of src to member i, and fills block i of dst with what that member
// sends. Dst is src or does not overlap it.
func (m *Member) Alltoall(dst, src []byte) {
	switch b := len(src) / m.Size; {
	case m.alltoallGoesByHost(b):
		m.alltoallByHost(dst, src, b)
	case m.fitsSlots(len(src)):
		m.alltoallInSlots(dst, src, b)
	case m.segmentPaysInAlltoall(len(src)):
		blocks := EqualBlocks(b)
		m.alltoallShared(b, func(i int) []byte { return blocks.Of(dst, i) }, func(i int) []byte { return blocks.Of(src, i) })
	case m.Size >= minBruckMembers && b <= maxBruckBlock && 2*len(src) <= m.ScratchLimit:
		m.alltoallBruck(dst, src, b)
	default:
		m.alltoallPairwise(dst, src, b)
	}
}

// MayPad reports whether an all-to-all of any lengths should find its [BlockSummary], for ShouldPad.
func (m *Member) MayPad() bool {
	return m.alltoallGoesByHost(1) || m.Segment != nil && m.Size >= minPaddedMembers
}

// A BlockSummary covers the blocks that some members send in an all-to-all.
type BlockSummary struct{ Longest, Messages int }

// ShouldPad chooses [Member.AlltoallPadded] over [Member.AlltoallInto], if the padding costs less
// than the messages. Each of those counts as a short block's worth of bytes.
func (m *Member) ShouldPad(all BlockSummary) bool {
	size := 1 + all.Longest
	return uint(all.Longest) <= maxPaddedBlock && m.Size*m.Size*size <= all.Messages*shortBlock &&
		(m.alltoallGoesByHost(size) || !m.SpansHosts() && m.Size*size <= m.ScratchLimit)
}

// alltoallGoesByHost reports whether blocks of this length are gathered into one message for each
// pair of hosts. No member then sends more than MaxInFlight, nor needs more than its scratch limit.
func (m *Member) alltoallGoesByHost(blockSize int) bool {
	h := m.hosts
	return h != nil && blockSize <= shortBlock && h.Hosts() <= MaxInFlight*h.fewest &&
		(m.Size+2*(h.Hosts()+h.most)*h.most)*blockSize <= m.ScratchLimit
}

// GainsFromAnyOrder reports whether [AnyOrder] would spare the network much, in a reduction of n bytes.
// Only one to a root can take a chain.
func (m *Member) GainsFromAnyOrder(n int, toRoot bool) bool {
	return m.SpansHosts() && (!m.reducesByHost() && !m.forestIsShort(n) || toRoot && m.chainPays(n))
}

// SpansHosts reports whether the collectives run in two levels.
func (m *Member) SpansHosts() bool { return m.hosts != nil }

// fitsSlots reports whether each member can publish n bytes for all the others to read.
func (m *Member) fitsSlots(n int) bool {
	return m.Segment != nil && n <= slotDataSize && m.Size <= maxFlatMembers && n*m.Size <= min(maxSlotsRead, m.ScratchLimit)
}

// fitsBuffersAtOnce reports whether each member can publish n bytes in its data buffer, and all of them stay in the cache.
func (m *Member) fitsBuffersAtOnce(n int) bool {
	return m.Segment != nil && slotDataSize < n && n <= m.Segment.bufferSize && n*m.Size <= shareWindow
}

// eachReducesAll reports whether the members should publish n bytes that are too many for a slot, and
// each read all of them. That saves rounds, which cost more on a crowded host.
func (m *Member) eachReducesAll(n int) bool {
	s, all := m.Segment, n*m.Size
	return s != nil && slotDataSize < n && n <= s.bufferSize && all <= m.ScratchLimit &&
		(all <= maxBuffersRead || s.Crowded && all <= maxCrowdedBuffersRead)
}

// FitsRingSlot reports whether a producer can hand n bytes off in a slot alone.
func (m *Member) FitsRingSlot(n int) bool { return m.Rings != nil && n <= slotDataSize }

// HandsOff reports whether a Bcast, a Reduce and a Gather of n bytes from each producer are all one hand-off.
// A producer's whole part is then a call of [Exchange.Produce].
func (m *Member) HandsOff(n int) bool { return m.fitsRing(n) && n*m.Size <= maxSlotsRead }

const _ = uint(maxGatheredInRings - maxSlotsRead) // which compiles only if HandsOff is right about a Gather

// fitsRing reports whether a producer should hand n bytes off, in a slot or in its pages. Without a fast
// copy, more than shortPairPiece is faster in a pipeline.
func (m *Member) fitsRing(n int) bool {
	return m.Rings != nil && (n <= shortPairPiece || n <= maxHandOff && m.Segment.Overwrites)
}

// pipelinesMessages reports whether there are two members, whose data is faster as several messages than as one.
func (m *Member) pipelinesMessages() bool {
	return m.Segment != nil && m.Segment.DirectPair && !m.Segment.Crowded
}

// maxBcastStreamed returns the longest Bcast that gains by being several messages. The link pushes that much whole,
// whatever its root does next. With a fast copy, the link's own fragments are faster for more than three pieces.
func (m *Member) maxBcastStreamed() int {
	if m.Segment.Overwrites {
		return 3 * mediumPairPiece
	}
	return 4 * mediumPairPiece
}

// pairPieceSize returns how much of n bytes one of two members copies at once, while the other reads.
func pairPieceSize(n int) int {
	switch {
	case n < 2*mediumPairPiece:
		return shortPairPiece
	case n < 2*maxOwnedPiece:
		return mediumPairPiece
	}
	return maxOwnedPiece
}

// segmentPays leaves out two members, between whom a message is copied once or twice already.
func (m *Member) segmentPays() bool { return m.Segment != nil && m.Size > 2 }

// segmentPaysInExchange is for members that all send and receive parts of n bytes.
func (m *Member) segmentPaysInExchange(n int) bool {
	return m.Segment != nil && (m.Size > 2 || n <= maxSharedByTwo || m.Segment.Overwrites)
}

func (m *Member) segmentPaysInAlltoall(n int) bool {
	s := m.Segment
	return m.segmentPaysInExchange(n) &&
		(n/m.Size < longBlock || n <= maxSharedAlltoall || s.Overwrites && s.bufferSize/m.Size >= minAlltoallCell)
}

// segmentPaysInScatter reports whether the root should copy blocks of b bytes for the others. The kernel's one copy
// takes longer than two fast ones, but each receiver makes its own. So the root is faster only if there is one
// receiver, or the receivers have few cores.
func (m *Member) segmentPaysInScatter(b int) bool {
	switch s := m.Segment; {
	case s == nil || !s.Overwrites || s.bufferSize < maxBufferSize || b*m.Size > maxSharedScatter:
		return false
	case m.Size == 2:
		return b > maxPushedToOne
	default:
		return s.Crowded && m.Size <= maxSharedScatterMembers && b > maxPushedBlock
	}
}

// rootReducesAlone reports whether sharing the work of a Reduce would not be worth a second round.
func (m *Member) rootReducesAlone(n int) bool {
	switch {
	case m.Segment == nil:
		return false
	case m.Size == 2 && m.Segment.Crowded:
		return n >= minReducedByCrowdedPair
	case m.Size == 2:
		return n >= MinSharedRooted
	}
	return m.Segment.Crowded && m.Size <= maxFlatMembers && MinSharedRooted <= n && n <= maxOwnedPiece
}

// blocksAreShort reports whether the blocks are best packed together and forwarded.
func (m *Member) blocksAreShort(blocks *Blocks) bool {
	return blocks.start(m.Size) <= min(m.ScratchLimit, m.Size*shortBlock)
}

// chainPays reports whether n bytes are enough pieces to fill a chain of the hosts. A
// tree then takes longer, since its root sends or receives every piece more than once.
func (m *Member) chainPays(n int) bool {
	h := m.hosts
	return h.Hosts() > 2 && n/(h.pipelineLanes(n)*laneSize) >= h.Hosts()
}

// forestIsShort reports whether each host can be sent every host's partial results.
func (m *Member) forestIsShort(n int) bool {
	return n*m.order().runs() <= min(shortForest, m.ScratchLimit)
}

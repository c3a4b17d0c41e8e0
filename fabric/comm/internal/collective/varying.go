package collective

// The bodies of the collectives whose blocks differ in length. Those that allocate their
// result exchange the counts first. A result is valid unless the collective has failed.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// RunGatherv is the body of comm.Gatherv.
func RunGatherv[T any](x *Exchange, src []T, root int) (blocks [][]T) {
	counts, size := AllgatherValue(x, len(src)), datatype.Size[T]()
	if x.Failed() {
		return nil
	}
	var all []T
	err := datatype.CheckCounts(counts, size)
	if x.Member.Rank == root {
		all, blocks, err = datatype.AllocateBlocks[T](counts)
	}
	if x.Require(err) {
		x.Member.Gather(datatype.Bytes(all), datatype.Bytes(src), x.blocksOf(counts, size), root)
	}
	return blocks
}

// RunAllgatherv is the body of comm.Allgatherv.
func RunAllgatherv[T any](x *Exchange, src []T) [][]T {
	counts := AllgatherValue(x, len(src))
	if x.Failed() {
		return nil
	}
	return AllgatherCounted(x, src, counts)
}

// AllgatherCounted is RunAllgatherv for members that already know each other's counts.
func AllgatherCounted[T any](x *Exchange, src []T, counts []int) [][]T {
	all, blocks, err := datatype.AllocateBlocks[T](counts)
	if x.Require(err) {
		x.Member.Allgather(datatype.Bytes(all), datatype.Bytes(src), x.blocksOf(counts, datatype.Size[T]()))
	}
	return blocks
}

// RunScatterv is the body of comm.Scatterv. Src is nil except at the root.
func RunScatterv[T any](x *Exchange, src [][]T, root int) []T {
	counts, size := lengths(src, x.Member.Size), datatype.Size[T]()
	x.Member.Bcast(datatype.Bytes(counts), root)
	if !x.Require(datatype.CheckCounts(counts, size)) {
		return nil
	}
	dst, err := datatype.Allocate[T](counts[x.Member.Rank])
	if x.Require(err) {
		x.Member.ScatterFrom(datatype.Bytes(dst), bytesOf(src), x.blocksOf(counts, size), root)
	}
	return dst
}

// RunAlltoallv is the body of comm.Alltoallv.
func RunAlltoallv[T any](x *Exchange, src [][]T) [][]T {
	counts := lengths(src, x.Member.Size)
	x.Member.Alltoall(datatype.Bytes(counts), datatype.Bytes(counts))
	if x.Failed() {
		return nil
	}
	_, dst, err := datatype.AllocateBlocks[T](counts)
	if x.Require(err) {
		x.alltoallBlocks(bytesOf(dst), bytesOf(src), true)
	}
	return dst
}

// RunAllgathervInto is the body of comm.AllgathervInto.
func RunAllgathervInto[T any](x *Exchange, dst [][]T, src []T) {
	x.offsets = append(x.offsets[:0], 0)
	for i, block := range dst {
		x.offsets = append(x.offsets, x.offsets[i]+len(block)*datatype.Size[T]())
	}
	x.Member.AllgatherInto(bytesOf(dst), datatype.Bytes(src), algorithm.BlocksAt(x.offsets))
}

// RunAlltoallvInto is the body of comm.AlltoallvInto.
func RunAlltoallvInto[T any](x *Exchange, dst, src [][]T) {
	x.alltoallBlocks(bytesOf(dst), bytesOf(src), false)
	if x.state.checked {
		x.Member.Barrier() // only the receiver of a block can see that its length is wrong
	}
}

// bcastBytes returns the root's data, whatever its length.
func (x *Exchange) bcastBytes(data []byte, root int) []byte {
	size := len(data)
	x.Member.Bcast(datatype.ValueBytes(&size), root)
	if !x.Failed() && x.Member.Rank != root {
		room, err := datatype.AllocateStated[byte](root, size)
		x.Abort(err)
		data = room
	}
	if !x.Failed() {
		x.Member.Bcast(data, root)
	}
	return data
}

// BroadcastValue implements comm.BcastValue. Own and its encoding, data, matter only at the root.
func BroadcastValue[V any](ctx context.Context, t *core.Team, p *Plan, own V, data []byte) (v V, err error) {
	var seq uint64
	err = Run(ctx, t, p, func(x *Exchange) {
		seq = x.seq
		data = x.bcastBytes(data, p.Root)
	})
	if err != nil {
		return v, err
	}
	if t.Rank() == p.Root {
		return own, nil
	}
	v, err = datatype.Decode[V](data)
	if err != nil { // the other members have finished, so the break is from the next collective on
		t.Worker().Lock()
		defer t.Worker().Unlock()
		if t.CheckOpenLocked() == nil {
			s := stateKey.Get(t)
			s.fail(max(seq+1, s.turn), p.Kind, err)
		}
	}
	return v, t.Wrap(p.Kind.String(), err)
}

func mergeBlockSummaries(acc, in []algorithm.BlockSummary) {
	acc[0].Longest = max(acc[0].Longest, in[0].Longest)
	acc[0].Messages += in[0].Messages
}

func (x *Exchange) alltoallBlocks(dst, src func(rank int) []byte, skipEmpty bool) {
	m := &x.Member
	if !m.MayPad() || !x.summarizeBlocks(src, skipEmpty) || !m.ShouldPad(x.blocks) {
		m.AlltoallInto(dst, src, skipEmpty)
		return
	}
	if from, length, mismatched := m.AlltoallPadded(dst, src, x.blocks.Longest); mismatched {
		x.Abort(x.mismatch(from, x.tag, x.lengthsDiffer(len(dst(from)), from, length)))
	}
}

// summarizeBlocks leaves the summary of all the members' blocks in x.blocks, unless it fails.
func (x *Exchange) summarizeBlocks(src func(rank int) []byte, skipEmpty bool) bool {
	x.blocks = algorithm.BlockSummary{}
	for rank := range x.Member.Size {
		x.blocks.Longest = max(x.blocks.Longest, len(src(rank)))
		if len(src(rank)) > 0 || !skipEmpty {
			x.blocks.Messages++
		}
	}
	allreduceInHostOrder(x, &x.blocks, mergeBlockSummaries)
	return !x.Failed()
}

// blocksOf divides a buffer into blocks with these counts of elements.
func (x *Exchange) blocksOf(counts []int, elemSize int) algorithm.Blocks {
	x.offsets = append(x.offsets[:0], 0)
	for i, n := range counts {
		x.offsets = append(x.offsets, x.offsets[i]+n*elemSize)
	}
	return algorithm.BlocksAt(x.offsets)
}

// lengths returns a count for each member, which is zero if there are no blocks.
func lengths[T any](blocks [][]T, members int) []int {
	counts := make([]int, members)
	for i, block := range blocks {
		counts[i] = len(block)
	}
	return counts
}

func bytesOf[T any](blocks [][]T) func(rank int) []byte {
	return func(rank int) []byte { return datatype.Bytes(blocks[rank]) }
}

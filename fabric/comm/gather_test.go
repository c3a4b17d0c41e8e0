package comm_test

import "github.com/weft-hpc/weft/fabric/comm"

// blockAndWhole returns this rank's first block, and room for every rank's that
// may hold it.
func (x *trial) blockAndWhole() (block, whole []uint64) {
	block, whole = motifOf(x.rank).vector(0, x.block), make([]uint64, x.size*x.block)
	if x.inPlace {
		block = append(whole[:x.rank*x.block], block...)[x.rank*x.block:]
	}
	return block, whole
}

func (x *trial) gatherAndScatter(root int) {
	block, whole := x.blockAndWhole()
	var want []uint64
	if x.rank == root {
		want = x.column(0)
	} else {
		whole = nil
	}
	x.expect("gather", comm.Gather(x.ctx, x.team, whole, block, root), want, whole)
	copy(whole, motifOf(root).vector(0, len(whole)))
	x.expect("scatter", comm.Scatter(x.ctx, x.team, block, whole, root), motifOf(root).vector(x.rank*x.block, x.block), block)
}

func (x *trial) allgatherAndAlltoall() {
	block, whole := x.blockAndWhole()
	x.expect("allgather", comm.Allgather(x.ctx, x.team, whole, block), x.column(0), whole)
	dst, src := x.operands(x.size * x.block)
	x.expect("alltoall", comm.Alltoall(x.ctx, x.team, dst, src), x.column(x.rank), dst)
}

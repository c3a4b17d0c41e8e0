package comm

// The collectives whose blocks differ in length.

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

// Gatherv returns, at the root, every member's src, whatever its length. It
// returns nil elsewhere. The slices are the caller's, in rank order, and are
// parts of one new array. No room for that gives [ErrExhausted].
func Gatherv[T any](ctx context.Context, t *Team, src []T, root int) ([][]T, error) {
	p := planVarying(kindGatherv, src)
	isRoot := p.rootAt(t, root)
	var result [][]T
	err := t.collective(ctx, &p, func(x *exchange) {
		counts := allgatherCounts(x, len(src))
		if x.err != nil {
			return
		}
		var all []T
		var err error
		if isRoot {
			all, result, err = allocateBlocks[T](counts)
		} else {
			err = checkCounts(counts, p.elem)
		}
		if x.proceeds(err) {
			x.member.Gather(bytesOf(all), p.src, x.blocksOf(counts, p.elem), root)
		}
	})
	return unless(err, result)
}

// Allgatherv is like [Gatherv], but returns the slices on every member.
func Allgatherv[T any](ctx context.Context, t *Team, src []T) ([][]T, error) {
	p := planVarying(kindAllgatherv, src)
	var result [][]T
	err := t.collective(ctx, &p, func(x *exchange) {
		counts := allgatherCounts(x, len(src))
		if x.err != nil {
			return
		}
		all, blocks, err := allocateBlocks[T](counts)
		if x.proceeds(err) {
			result = blocks
			x.member.Allgather(bytesOf(all), p.src, x.blocksOf(counts, p.elem))
		}
	})
	return unless(err, result)
}

// Scatterv returns on member i a copy of the root's src[i], whatever its length.
func Scatterv[T any](ctx context.Context, t *Team, src [][]T, root int) ([]T, error) {
	p := planVarying[T](kindScatterv, nil)
	counts := make([]int, t.Size())
	if p.rootAt(t, root) {
		p.onePerRank(t, "src", len(src))
		counts = lengths(src)
	}
	var result []T
	err := t.collective(ctx, &p, func(x *exchange) {
		x.member.Bcast(bytesOf(counts), root)
		if x.err != nil {
			return
		}
		err := checkCounts(counts, p.elem)
		if err == nil {
			result, err = allocate[T](counts[t.rank])
		}
		if !x.proceeds(err) {
			return
		}
		var blocks [][]byte
		if t.rank == root {
			blocks = viewsOf(&t.collectives.srcs, src)
			defer clear(blocks)
		}
		x.member.ScatterFrom(bytesOf(result), blocks, x.blocksOf(counts, p.elem), root)
	})
	return unless(err, result)
}

// Alltoallv sends src[i] to member i, whatever its length, and returns what each
// member sent, as [Gatherv] does. Src has a slice for each member.
func Alltoallv[T any](ctx context.Context, t *Team, src [][]T) ([][]T, error) {
	p := planVarying[T](kindAlltoallv, nil)
	p.onePerRank(t, "src", len(src))
	var result [][]T
	err := t.collective(ctx, &p, func(x *exchange) {
		counts := lengths(src)
		x.member.Alltoall(bytesOf(counts), bytesOf(counts))
		if x.err != nil {
			return
		}
		_, blocks, err := allocateBlocks[T](counts)
		if x.proceeds(err) {
			result = blocks
			alltoallInto(x, result, src, true)
		}
	})
	return unless(err, result)
}

// AllgathervInto is like [Allgatherv] for lengths that are known, and allocates
// nothing. It fills dst[i], which has the length of member i's src. Src may be
// the caller's own entry; nothing else overlaps.
func AllgathervInto[T any](ctx context.Context, t *Team, dst [][]T, src []T) error {
	p := planOf(kindAllgathervInto, nil, src)
	if p.onePerRank(t, "dst", len(dst)); p.err == nil && t.has(t.Rank()) {
		p.needs("this rank's entry in dst", len(dst[t.rank]), 1, "src", len(src))
	}
	p.length = 0
	for _, block := range dst {
		p.length += len(block) * p.elem
		p.detail = mix(p.detail, len(block)*p.elem)
	}
	return t.collective(ctx, &p, func(x *exchange) {
		c := &t.collectives
		blocks := viewsOf(&c.dsts, dst)
		defer clear(blocks)
		c.offsets = append(c.offsets[:0], 0)
		for i, block := range blocks {
			c.offsets = append(c.offsets, c.offsets[i]+len(block))
		}
		x.member.AllgatherInto(blocks, p.src, algorithm.BlocksAt(c.offsets))
	})
}

// AlltoallvInto is like [Alltoallv] for lengths that are known, and allocates
// nothing. It fills dst[i], which has the length of what member i sends here.
// Dst[i] may be src[i]; nothing else overlaps.
func AlltoallvInto[T any](ctx context.Context, t *Team, dst, src [][]T) error {
	p := planOf[T](kindAlltoallvInto, nil, nil)
	p.onePerRank(t, "dst", len(dst))
	if p.onePerRank(t, "src", len(src)); p.err == nil && t.has(t.Rank()) {
		p.needs("this rank's entry in dst", len(dst[t.rank]), 1, "its entry in src", len(src[t.rank]))
	}
	return t.collective(ctx, &p, func(x *exchange) {
		alltoallInto(x, dst, src, false)
		if t.job.settings.Check {
			x.member.Barrier() // only the receiver of a block can see that its length is wrong
		}
	})
}

func alltoallInto[T any](x *exchange, dst, src [][]T, skipEmpty bool) {
	c := &x.team.collectives
	x.member.AlltoallInto(viewsOf(&c.dsts, dst), viewsOf(&c.srcs, src), skipEmpty)
	clear(c.dsts)
	clear(c.srcs)
}

// planVarying starts the plan of a collective that exchanges counts of
// elements, whose size the members must therefore agree on.
func planVarying[T any](k kind, src []T) plan {
	p := planOf(k, nil, src)
	p.detail = uint64(p.elem)
	return p
}

func (p *plan) onePerRank(t *Team, name string, slices int) {
	if slices != t.Size() {
		p.refuse(invalidf("%s has %d slices for %d ranks", name, slices, t.Size()))
	}
}

func allgatherCounts(x *exchange, mine int) []int {
	counts := make([]int, x.member.Size)
	x.member.Allgather(bytesOf(counts), bytesOfValue(&mine), algorithm.EqualBlocks(sizeOf[int]()))
	return counts
}

func (x *exchange) blocksOf(counts []int, elem int) algorithm.Blocks {
	c := &x.team.collectives
	c.offsets = append(c.offsets[:0], 0)
	for i, n := range counts {
		c.offsets = append(c.offsets, c.offsets[i]+n*elem)
	}
	return algorithm.BlocksAt(c.offsets)
}

func lengths[T any](blocks [][]T) []int {
	counts := make([]int, len(blocks))
	for i, block := range blocks {
		counts[i] = len(block)
	}
	return counts
}

// viewsOf returns the bytes of each block, in a slice that is kept for reuse.
func viewsOf[T any](kept *[][]byte, blocks [][]T) [][]byte {
	*kept = slices.Grow((*kept)[:0], len(blocks))
	for _, block := range blocks {
		*kept = append(*kept, bytesOf(block))
	}
	return *kept
}

// unless returns result, or after an error, nil.
func unless[S ~[]T, T any](err error, result S) (S, error) {
	if err != nil {
		return nil, err
	}
	return result, nil
}

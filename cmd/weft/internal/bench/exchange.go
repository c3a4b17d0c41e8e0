package bench

import (
	"cmp"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

// sendrecv is an exchange, in which both ranks send and receive at once.
func sendrecv(r *rank, f Figure) (float64, error) {
	ctx, world, other := r.ctx, r.world, r.other()
	out, in := message(r.id, f.Bytes), aligned[byte](f.Bytes)
	mean, err := r.measure(2, timed(func(n int) error {
		for range n {
			if _, err := comm.Sendrecv(ctx, world, out, other, 0, in, other, 0); err != nil {
				return err
			}
		}
		return nil
	}))
	return mean, cmp.Or(err, verify(other, in))
}

// The shapes of the halo exchanges, in float64s.
const (
	cubeSide, faceSide, faceDepth = 66, 64, 2
	columnLength                  = 500
)

// face swaps the face of a cube whose blocks are the shortest.
func face(r *rank, _ Figure) (float64, error) {
	sizes, subsizes := []int{cubeSide, cubeSide, cubeSide}, []int{faceSide, faceSide, faceDepth}
	const shift = cubeSide - 2*faceDepth
	inner, halo := comm.Subarray(sizes, subsizes, []int{1, 1, shift}), comm.Subarray(sizes, subsizes, []int{1, 1, 0})
	inside := func(i int) bool { return 1 <= i && i <= faceSide }
	return r.swap(cubeSide*cubeSide*cubeSide, inner, halo, shift, func(i int) bool {
		return inside(i/cubeSide/cubeSide) && inside(i/cubeSide%cubeSide) && i%cubeSide < faceDepth
	})
}

// column swaps a column of a square matrix that has a halo on each side.
func column(r *rank, _ Figure) (float64, error) {
	const width, shift = columnLength + 2, columnLength
	sizes, subsizes := []int{columnLength, width}, []int{columnLength, 1}
	inner, halo := comm.Subarray(sizes, subsizes, []int{0, shift}), comm.Subarray(sizes, subsizes, []int{0, 0})
	return r.swap(columnLength*width, inner, halo, shift, func(i int) bool { return i%width == 0 })
}

// swap has each of two ranks send the inner part of an array of n elements, and receive the
// other's into its halo. The inner part lies shift elements after the halo.
func (r *rank) swap(n int, inner, halo *comm.Layout, shift int, inHalo func(i int) bool) (float64, error) {
	other := r.other()
	_, cells := vectors[float64](r, 0, n)
	mean, err := r.measure(2, repeated(func() error {
		return comm.WaitAll(r.ctx, comm.Irecv(r.world, cells, other, 0, halo), comm.Isend(r.world, cells, other, 0, inner))
	}))
	return mean, cmp.Or(err, verifyVector(cells, func(i int) int {
		if inHalo(i) {
			return r.element(other, i+shift)
		}
		return r.element(r.id, i)
	}))
}

// wildcard is the time for each message of a burst of blocking sends, which rank 1 receives
// from any source with any tag, and then acknowledges.
func wildcard(r *rank, f Figure) (float64, error) {
	ctx, world, buf := r.ctx, r.world, r.oneWayBuffer(f.Bytes)
	send := func() error {
		for tag := range inFlight {
			if err := comm.Send(ctx, world, buf, 1, tag); err != nil {
				return err
			}
		}
		return r.await(1)
	}
	receive := func() error {
		for tag := range inFlight {
			status, err := comm.Recv(ctx, world, buf, comm.AnySource, comm.AnyTag)
			if err != nil {
				return err
			}
			if status.Tag != tag {
				return fmt.Errorf("message %d of a burst has tag %d", tag, status.Tag)
			}
		}
		return r.signal(0)
	}
	step := send
	if r.id == 1 {
		step = receive
	}
	burst, err := r.measure(2, repeated(step))
	return burst / inFlight, cmp.Or(err, verify(0, buf))
}

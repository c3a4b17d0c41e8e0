// Cg solves Poisson's equation on a square by conjugate gradients.
//
//	weft run -n 4 ./examples/cg [-size 200]
//
// The ranks form a grid, and each holds one block of the sparse matrix. A product
// with a vector then needs only the teams of a rank's row and column. The method
// is the pipelined one of Ghysels and Vanroose, whose dot products travel in a
// non-blocking allreduce while that product is made.
//
// The problem has a known solution, against which the result is checked.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/weft-hpc/weft/fabric/comm"
)

const (
	maxSize   = 1000 // rounding errors grow with the size, and must stay within maxError
	reduction = 1e-7 // by how much the residual must fall
	maxError  = 1e-6
)

func main() {
	size := flag.Int("size", 200, "`points` along each side of the square")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, *size, os.Stdout)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, size int, out io.Writer) error {
	if size < 1 || size > maxSize {
		return fmt.Errorf("-size %d: want 1 to %d", size, maxSize)
	}
	problem := poisson{size}
	a, err := newMatrix(ctx, world, size*size, problem.row)
	if err != nil {
		return err
	}
	b, exact := make([]float64, a.piece), make([]float64, a.piece)
	for i := range b {
		b[i], exact[i] = problem.at(world.Rank()*a.piece + i)
	}

	x, steps, err := solve(ctx, world, a, b)
	if err != nil {
		return err
	}

	worst := []float64{0}
	for i := range x {
		worst[0] = max(worst[0], math.Abs(x[i]-exact[i]))
	}
	if err := comm.Reduce(ctx, world, worst, worst, comm.Max, 0); err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "%d unknowns on %d × %d ranks: %d steps, largest error %.6e\n",
		size*size, a.column.Size(), a.row.Size(), steps, worst[0])
	if worst[0] <= maxError {
		_, err := fmt.Fprintln(out, "verified")
		return err
	}
	return fmt.Errorf("the error should be at most %g", maxError)
}

// solve returns this rank's piece of the x for which a x = b.
func solve(ctx context.Context, world *comm.Team, a *matrix, b []float64) (x []float64, steps int, err error) {
	vector := func() []float64 { return make([]float64, len(b)) }
	// The residual is r, and the direction is p. Each of the others is a times
	// the one before it.
	r, ar, aar := vector(), vector(), vector()
	p, ap, aap := vector(), vector(), vector()
	x = vector()
	copy(r, b)
	if err := a.multiply(ctx, ar, r); err != nil {
		return nil, 0, err
	}

	var goal, alpha, beta, lastRR float64
	for ; steps <= a.order; steps++ {
		dots := []float64{dot(r, r), dot(r, ar)}
		sum := comm.Iallreduce(world, dots, dots, comm.Sum)
		if err := a.multiply(ctx, aar, ar); err != nil {
			return nil, 0, err
		}
		if _, err := sum.Wait(ctx); err != nil {
			return nil, 0, err
		}

		// Every rank has the same bits, so all stop at the same step.
		rr, rar := dots[0], dots[1]
		switch {
		case rr <= goal:
			return x, steps, nil
		case steps == 0:
			goal, alpha = rr*reduction*reduction, rr/rar
		default:
			beta = rr / lastRR
			alpha = rr / (rar - beta*rr/alpha)
		}
		lastRR = rr
		for i := range x {
			p[i], ap[i], aap[i] = r[i]+beta*p[i], ar[i]+beta*ap[i], aar[i]+beta*aap[i]
			x[i], r[i], ar[i] = x[i]+alpha*p[i], r[i]-alpha*ap[i], ar[i]-alpha*aap[i]
		}
	}
	return nil, 0, fmt.Errorf("no convergence in %d steps", a.order)
}

func dot(u, v []float64) (sum float64) {
	for i := range u {
		sum += u[i] * v[i]
	}
	return sum
}

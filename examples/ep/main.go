// Ep is the "embarrassingly parallel" kernel of the NAS Parallel Benchmarks. It
// turns pairs of uniform random numbers into Gaussian ones, sums those, and
// counts how many lie in each square ring about the origin.
//
//	weft run -n 4 ./examples/ep [-class S]
//
// All ranks draw from one sequence, and each jumps straight to its own part. So
// the only communication is the reduction at the end. The sums are checked
// against the published ones.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A class is a size of the problem, with its answer.
type class struct {
	pairs      int
	sumX, sumY float64
}

var classes = map[string]class{
	"S": {1 << 24, -3.247834652034740e3, -6.958407078382297e3},
	"W": {1 << 25, -2.863319731645753e3, -6.320053679109499e3},
	"A": {1 << 28, -4.295875165629892e3, -1.580732573678431e4},
}

// tolerance is the relative error that the benchmark allows.
const tolerance = 1e-8

func main() {
	name := flag.String("class", "S", "`size` of the problem: S, W or A")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		c, ok := classes[strings.ToUpper(*name)]
		if !ok {
			return fmt.Errorf("-class %q: want S, W or A", *name)
		}
		return run(ctx, world, c, os.Stdout)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, c class, out io.Writer) error {
	rank, size := world.Rank(), world.Size()
	t := []tally{draw(c.pairs*rank/size, c.pairs*(rank+1)/size)}
	if err := comm.Reduce(ctx, world, t, t, addTallies, 0); err != nil || rank != 0 {
		return err
	}

	total := t[0]
	for ring, n := range total.rings {
		fmt.Fprintf(out, "ring %d: %d\n", ring, n)
	}
	fmt.Fprintf(out, "sums: %.15e %.15e\n", total.sumX, total.sumY)
	if math.Abs(total.sumX/c.sumX-1) <= tolerance && math.Abs(total.sumY/c.sumY-1) <= tolerance {
		_, err := fmt.Fprintln(out, "verified")
		return err
	}
	return fmt.Errorf("the sums should be %.15e and %.15e", c.sumX, c.sumY)
}

// A tally has no pointers, so it travels as it is.
type tally struct {
	sumX, sumY float64
	rings      [10]int
}

// addTallies is a reduction of our own: a comm.Op.
func addTallies(acc, in []tally) {
	for i := range acc {
		acc[i].sumX += in[i].sumX
		acc[i].sumY += in[i].sumY
		comm.Sum(acc[i].rings[:], in[i].rings[:])
	}
}

// draw tallies the pairs from first up to end, by Marsaglia's polar method.
func draw(first, end int) (t tally) {
	g := generatorAt(2 * first)
	for range end - first {
		x, y := 2*g.next()-1, 2*g.next()-1
		if s := x*x + y*y; s <= 1 {
			scale := math.Sqrt(-2 * math.Log(s) / s)
			x, y = x*scale, y*scale
			t.sumX += x
			t.sumY += y
			t.rings[int(max(math.Abs(x), math.Abs(y)))]++
		}
	}
	return t
}

// A generator is the benchmark's sequence: each state is the last one times 5¹³,
// modulo 2⁴⁶. That divides 2⁶⁴, so a product may overflow.
type generator uint64

const seed, multiplier, modulus = 271828183, 1220703125, 1 << 46

// generatorAt skips n numbers in log n steps, by repeated squaring.
func generatorAt(n int) generator {
	g := generator(seed)
	for power := generator(multiplier); n > 0; n, power = n/2, power*power {
		if n%2 == 1 {
			g *= power
		}
	}
	return g % modulus
}

// next returns a number between 0 and 1.
func (g *generator) next() float64 {
	*g = *g * multiplier % modulus
	return float64(*g) / modulus
}

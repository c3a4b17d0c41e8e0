// Hashtable counts divisors in a hash table that is spread over all ranks.
//
//	weft run -n 4 ./examples/hashtable [-keys 10000]
//
// The table is a window. A rank claims a slot by compare-and-swap, counts by an
// accumulate, and looks up by a get, so no rank ever receives a message.
//
// Each rank takes some of the numbers, and adds one to the count of each of their
// multiples. Ranks therefore race for the same keys. Every count is then checked
// by trial division.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/weft-hpc/weft/fabric/comm"
)

const maxKeys = 10_000_000

func main() {
	keys := flag.Int("keys", 10_000, "count the divisors of the numbers up to `N`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, *keys, os.Stdout)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, keys int, out io.Writer) error {
	if keys < 1 || keys > maxKeys {
		return fmt.Errorf("-keys %d: want 1 to %d", keys, maxKeys)
	}
	t, err := newTable(ctx, world, 2*keys) // half empty, so that probes are short
	if err != nil {
		return err
	}
	for d := 1 + world.Rank(); d <= keys; d += world.Size() {
		for multiple := d; multiple <= keys; multiple += d {
			if err := t.add(ctx, int64(multiple), 1); err != nil {
				return err
			}
		}
	}
	if err := t.fence(ctx); err != nil {
		return err
	}

	most := []comm.Located[int64]{{}}
	for n := 1 + world.Rank(); n <= keys; n += world.Size() {
		count, err := t.get(ctx, int64(n))
		if err != nil {
			return err
		}
		if want := divisors(n); count != want {
			return fmt.Errorf("the table gives %d divisors for %d, which has %d", count, n, want)
		}
		if count > most[0].Value {
			most[0] = comm.Located[int64]{Value: count, Index: n}
		}
	}
	if err := t.free(ctx); err != nil {
		return err
	}
	if err := comm.Reduce(ctx, world, most, most, comm.MaxLoc, 0); err != nil || world.Rank() != 0 {
		return err
	}
	_, err = fmt.Fprintf(out, "up to %d, none has more divisors than %d, with %d\nverified\n", keys, most[0].Index, most[0].Value)
	return err
}

func divisors(n int) (count int64) {
	for d := 1; d*d <= n; d++ {
		if d*d == n {
			count++
		} else if n%d == 0 {
			count += 2
		}
	}
	return count
}

// Sort sorts the lines of text files by their bytes, as "LC_ALL=C sort" does.
//
//	weft run -n 4 ./examples/sort [FILE...]
//
// It is a sample sort. Rank 0 reads the files, or standard input, and scatters
// the text. The ranks sort their shares, and agree from a sample on the range of
// lines that each is to own. One all-to-all exchange then puts every line with
// its owner. Rank 0 gathers the result, and checks it before writing it.
//
// A line is any bytes up to a newline or the end of its file, so a carriage
// return or a byte-order mark is part of its line. The text must fit in rank 0's
// memory several times over.
package main

import (
	"bytes"
	"context"
	"flag"
	"io"
	"os"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm"
)

const (
	samplesPerRank = 32

	// Any prefix of a line serves as a bound, so a huge one need not be sent to all.
	maxSample = 256
)

func main() {
	flag.Parse()
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, flag.Args(), os.Stdin, os.Stdout)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, files []string, in io.Reader, out io.Writer) (err error) {
	var text []byte
	if world.Rank() == 0 {
		if text, err = read(files, in); err != nil {
			return err // which ends the other ranks too
		}
	}
	share, err := comm.Scatterv(ctx, world, cut(text, world.Size()), 0)
	if err != nil {
		return err
	}
	if share, err = sampleSort(ctx, world, share); err != nil {
		return err
	}
	shares, err := comm.Gatherv(ctx, world, share, 0)
	if err != nil || world.Rank() != 0 {
		return err
	}
	sorted := slices.Concat(shares...)
	if err := verify(text, sorted); err != nil {
		return err
	}
	_, err = out.Write(sorted)
	return err
}

// sampleSort trades the ranks' lines, so that each returns its own in order, and
// none before those of a lower rank.
func sampleSort(ctx context.Context, world *comm.Team, text []byte) ([]byte, error) {
	lines := sortedLines(text)
	var sample [][]byte
	for i, n := 0, min(len(lines), samplesPerRank); i < n; i++ {
		line := lines[i*len(lines)/n]
		sample = append(sample, line[:min(len(line), maxSample)])
	}
	samples, err := comm.Allgatherv(ctx, world, join(sample))
	if err != nil {
		return nil, err
	}
	bounds := sortedLines(samples...)

	outgoing := make([][]byte, world.Size())
	for rank := range outgoing {
		end := len(lines)
		if next := (rank + 1) * len(bounds) / world.Size(); next < len(bounds) {
			end, _ = slices.BinarySearchFunc(lines, bounds[next], bytes.Compare)
		}
		outgoing[rank], lines = join(lines[:end]), lines[end:]
	}
	incoming, err := comm.Alltoallv(ctx, world, outgoing)
	if err != nil {
		return nil, err
	}
	return join(sortedLines(incoming...)), nil
}

// Wordcount lists the commonest words in text files.
//
//	weft run -n 4 ./examples/wordcount [-top 20] FILE...
//
// Rank 0 is the manager. It alone reads the files, and hands a chunk of text to
// whichever worker asks for one, so a faster worker does more. With no workers
// it counts by itself. A FILE that is a directory stands for all the regular
// files below it; symbolic links there are not followed.
//
// A word is a run of Unicode letters, numbers, combining marks and apostrophes,
// less any apostrophes at its ends and marks at its start. Everything else
// separates words, so "Don't re-read naïve_2" has five, and a script that is
// written without spaces has one for each phrase. Words are put in lower case,
// with ’ as ', and are not otherwise normalized: é differs from e with a
// combining accent.
//
// Files are read as UTF-8. Bytes that are not valid separate words, and get a
// warning.
//
// The list is in order of count, and then of spelling, and is the same for any
// number of ranks.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A worker sends tagReady, and the manager answers with tagChunk. After an
// empty chunk the worker sends tagCounts, and is done.
const (
	manager = 0

	tagReady, tagChunk, tagCounts = 1, 2, 3
)

func main() {
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, os.Args[1:], os.Stdout, os.Stderr)
	})
}

// run is the program of every rank.
func run(ctx context.Context, world *comm.Team, args []string, stdout, stderr io.Writer) error {
	if world.Rank() != manager {
		return work(ctx, world)
	}

	paths, top, err := parse(args, stdout)
	total := counts{}
	if err == nil {
		err = distribute(ctx, world, paths, total, stderr)
	}
	// The workers are dismissed after an error too, or each would report its own.
	if err := cmp.Or(err, collect(ctx, world, total)); err != nil || paths == nil {
		return err
	}
	return total.write(stdout, top)
}

// parse reads the command line. It returns no paths after an error or -h.
func parse(args []string, help io.Writer) (paths []string, top int, err error) {
	const usage = "usage: wordcount [-top N] FILE..."
	flags := flag.NewFlagSet("wordcount", flag.ContinueOnError)
	flags.IntVar(&top, "top", 20, "list the `N` commonest words, or all for 0")
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(help, usage)
		flags.SetOutput(help)
		flags.PrintDefaults()
		return nil, 0, nil
	case err != nil:
		return nil, 0, fmt.Errorf("%w; %s", err, usage)
	case top < 0:
		return nil, 0, fmt.Errorf("-top %d: want a number of words, or 0 for all", top)
	case flags.NArg() == 0:
		return nil, 0, fmt.Errorf("no files; %s", usage)
	}
	return flags.Args(), top, nil
}

// distribute hands the text to the workers, or with none counts it into total.
func distribute(ctx context.Context, world *comm.Team, paths []string, total counts, warnings io.Writer) error {
	files, err := listFiles(paths)
	if err != nil {
		return err
	}
	invalid, err := readChunks(files, chunkSize, func(chunk []byte) error {
		if world.Size() == 1 {
			total.add(chunk)
			return nil
		}
		_, err := assign(ctx, world, chunk)
		return err
	})
	if len(invalid) > 0 {
		fmt.Fprintf(warnings, "warning: not valid UTF-8, so words may be split: %q (%d of %d files)\n",
			invalid[0], len(invalid), len(files))
	}
	return err
}

// assign sends a chunk to the next worker that asks, and returns its rank.
func assign(ctx context.Context, world *comm.Team, chunk []byte) (int, error) {
	ready, err := comm.Recv[byte](ctx, world, nil, comm.AnySource, tagReady)
	if err != nil {
		return 0, err
	}
	return ready.Source, comm.Send(ctx, world, chunk, ready.Source, tagChunk)
}

// collect dismisses the workers, and adds their counts to total.
func collect(ctx context.Context, world *comm.Team, total counts) error {
	for range world.Size() - 1 {
		worker, err := assign(ctx, world, nil)
		if err != nil {
			return err
		}
		part, _, err := comm.RecvValue[counts](ctx, world, worker, tagCounts)
		if err != nil {
			return err
		}
		for word, n := range part {
			total[word] += n
		}
	}
	return nil
}

// work counts chunks until the manager has no more.
func work(ctx context.Context, world *comm.Team) error {
	mine := counts{}
	for {
		if err := comm.Send[byte](ctx, world, nil, manager, tagReady); err != nil {
			return err
		}
		chunk, _, err := comm.RecvNew[byte](ctx, world, manager, tagChunk)
		if err != nil {
			return err
		}
		if len(chunk) == 0 {
			return comm.SendValue(ctx, world, mine, manager, tagCounts)
		}
		mine.add(chunk)
	}
}

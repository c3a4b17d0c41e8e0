package main

// A job of several programs: "-n 1 a ARGS : -n 4 b ARGS".

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/cmd/weft/internal/launch"
)

const separator = ":"

// A part is one program of a job, as the command line gives it.
type part struct {
	ranks int
	words []string // the program and its arguments
}

// splitParts splits the words of a job's first part at each separator.
func splitParts(first part) (parts []part, err error) {
	total := 0
	for next := first; ; {
		end := slices.Index(next.words, separator)
		if end < 0 {
			end = len(next.words)
		}
		total += next.ranks
		switch {
		case end == 0:
			return nil, fmt.Errorf("-mpmd: part %d has no program", len(parts)+1)
		case next.ranks == 0:
			return nil, fmt.Errorf(`-mpmd: give each program its number of ranks, as in ": -n 4 %s"`, next.words[0])
		case total > launch.MaxRanks:
			return nil, fmt.Errorf("-mpmd: the programs have more than %d ranks together", launch.MaxRanks)
		}
		parts = append(parts, part{next.ranks, next.words[:end]})
		if end == len(next.words) {
			return parts, nil
		}
		next, err = parsePart(next.words[end+1:])
		if err != nil {
			return nil, err
		}
	}
}

// parsePart parses what follows a separator.
func parsePart(words []string) (p part, err error) {
	flags := flag.NewFlagSet("part", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	ranksFlag(flags, &p.ranks)
	if err := flags.Parse(words); err != nil {
		return p, fmt.Errorf(`-mpmd: %w; only -n may follow ":", and other flags go before the first program`, err)
	}
	p.words = flags.Args()
	return p, nil
}

// looksLikeParts reports whether a program's arguments have a separator followed by -n or -np.
func looksLikeParts(words []string) bool {
	for i, word := range words[1:] {
		name, _, _ := strings.Cut(word, "=")
		if words[i] == separator && slices.Contains([]string{"-n", "-np", "--n", "--np"}, name) {
			return true
		}
	}
	return false
}

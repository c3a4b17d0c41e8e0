// Api holds Weft's exported surface to the record of it. Run it as
// build/api/check.
//
// The record is a file of Go declarations for each package, so a change to it can
// be read in review, and any version of Go can load it. Apidiff says which changes
// would break a program. An addition fails too until it is recorded, or its later
// removal would go unseen.
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/types"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

var (
	errIncompatible = errors.New("these changes would break programs that use Weft")
	errUnrecorded   = errors.New("the record is out of date: run build/api/check -w, and review its diff")
)

func main() {
	write := flag.Bool("w", false, "rewrite the record, whatever has changed")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	now, err := loadModule("../..")
	switch {
	case err != nil:
	case *write:
		err = writeRecord("record", now)
	default:
		err = check("record", now, os.Stderr)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

// check lists on out how a module differs from the record in dir.
func check(dir string, now *module, out io.Writer) error {
	recorded, err := readRecord(dir, now)
	if err != nil {
		return err
	}
	report := apidiff.ModuleChanges(
		&apidiff.Module{Path: now.path, Packages: recorded},
		&apidiff.Module{Path: now.path, Packages: now.public},
	)
	if err := report.Text(out); err != nil {
		return err
	}
	if slices.ContainsFunc(report.Changes, func(c apidiff.Change) bool { return !c.Compatible }) {
		return errIncompatible
	}

	// Apidiff overlooks some changes, such as to a function's type constraints.
	before, after := lines(recorded), lines(now.public)
	for _, line := range slices.Sorted(maps.Keys(before)) {
		if !after[line] {
			fmt.Fprint(out, "- ", line)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(after)) {
		if !before[line] {
			fmt.Fprint(out, "+ ", line)
		}
	}
	if len(report.Changes) > 0 || !maps.Equal(before, after) {
		return errUnrecorded
	}
	return nil
}

// lines returns the lines that the packages' records would have.
func lines(packages []*types.Package) map[string]bool {
	set := map[string]bool{}
	for _, pkg := range packages {
		for line := range strings.Lines(declarations(pkg)) {
			set[pkg.Name()+": "+line] = true
		}
	}
	return set
}

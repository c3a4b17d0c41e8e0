package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"

	"github.com/weft-hpc/weft/internal/report/trace"
)

const traceHelp = `Usage: weft trace -o FILE DIR

Trace merges the timelines that a job's ranks have written with WEFT_TRACE=DIR,
and corrects for the differences between their hosts' clocks. FILE is in Chrome's
trace format, which https://ui.perfetto.dev and chrome://tracing open.

It warns of ranks whose files are missing or truncated, and leaves out the files
of earlier runs.

`

func traceCommand(args []string) int {
	flags := flag.NewFlagSet("trace", flag.ContinueOnError)
	name := flags.String("o", "", "write the merged timeline to this `file`")
	if status, ok := parseFlags(flags, traceHelp, args); !ok {
		return status
	}
	if *name == "" || flags.NArg() != 1 {
		return complain(statusUsage, `give the output and then one directory, as in "weft trace -o trace.json DIR"`)
	}
	sources, warnings, err := trace.OpenDirectory(flags.Arg(0))
	if err != nil {
		return complain(1, "%v", err)
	}
	if trace.IsRankFile(*name) {
		return complain(statusUsage, "-o %s is named as a rank's own file is; choose another name", *name)
	}
	file, err := os.Create(*name)
	if err != nil {
		return complain(1, "%v", err)
	}
	more, err := trace.Merge(file, sources)
	for _, warning := range append(warnings, more...) {
		fmt.Fprintln(os.Stderr, "weft: warning:", warning)
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return complain(1, "%v", err)
	}
	return 0
}

// Weft runs and examines parallel Go programs.
//
// Usage:
//
//	weft COMMAND [ARGUMENTS]
//
// "weft help" lists the commands, and "weft help COMMAND" describes one.
package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
)

// statusUsage is the exit status for a bad command line or setting.
const statusUsage = 2

// A command returns its exit status. Given -h, it describes itself on standard
// output; [parseFlags] sees to that.
type command struct {
	name    string
	summary string
	run     func(args []string) int
}

func commands() []command {
	return []command{
		{"run", "run a program as several ranks on this host", runCommand},
		{"trace", "merge the timelines that ranks have written to WEFT_TRACE", traceCommand},
		{"info", "print the fabrics, launcher, interfaces and settings", infoCommand},
		{"bench", "measure latency, bandwidth and collectives", benchCommand},
		{"check", "run the conformance suite on a fabric", checkCommand},
		{"version", "print the version of weft", versionCommand},
		{"help", "describe a command", helpCommand},
	}
}

func main() { os.Exit(dispatch(os.Args[1:])) }

func dispatch(args []string) int {
	if len(args) == 0 {
		usage(os.Stderr)
		return statusUsage
	}
	name := args[0]
	switch name {
	case "-h", "-help", "--help":
		name = "help"
	case "-version", "--version":
		name = "version"
	}
	for _, c := range commands() {
		if c.name == name {
			return c.run(args[1:])
		}
	}
	return complain(statusUsage, `unknown command %q; "weft help" lists the commands`, name)
}

func helpCommand(args []string) int {
	switch {
	case len(args) > 1:
		return complain(statusUsage, "help takes at most one command")
	case len(args) == 0 || args[0] == "help" || strings.HasPrefix(args[0], "-"):
		usage(os.Stdout)
		return 0
	}
	return dispatch([]string{args[0], "-h"})
}

func usage(w io.Writer) {
	fmt.Fprint(w, "Weft runs and examines parallel Go programs.\n\nUsage: weft COMMAND [ARGUMENTS]\n\n")
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, c := range commands() {
		fmt.Fprintf(table, "  %s\t%s\n", c.name, c.summary)
	}
	_ = table.Flush() // there is nowhere to report it
	fmt.Fprint(w, "\n\"weft help COMMAND\" says more.\n")
}

// complain prints an error, and returns status.
func complain(status int, format string, args ...any) int {
	for line := range strings.Lines(fmt.Sprintf(format, args...) + "\n") {
		fmt.Fprint(os.Stderr, "weft: ", line)
	}
	return status
}

package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/weft-hpc/weft/cmd/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/settings"
)

const runHelp = `Usage: weft run -n N [FLAGS] PROGRAM [ARGUMENTS]

Run starts N ranks of PROGRAM on this host. PROGRAM is an executable, or Go code
that is built once: a directory, an import path or .go files. What follows it
belongs to the program.

Standard input goes to rank 0. The exit status is 0 if every rank succeeds, and
otherwise that of the first to fail, which also ends the others. SIGQUIT (Ctrl-\)
prints what each rank waits for, and the job goes on.

`

func runCommand(args []string) int {
	var (
		spec        launch.Spec
		tags, trace string
		race, mpmd  bool
	)
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	ranksFlag(flags, &spec.N)
	fabricFlag(flags)
	flags.StringVar(&tags, "tags", "", "build Go code with this comma-separated `list` of tags")
	parsedFlag(flags, &spec.Timeout, settings.ParseDuration, "timeout", "after this `duration`, such as 90s, report what the ranks wait for and exit with 124")
	flags.BoolVar(&spec.Label, "label", false, "begin each line of output with its rank")
	flags.BoolVar(&spec.KeepGoing, "keep-going", false, "let the other ranks run on when one fails")
	parsedFlag(flags, &spec.Tolerate, parseTolerance, "tolerate", "as -keep-going, but succeed if at most `N` ranks die, and end the job at one more")
	flags.BoolVar(&race, "race", false, "build Go code with the race detector")
	flags.BoolVar(&spec.Bind, "bind", false, "bind each rank to its share of the cores")
	flags.StringVar(&spec.OutputDir, "output", "", "write each rank's output to RANK.out and RANK.err in this `directory`")
	flags.BoolVar(&mpmd, "mpmd", false, `run several programs, as in "-mpmd -n 1 a ARGS : -n 4 b ARGS"`)
	flags.StringVar(&trace, "trace", "", "write a timeline for Perfetto to this `file`")
	if status, ok := parseFlags(flags, runHelp, args); !ok {
		return status
	}
	switch {
	case flags.NArg() == 0:
		return complain(statusUsage, `no program to run; see "weft help run"`)
	case spec.N == 0:
		return complain(statusUsage, `give the number of ranks before the program, as in "weft run -n 4 %s"`, flags.Arg(0))
	case spec.Bind && !launch.CanBind:
		return complain(statusUsage, "-bind needs Linux")
	}
	parts := []part{{spec.N, flags.Args()}}
	if mpmd {
		var err error
		parts, err = splitParts(parts[0])
		if err != nil {
			return complain(statusUsage, "%v", err)
		}
	} else if looksLikeParts(flags.Args()) {
		fmt.Fprintf(os.Stderr, "weft: warning: \":\" and what follows are arguments of %s; to run several programs, give -mpmd\n", flags.Arg(0))
	}
	spec.N, spec.Stdin = 0, os.Stdin
	for _, p := range parts {
		spec.N += p.ranks
	}
	set, err := checkSettings(spec.N)
	if err != nil {
		return complain(statusUsage, "%v", err)
	}
	spec.Timeout = cmp.Or(spec.Timeout, set.Timeout)

	built, status := preparePrograms(&spec, parts, buildFlags(tags, race))
	defer built.remove()
	if status != 0 {
		return status
	}
	if spec.OutputDir != "" {
		if err := launch.PrepareOutputDir(spec.OutputDir, spec.N); err != nil {
			return complain(statusUsage, "-output: %v", err)
		}
	}
	return launchTraced(spec, trace)
}

// launchTraced is launchJob with a timeline in the named file, if there is a name.
func launchTraced(spec launch.Spec, name string) int {
	if name == "" {
		return launchJob(spec)
	}
	file, err := os.Create(name)
	if err != nil {
		return complain(statusUsage, "-trace: %v", err)
	}
	spec.Trace = file
	status := launchJob(spec)
	if err := file.Close(); err != nil {
		return complain(max(status, 1), "writing the trace: %v", err)
	}
	return status
}

// runSelf runs a command of this executable as a local job of n ranks, and returns
// the job's exit status.
func runSelf(n int, command string, args []string) int {
	if _, err := checkSettings(n); err != nil {
		return complain(statusUsage, "%v", err)
	}
	self, err := os.Executable()
	if err != nil {
		return complain(1, "%v", err)
	}
	// These ranks read nothing, so what is typed meanwhile is left for the shell.
	return launchJob(launch.Spec{Program: self, Args: append([]string{command}, args...), N: n})
}

// checkSettings checks the environment of a job of n ranks, so that a mistake is
// reported once and not by each rank.
func checkSettings(n int) (settings.Settings, error) {
	warnOfUnknownSettings()
	s, err := settings.Load()
	if err != nil {
		return s, err
	}
	if s.Fabric == "loopback" && n > 1 {
		return s, fmt.Errorf("the loopback fabric works within one process, and cannot connect %d; "+
			"use -fabric shm, tcp or fallback, or call comm.Local in the program", n)
	}
	return s, nil
}

func warnOfUnknownSettings() {
	for _, warning := range settings.Unknown() {
		fmt.Fprintln(os.Stderr, "weft: warning:", warning)
	}
}

// launchJob runs a job with this process's output and signals.
func launchJob(spec launch.Spec) int {
	spec.Stdout, spec.Stderr, spec.Signals = os.Stdout, os.Stderr, launch.Notify()
	status, err := launch.Run(spec)
	if err != nil {
		return complain(startStatus(err), "%v", err)
	}
	return status
}

// startStatus returns the status that a shell gives for the same error.
func startStatus(err error) int {
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return 127
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
		return 126
	}
	return 1
}

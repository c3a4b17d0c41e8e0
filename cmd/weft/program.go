package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/cmd/weft/internal/launch"
)

// A program is what "weft run" was asked to run: an executable, or Go code.
type program struct {
	executable string
	code       []string // as "go build" takes it
	args       []string
}

// findProgram interprets the words that follow the flags.
func findProgram(words []string) (program, error) {
	files := 0
	for files < len(words) && strings.HasSuffix(words[files], ".go") && !isDir(words[files]) {
		files++
	}
	if files > 0 {
		return program{code: words[:files], args: words[files:]}, nil
	}

	name, args := words[0], words[1:]
	_, err := exec.LookPath(name)
	if err == nil {
		return program{executable: name, args: args}, nil
	}
	_, statErr := os.Stat(name)
	exists := statErr == nil
	if isDir(name) || !exists && mayBeImportPath(name) {
		return program{code: words[:1], args: args}, nil
	}
	// On Windows, "solver" is found as solver.exe.
	here := exists || errors.Is(err, exec.ErrDot)
	// The wrappers only repeat the name.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if here && filepath.Base(name) == name {
		err = fmt.Errorf("%w; for the file in this directory, write .%c%s", err, filepath.Separator, name)
	}
	return program{}, fmt.Errorf("cannot run %q: %w", name, err)
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// mayBeImportPath tells example.com/m/cmd from a mistyped ./cmd, bin/cmd or cmd.
func mayBeImportPath(name string) bool {
	first, _, nested := strings.Cut(name, "/")
	return nested && !filepath.IsAbs(name) && first != "" && !isDir(first)
}

// build compiles the program's code. If it cannot, it says why, and returns nil
// and an exit status.
func (p program) build(flags []string) (*launch.Binary, int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	binary, err := launch.Build(ctx, p.code, flags, os.Stderr)
	switch {
	case errors.Is(err, context.Canceled):
		return nil, 128 + int(syscall.SIGINT)
	case err != nil:
		return nil, complain(1, "cannot build %s: %v", strings.Join(p.code, " "), err)
	}
	return binary, 0
}

// buildFlags returns the flags for "go build". It leaves out empty ones, which would override GOFLAGS.
func buildFlags(tags string, race bool) (flags []string) {
	if tags != "" {
		flags = append(flags, "-tags="+tags)
	}
	if race {
		flags = append(flags, "-race")
	}
	return flags
}

// binaries are what has been built for a job.
type binaries []*launch.Binary

func (all binaries) started() {
	for _, b := range all {
		b.Started()
	}
}

func (all binaries) remove() {
	for _, b := range all {
		b.Remove()
	}
}

// preparePrograms finds the program of each part, builds those that are Go code, and puts them
// in spec. If it cannot, it says why, and returns an exit status. The caller removes the binaries
// in either case.
func preparePrograms(spec *launch.Spec, parts []part, flags []string) (built binaries, status int) {
	var programs []program
	for _, part := range parts {
		p, err := findProgram(part.words)
		if err != nil {
			return nil, complain(startStatus(err), "%v", err)
		}
		programs = append(programs, p)
	}
	if len(flags) > 0 && !slices.ContainsFunc(programs, func(p program) bool { return p.code != nil }) {
		name, _, _ := strings.Cut(flags[0], "=")
		return nil, complain(statusUsage, "%s is for Go code, but %s is already built", name, programs[0].executable)
	}

	var all []launch.Part
	rank := 0
	for i, p := range programs {
		if p.code != nil {
			binary, status := p.build(flags)
			if binary == nil {
				return built, status
			}
			built, p.executable = append(built, binary), binary.Path
		}
		all = append(all, launch.Part{FirstRank: rank, Program: p.executable, Args: p.args})
		rank += parts[i].ranks
	}
	spec.Program, spec.Args, spec.Parts, spec.Started = all[0].Program, all[0].Args, all[1:], built.started
	return built, 0
}

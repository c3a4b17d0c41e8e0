package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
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
func (p program) build(tags string) (*launch.Binary, int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	binary, err := launch.Build(ctx, p.code, tags, os.Stderr)
	switch {
	case errors.Is(err, context.Canceled):
		return nil, 128 + int(syscall.SIGINT)
	case err != nil:
		return nil, complain(1, "cannot build %s: %v", strings.Join(p.code, " "), err)
	}
	return binary, 0
}

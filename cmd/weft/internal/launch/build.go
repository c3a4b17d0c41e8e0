package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// A Binary is a Go program in a temporary directory.
type Binary struct {
	Path  string // its last element is the package's usual name
	dir   string
	guard *guard
}

// Build compiles one main package, given as a directory, an import path or a
// list of files, with further flags for "go build". What that prints goes to stderr.
func Build(ctx context.Context, targets, flags []string, stderr io.Writer) (*Binary, error) {
	// People whose /tmp forbids execution have set GOTMPDIR.
	parent, err := filepath.Abs(cmp.Or(os.Getenv("GOTMPDIR"), os.TempDir()))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "weft-run-")
	if err != nil {
		return nil, err
	}
	b := &Binary{dir: dir, guard: newGuard(dir)}
	if err := b.compile(ctx, targets, flags, stderr); err != nil {
		b.Remove()
		return nil, err
	}
	return b, nil
}

func (b *Binary) compile(ctx context.Context, targets, flags []string, stderr io.Writer) error {
	out := filepath.Join(b.dir, "bin")
	cmd := exec.Command("go", "build", "-o", out+string(filepath.Separator))
	cmd.Args = append(cmd.Args, flags...)
	if info, err := os.Stat(targets[0]); err == nil && info.IsDir() {
		// From the inside, a directory can belong to any module.
		cmd.Dir, targets = targets[0], []string{"."}
	}
	cmd.Args = append(append(cmd.Args, "--"), targets...)
	// With its scratch files in our directory, a go command that is killed leaves none.
	cmd.Env = append(cmd.Environ(), "GOTMPDIR="+b.dir)
	cmd.Stdout, cmd.Stderr = stderr, stderr

	group, err := b.guard.start(cmd)
	if err != nil {
		return err
	}
	defer group.close()
	defer context.AfterFunc(ctx, func() { group.signal(syscall.SIGKILL) })()
	if err := cmd.Wait(); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("go build: %w", err))
	}
	built, _ := os.ReadDir(out) // it is absent if a pattern matched nothing
	if len(built) != 1 {
		return fmt.Errorf("it names %d main packages, not one", len(built))
	}
	b.Path = filepath.Join(out, built[0].Name())
	return nil
}

// Started removes the file on a system where running ranks do not need it. It
// suits [Spec.Started].
func (b *Binary) Started() {
	// Windows refuses, and macOS may still want to check the signature.
	if runtime.GOOS == "linux" {
		b.Remove()
	}
}

// Remove removes the file. It may be repeated.
func (b *Binary) Remove() {
	if b.guard != nil {
		_ = os.RemoveAll(b.dir) // the job's result does not depend on it
		b.guard.close()
		b.guard = nil
	}
}

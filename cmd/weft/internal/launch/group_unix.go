//go:build unix

package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// guardScript reads lines "GROUP live" and "GROUP gone" until the launcher has exited.
// Then it kills the live groups, and removes the directory $1 if there is one.
const guardScript = `
while read -r group state; do eval "state$group=$state"; groups="$groups $group"; done
for group in $groups; do eval "[ \$state$group = live ]" && kill -s KILL -- "-$group"; done
[ -z "$1" ] || rm -rf -- "$1"`

// A guard starts processes, and cleans up after a launcher that was killed.
//
// Linux's parent-death signal reaches only the launcher's own children, not the
// program under a wrapper script, and macOS has none. So a shell waits for the
// launcher's end of a pipe to close. On a system with no shell there are no
// wrapper scripts either, and the guard only starts processes.
//
// A group has no number until its process runs. If the launcher is killed before it has passed
// the number on, only the parent-death signal and the end of the PMI connection reach the group.
type guard struct {
	shell *exec.Cmd
	pipe  io.Writer
}

func newGuard(dir string) *guard {
	shell := exec.Command("/bin/sh", "-c", guardScript, "weft-guard", dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a signal to the launcher's group must spare it
	pipe, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return &guard{pipe: io.Discard}
	}
	return &guard{shell: shell, pipe: pipe}
}

// close ends the shell, which then cleans up nothing.
func (g *guard) close() {
	if g.shell != nil {
		_ = g.shell.Process.Kill() // it may be gone already
		_ = g.shell.Wait()         // which reports the kill
	}
}

// A group is a process and its descendants. It is a process group apart from the
// launcher's, so it gets a signal from the terminal only if the launcher forwards that.
type group struct {
	guard *guard

	mu sync.Mutex
	id int // zero once closed, when the number may be reused
}

func (g *guard) start(cmd *exec.Cmd) (*group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	fmt.Fprintln(g.pipe, cmd.Process.Pid, "live")
	return &group{guard: g, id: cmd.Process.Pid}, nil
}

func (g *group) signal(sig os.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if sig, ok := sig.(syscall.Signal); ok && g.id != 0 {
		_ = syscall.Kill(-g.id, sig) // the group may be empty
	}
}

// close kills what remains of the group.
func (g *group) close() {
	g.signal(syscall.SIGKILL)
	g.mu.Lock()
	defer g.mu.Unlock()
	fmt.Fprintln(g.guard.pipe, g.id, "gone")
	g.id = 0
}

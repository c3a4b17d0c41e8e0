package launch

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A guard starts processes. It has no need to outlive the launcher, since
// Windows ends those of a job object when its handle closes.
type guard struct{}

func newGuard(string) *guard { return &guard{} }
func (*guard) close()        {}

// A group is a process and its descendants, as a job object.
type group struct {
	mu  sync.Mutex
	job windows.Handle // zero once closed
}

func (*guard) start(cmd *exec.Cmd) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("creating a job object: %w", err)
	}
	g := &group{job: job}
	if err := cmd.Start(); err != nil {
		g.close()
		return nil, err
	}
	if err := g.adopt(cmd.Process); err != nil {
		// A process that has already exited cannot be adopted, or killed.
		if cmd.Process.Kill() == nil {
			_ = cmd.Wait() // which reports the kill
			g.close()
			return nil, fmt.Errorf("adding the process to a job object: %w", err)
		}
	}
	return g, nil
}

func (g *group) adopt(p *os.Process) error {
	// The call takes the pointer as a uintptr, so it is pinned to keep it valid.
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	var pinner runtime.Pinner
	pinner.Pin(limits)
	defer pinner.Unpin()
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits))); err != nil {
		return err
	}
	h, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(p.Pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // the handle is valid
	return windows.AssignProcessToJobObject(g.job, h)
}

// signal can only end the group. The console gives it Ctrl-C directly.
func (g *group) signal(sig os.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if sig, ok := sig.(syscall.Signal); ok && sig != syscall.SIGINT && g.job != 0 {
		_ = windows.TerminateJobObject(g.job, uint32(signalStatus(sig))) // close tries again
	}
}

// close kills what remains of the group.
func (g *group) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = windows.CloseHandle(g.job) // the handle is valid
	g.job = 0
}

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
	// Were it running, the process could start others before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED}
	if err := cmd.Start(); err != nil {
		g.close()
		return nil, err
	}
	err = g.adopt(cmd.Process)
	if err == nil {
		err = resume(cmd.Process)
	}
	if err != nil {
		_ = cmd.Process.Kill() // it may be gone already
		_ = cmd.Wait()         // which reports the kill
		g.close()
		return nil, fmt.Errorf("starting the process in a job object: %w", err)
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

// resume starts a suspended process. Package os closes the handle of its thread,
// so that has to be looked up.
func resume(p *os.Process) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return os.NewSyscallError("CreateToolhelp32Snapshot", err)
	}
	defer windows.CloseHandle(threads) //nolint:errcheck // the handle is valid
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	err = windows.Thread32First(threads, &entry)
	for err == nil && entry.OwnerProcessID != uint32(p.Pid) {
		err = windows.Thread32Next(threads, &entry)
	}
	if err != nil {
		return fmt.Errorf("finding its thread: %w", err)
	}
	thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
	if err != nil {
		return os.NewSyscallError("OpenThread", err)
	}
	defer windows.CloseHandle(thread) //nolint:errcheck // the handle is valid
	_, err = windows.ResumeThread(thread)
	return os.NewSyscallError("ResumeThread", err)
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

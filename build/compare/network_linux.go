package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// newHost returns a host whose only interface is a loopback that is down.
func newHost() (host, error) {
	keeper := exec.Command("cat")
	keeper.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWNS,
		Setpgid:      true, // so that Ctrl-C leaves the keeper for killPrograms
	}
	input, err := keeper.StdinPipe()
	if err != nil {
		return host{}, err
	}
	if err := keeper.Start(); err != nil {
		return host{}, fmt.Errorf("-hosts needs root, to make namespaces: %w", err)
	}
	return host{keeper, input}, nil
}

// killPrograms kills every process on the host except its keeper. An mpirun that is
// interrupted can leave its daemons and their ranks running.
func (h host) killPrograms() {
	keeper := h.keeper.Process.Pid
	// This process never enters a host's UTS namespace, as it does the network.
	namespaceOf := func(pid int) string {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/uts", pid)) // empty once it has ended
		return name
	}
	namespace := namespaceOf(keeper)
	if namespace == "" {
		return
	}
	entries, _ := os.ReadDir("/proc") // it was readable just now
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && pid != keeper && namespaceOf(pid) == namespace {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have ended meanwhile
		}
	}
}

// within calls f on a thread in the host's network. The sockets that f opens stay
// in that network.
func (h host) within(f func() error) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", h.keeper.Process.Pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so no other goroutine gets the thread
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			done <- os.NewSyscallError("setns", err)
			return
		}
		done <- f()
	}()
	return <-done
}

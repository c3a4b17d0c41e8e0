//go:build unix

package launch

import (
	"os"
	"os/signal"
	"syscall"
)

// Notify takes over this process's signals for good, and returns those to
// forward as [Spec.Signals].
func Notify() <-chan os.Signal {
	c := make(chan os.Signal, 64)
	signal.Notify(c, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(c, syscall.SIGHUP)
	}
	// This turns a closed standard output into an error, so that the job ends in
	// good order. Ignoring the signal would too, but the ranks would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return c
}

func asksToEnd(sig os.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP
}

// suspendWithRanks stops the launcher too if sig has suspended the ranks, so that the shell
// gets its terminal back.
func suspendWithRanks(sig os.Signal) {
	if sig == syscall.SIGTSTP {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	}
}

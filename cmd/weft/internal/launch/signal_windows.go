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
	signal.Notify(c, syscall.SIGINT, syscall.SIGTERM)
	return c
}

func asksToEnd(os.Signal) bool   { return true }
func suspendWithRanks(os.Signal) {}

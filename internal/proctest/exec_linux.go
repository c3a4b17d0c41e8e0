package proctest

import (
	"os"
	"runtime/pprof"
	"slices"
	"syscall"
	"testing"
)

// Exec starts this rank again under a command, such as unshare, with env added to its
// environment. It does not return.
func Exec(t testing.TB, command []string, env ...string) {
	t.Helper()
	path := Need(t, command[0])
	pprof.StopCPUProfile() // its timer would outlast the exec, and kill the command
	t.Fatal(syscall.Exec(path, slices.Concat(command, os.Args), append(os.Environ(), env...)))
}

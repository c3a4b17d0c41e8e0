package proctest

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Fabrics returns the fabrics under test: those in WEFTTEST_FABRICS, or else the
// pure-Go ones.
func Fabrics() []string {
	list := strings.Fields(strings.ReplaceAll(strings.ToLower(os.Getenv("WEFTTEST_FABRICS")), ",", " "))
	switch {
	case len(list) > 0:
		return list
	case runtime.GOOS == "linux":
		return []string{"loopback", "shm", "tcp"}
	}
	return []string{"loopback", "tcp"}
}

// ProcessFabrics returns the fabrics under test that reach other processes.
func ProcessFabrics() []string {
	return slices.DeleteFunc(Fabrics(), func(name string) bool { return name == "loopback" })
}

// EachFabric runs f as a subtest for each of [ProcessFabrics].
func EachFabric(t *testing.T, f func(t *testing.T, fabric string)) {
	for _, name := range ProcessFabrics() {
		t.Run(name, func(t *testing.T) { f(t, name) })
	}
}

package stacks

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRuntimesTextIsUnderstood(t *testing.T) {
	assert.False(t, Current().InBubble)
	synctest.Test(t, func(t *testing.T) {
		self, release := Current(), make(chan struct{})
		defer close(release)
		assert.True(t, self.InBubble)
		go block[int](release)
		synctest.Wait()

		all := All()
		i := slices.IndexFunc(all, func(g Goroutine) bool { return g.Parent == self.ID })
		require.GreaterOrEqual(t, i, 0)
		assert.True(t, all[i].IsProgram())
		assert.Regexp(t, `^chan receive.*, in stacks.block\[...\] at stacks_test.go:\d+$`, all[i].Describe())
	})
	assert.Regexp(t, `^stacks.TestTheRuntimesTextIsUnderstood at stacks_test.go:\d+, from testing`, Callers().Program().String())
}

func block[T any](release chan struct{}) { <-release }

func goroutineIn(functions ...string) Goroutine {
	g := Goroutine{State: "running"}
	for _, f := range functions {
		g.Stack = append(g.Stack, Frame{f, "/a b/c.go", 1})
	}
	return g
}

func TestOnlyTheProgramsFramesAreShown(t *testing.T) {
	const core = module + "fabric/comm/internal/core."
	const handle = module + "fabric/comm/internal/am.(*teamState).handle"
	for want, g := range map[string]Goroutine{
		"running, in main.body at c.go:1, from main.main at c.go:1": goroutineIn(
			"main.body", api+"Main.func2", core+"(*Job).RunAndExit", api+"Main", "main.main"),
		"running, in comm.(*Request).Test at c.go:1, from main.body at c.go:1": goroutineIn(
			"syscall.Read", core+"(*Request).Test", api+"(*Request).Test", "main.body", api+"Local.func1", "sync.(*WaitGroup).Go.func1"),
		"running, in main.handler at c.go:1": goroutineIn("main.handler", handle, core+"(*Job).GoLocked.func1"),
	} {
		assert.Equal(t, want, g.Describe())
	}

	assert.True(t, goroutineIn("main.work", "sync.(*WaitGroup).Go.func1").IsProgram())
	assert.True(t, goroutineIn("main.handler", handle, core+"(*Job).GoLocked.func1").IsProgram())
	assert.False(t, goroutineIn("net.(*TCPListener).Accept", module+"internal/oob.(*Server).accept", "sync.(*WaitGroup).Go.func1").IsProgram())
	assert.False(t, goroutineIn("os/signal.signal_recv", "os/signal.loop").IsProgram())
}
